// The choice of PME grid, for the axes that the user leaves open.
#pragma once

#include "io/common/error.h"
#include "kernels/core/cell.h"

namespace mdgpu {

// A grid is chosen with a spacing of 1 Å or less, and chosen anew once the cell has grown so that the spacing
// exceeds this.
inline constexpr double kCoarsestSpacing = 1.15;  // Å

// The smallest multiple of 4, with no prime factor above 7, that is at least the edge in Å.
inline int default_grid_size(double edge) {
  for (int size = 8;; size += 4) {
    int rest = size;
    for (const int prime : {2, 3, 5, 7})
      while (rest % prime == 0) rest /= prime;
    if (rest == 1 && size >= edge) return size;
  }
}

// Returns for each axis the size that was asked for, or else the size in use if that is fine enough, or else
// the default.
inline Vec3i choose_grid(const Vec3i& asked, const Vec3i& in_use, const Cell& cell, double coarsest_spacing) {
  Vec3i grid = asked;
  for (int axis = 0; axis < 3; ++axis)
    if (asked[axis] == 0)
      grid[axis] = in_use[axis] >= 8 && in_use[axis] * coarsest_spacing >= cell.lengths[axis]
                       ? in_use[axis]
                       : default_grid_size(cell.lengths[axis]);
  constexpr double kMostPoints = 0x1p30;  // kernels index the grid with 32 bits
  if (const Vec3d size = grid.as<double>(); size.x * size.y * size.z > kMostPoints)
    throw io::Error("the PME grid", "{} x {} x {} is past the limit of {} points; ask for a coarser one",
                    size.x, size.y, size.z, kMostPoints);
  return grid;
}

}  // namespace mdgpu
