// The B-spline moduli of particle-mesh Ewald, and which waves a rank handles.
#include "kernels/nonbonded/pme.h"

#include <complex>

namespace mdgpu {
namespace {

// The cardinal B-spline of the given order.
double cardinal_spline(int order, double u) {
  if (order == 1) return u >= 0 && u < 1 ? 1 : 0;
  return (u * cardinal_spline(order - 1, u) + (order - u) * cardinal_spline(order - 1, u - 1)) / (order - 1);
}

// Amber scales each wave by the factor that makes its interpolation best in the least-squares sense.
double aliasing_factor(int frequency, int size, int order) {
  if (frequency == 0) return 1;
  const double z = static_cast<double>(frequency) / size;
  double once = 0, twice = 0;
  for (int k = -50; k <= 50; ++k) {
    const double alias = pow(z / (z + k), order);
    once += alias;
    twice += alias * alias;
  }
  return once / twice;
}

}  // namespace

std::vector<int> PmeModel::row_slabs() const {
  std::vector<int> own;
  for (int slab = share.index; share.has_slabs() && slab < slabs; slab += share.of) own.push_back(slab);
  return own;
}

std::vector<int> PmeModel::rows() const {
  std::vector<int> own;
  for (const int slab : row_slabs())
    for (int row = cut(row_count(), slab); row < cut(row_count(), slab + 1); ++row) own.push_back(row);
  return own;
}

// Solves PmeGeometry::line_radius2 = 1 for the frequency along the halved axis.
std::vector<int> kept_waves(const PmeModel& model, const Cell& cell, double growth) {
  constexpr double kRoundingMargin = 1.0001;
  const PmeGeometry geometry = PmeGeometry::of(model, cell);
  const Vec3d per_wave = Vec3d{0, geometry.per_y, geometry.per_z} * (1 / (growth * kRoundingMargin));
  std::vector<int> kept(model.row_count());
  for (int row = 0; row < model.row_count(); ++row) {
    const double across =
        std::abs(signed_frequency(row, model.row_count())) * per_wave[3 - model.halved_axis];
    const double middle = geometry.cross_term / 2 * across, half_width2 = 1 + square(middle) - square(across);
    if (half_width2 > 0)
      kept[row] = static_cast<int>(
          fmin(model.row_length(), (middle + sqrt(half_width2)) / per_wave[model.halved_axis] + 1));
  }
  return kept;
}

std::vector<float> spline_moduli(int size, int order) {
  const auto smoothing = [&](int m) {
    std::complex<double> sum;
    for (int j = 0; j < order - 1; ++j)
      sum += std::polar(cardinal_spline(order, j + 1), 2 * kPi * m * j / size);
    return std::norm(sum);
  };
  std::vector<float> moduli(size);
  for (int m = 0; m < size; ++m) {
    // For an odd order the smoothing is zero at half the grid size, so the mean of its neighbours is used.
    const double d = smoothing(m) < 1e-7 ? (smoothing(m - 1) + smoothing(m + 1)) / 2 : smoothing(m);
    moduli[m] = static_cast<float>(square(aliasing_factor(signed_frequency(m, size), size, order)) / d);
  }
  return moduli;
}

}  // namespace mdgpu
