// The B-spline moduli of particle-mesh Ewald.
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
