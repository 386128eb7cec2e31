// The CPU's convolution against FFTW in double precision, with the influence function written out again.
#include <fftw3.h>

#include <complex>
#include <random>

#include "kernels/cpu/fft.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {

void check_convolution(const Vec3i& size, const io::Vector& angles, float longest_wave, float beta = 0.4F) {
  CAPTURE(size.x, size.y, size.z, longest_wave);
  const Cell cell = to_cell({{1.0 * size.x, 0.9 * size.y, 1.1 * size.z}, angles});
  const PmeModel model{size, 4, beta, longest_wave, 1};
  const cpu::PmeLayout layout{model, round_up(size.z + cpu::kRowOverhang, cpu::kRowMultiple)};
  const auto each_point = [&](const auto& use) {
    for (int k = 0; k < size.x * size.y * size.z; ++k) {
      const Vec3i at{k / size.z / size.y, k / size.z % size.y, k % size.z};
      use(at, k, at.x * layout.plane() + at.y * layout.row + at.z);
    }
  };
  std::vector<int32_t> charges(size.x * layout.plane());
  std::vector<std::complex<double>> grid(size.x * size.y * size.z);
  std::mt19937 random(size.x);
  each_point([&](const Vec3i& /*at*/, int k, size_t padded) {
    charges[padded] = static_cast<int32_t>(random() >> 9) - (1 << 22);
    grid[k] = charges[padded] / kGridChargeScale;
  });

  const auto transform = [&](int sign) {
    auto* values = reinterpret_cast<fftw_complex*>(grid.data());
    fftw_plan plan = fftw_plan_dft_3d(size.x, size.y, size.z, values, values, sign, FFTW_ESTIMATE);
    fftw_execute(plan);
    fftw_destroy_plan(plan);
  };
  transform(FFTW_FORWARD);
  const std::vector<float> moduli[] = {spline_moduli(size.x, 4), spline_moduli(size.y, 4),
                                       spline_moduli(size.z, 4)};
  double energy = 0;
  each_point([&](const Vec3i& at, int k, size_t /*padded*/) {
    Vec3d m{};
    for (int axis = 0; axis < 3; ++axis) m += cell.reciprocal[axis] * signed_frequency(at[axis], size[axis]);
    const bool is_kept = k > 0 && hypot(m.y, m.z) < longest_wave;
    const double influence = is_kept ? exp(-square(kPi / beta) * norm2(m)) / (kPi * cell.volume * norm2(m)) *
                                           moduli[0][at.x] * moduli[1][at.y] * moduli[2][at.z]
                                     : 0;
    energy += influence * std::norm(grid[k]) / 2;
    grid[k] *= influence;
  });
  transform(FFTW_BACKWARD);

  const auto convolution = cpu::make_convolution(layout, 1);
  std::vector<float> potential(charges.size());
  PmeSums sums{};
  convolution->set_cell(cell);
  for (int x = 0; x < size.x; ++x) convolution->transform_plane(x, &charges[x * layout.plane()], 0);
  for (int z = 0; z < size.z; ++z) convolution->convolve_row(z, &sums, 0);
  for (int x = 0; x < size.x; ++x) convolution->transform_plane_back(x, &potential[x * layout.plane()], 0);
  double error2 = 0, size2 = 0;
  each_point([&](const Vec3i& /*at*/, int k, size_t padded) {
    error2 += square(potential[padded] - grid[k].real());
    size2 += square(grid[k].real());
  });
  CHECK(sqrt(error2 / size2) < 2e-6);
  CHECK_NEAR(sums.energy.value(), energy, 2e-6 * energy + 1e-6);
}

void check_convolutions() {
  for (const Vec3i& size : {Vec3i{4, 5, 6}, {64, 36, 40}, {35, 81, 49}, {11, 67, 26}, {22, 8, 121}}) {
    check_convolution(size, kSquare, 100);
    check_convolution(size, kSquare, 0.3F);
  }
  for (const Vec3i& size : {Vec3i{15, 21, 25}, {6, 8, 4}, {8, 32, 7}})
    check_convolution(size, kSkewed, 100, 1);
}

}  // namespace mdgpu::test
