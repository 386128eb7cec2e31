// A harmonic wall on a sphere about the origin:  U = k Σ (|x| - R)², over the atoms with |x| > R.
#pragma once

#include "kernels/core/atoms.h"

namespace mdgpu {

struct WallForces {
  static constexpr double kStiffness = 0.01;  // kcal/mol/Å²
  using Sums = Energy;
  Atoms atoms;
  double radius;  // Å
  bool pushes;    // or only sums the energy
  Sums* totals;

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot, Sums& sums) const {
    const Vec3d x = atoms.position[slot];
    const double r = norm(x), depth = r - radius;
    if (depth <= 0) return;
    sums.add(kStiffness * depth * depth);
    if (pushes) atoms.add_force(slot, to_fixed<Force>(x * (-2 * kStiffness * depth / r)));
  }
};

struct CountOutside {
  struct Sums {
    int64_t atoms;
  };
  Atoms atoms;
  double radius;
  Sums* totals;

  MDGPU_INLINE int items() const { return atoms.owned; }
  MDGPU_INLINE void operator()(int slot, Sums& sums) const {
    sums.atoms += norm(atoms.position[slot]) > radius;
  }
};

}  // namespace mdgpu
