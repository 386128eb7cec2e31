// The periodic cell, with a along x and b in the xy plane. Its vectors are rounded to the integer lattice
// of fixed_point.h. All physics uses the rounded vectors; only the barostats and the files see the
// unrounded lengths.
#pragma once

#include "kernels/core/fixed_point.h"

namespace mdgpu {

// In Å. An atom's position plus a periodic shift must stay inside the lattice's range of ±4096 Å.
inline constexpr double kLongestCellEdge = 1200;

struct Cell {
  Vec3d lengths;       // unrounded, Å
  Vec3d direction[3];  // unit vectors; the angles never change
  Vec3i lattice[3];    // a, b, c in lattice points
  Vec3d reciprocal[3];
  double volume;
  // What PME needs of the above, since many GPUs are slow even to convert a double.
  struct InFloat {
    Vec3f reciprocal[3], lengths;
    float volume, cos_alpha;
  } in_float;

  // Lengths in Å, angles in degrees. The caller has checked that they describe a cell.
  static Cell from_lengths_and_angles(const Vec3d& lengths, const Vec3d& angles) {
    const Vec3d radians = angles * (kPi / 180);
    const Vec3d cosine{cos(radians.x), cos(radians.y), cos(radians.z)};
    const double cy = (cosine.x - cosine.y * cosine.z) / sin(radians.z);
    Cell cell{};
    cell.direction[0] = {1, 0, 0};
    cell.direction[1] = {cosine.z, sin(radians.z), 0};
    cell.direction[2] = {cosine.y, cy, sqrt(1 - cosine.y * cosine.y - cy * cy)};
    return cell.resized(lengths);
  }

  MDGPU_INLINE Cell resized(const Vec3d& new_lengths) const {
    Cell cell = *this;
    cell.lengths = new_lengths;
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k) cell.lattice[k] = to_lattice(direction[k] * new_lengths[k]).as<int32_t>();
    cell.volume = cell.vector(0).x * cell.vector(1).y * cell.vector(2).z;
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k) {
      cell.reciprocal[k] = cross(cell.vector((k + 1) % 3), cell.vector((k + 2) % 3)) * (1 / cell.volume);
      cell.in_float.reciprocal[k] = cell.reciprocal[k].as<float>();
    }
    cell.in_float.lengths = new_lengths.as<float>();
    cell.in_float.volume = static_cast<float>(cell.volume);
    cell.in_float.cos_alpha = static_cast<float>(dot(direction[1], direction[2]));
    return cell;
  }

  MDGPU_INLINE Vec3d vector(int k) const { return lattice[k].as<double>() * (1 / kLatticeScale); }

  // Distances between opposite faces.
  MDGPU_INLINE Vec3d widths() const {
    return {1 / norm(reciprocal[0]), 1 / norm(reciprocal[1]), 1 / norm(reciprocal[2])};
  }

  MDGPU_INLINE Vec3d fractional(const Vec3d& x) const {
    return {dot(x, reciprocal[0]), dot(x, reciprocal[1]), dot(x, reciprocal[2])};
  }

  MDGPU_INLINE Vec3d cartesian(const Vec3d& s) const {
    return vector(0) * s.x + vector(1) * s.y + vector(2) * s.z;
  }

  // The translation by a whole number of cells along each vector, in lattice points.
  MDGPU_INLINE Vec3l translation(const Vec3i& cells) const {
    return lattice[0].as<int64_t>() * cells.x + lattice[1].as<int64_t>() * cells.y +
           lattice[2].as<int64_t>() * cells.z;
  }

  // The edges of the brick, in lattice points. The brick is the rectangular box that tiles space under the
  // same translations as the cell, so any triclinic system can be wrapped into it.
  MDGPU_INLINE Vec3i brick() const { return {lattice[0].x, lattice[1].y, lattice[2].z}; }

  // The translation, in whole cells, to subtract from a lattice point to bring it into the brick.
  MDGPU_INLINE Vec3i cells_from_brick(Vec3l point) const {
    Vec3i cells{};
    MDGPU_UNROLL
    for (int k = 2; k >= 0; --k) {
      cells[k] = static_cast<int32_t>(floor_divide<int64_t>(point[k], lattice[k][k]));
      point -= lattice[k].as<int64_t>() * cells[k];
    }
    return cells;
  }
};

}  // namespace mdgpu
