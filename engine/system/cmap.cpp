// Bicubic Hermite patches for a correction map, with the slopes at its nodes from periodic cubic splines.
#include "engine/system/system.h"

namespace mdgpu {
namespace {

using Grid = std::vector<double>;

// Slopes per grid step along φ (stride n) or ψ (stride 1). They solve d(k-1) + 4 d(k) + d(k+1) =
// 3 [y(k+1) - y(k-1)], which is so diagonally dominant that each sweep at least halves the error.
Grid spline_slopes(const Grid& y, int n, int stride) {
  Grid slope(y.size());
  for (int sweep = 0; sweep < 56; ++sweep)
    for (int node = 0; node < n * n; ++node) {
      const int k = node / stride % n;
      const int next = node + ((k + 1) % n - k) * stride, previous = node + ((k + n - 1) % n - k) * stride;
      slope[node] = (3 * (y[next] - y[previous]) - slope[next] - slope[previous]) / 4;
    }
  return slope;
}

// Row p gives the coefficient of tᵖ in a cubic, from its value at 0, value at 1, slope at 0 and slope at 1.
constexpr double kHermite[4][4] = {{1, 0, 0, 0}, {0, 0, 1, 0}, {-3, 3, -2, -1}, {2, -2, 1, 1}};

}  // namespace

std::vector<double> bicubic_patches(const io::CmapGrid& grid) {
  const int n = grid.resolution;
  const Grid along_psi = spline_slopes(grid.energies, n, 1);
  const Grid derivative[2][2] = {{grid.energies, along_psi},
                                 {spline_slopes(grid.energies, n, n), spline_slopes(along_psi, n, n)}};
  std::vector<double> patches(16 * grid.energies.size());
  for (int node = 0; node < n * n; ++node)
    for (int a = 0; a < 4; ++a)
      for (int b = 0; b < 4; ++b) {
        const double known = derivative[a / 2][b / 2][(node / n + a % 2) % n * n + (node % n + b % 2) % n];
        for (int power = 0; power < 16; ++power)
          patches[16 * node + power] += kHermite[power / 4][a] * kHermite[power % 4][b] * known;
      }
  return patches;
}

}  // namespace mdgpu
