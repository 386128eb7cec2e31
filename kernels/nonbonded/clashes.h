// The treatment of atoms that lie on top of each other. In dynamics, a force above kLargestForce is a fault.
// In a minimisation (StepState::minimising) it is a clash: the kernel counts the clash, and pushes the atoms
// straight apart instead.
#pragma once

#include "kernels/core/step_state.h"

namespace mdgpu {

// The force on atom `self`, which lies at displacement d from `other`, in kcal/mol/Å.
MDGPU_INLINE Vec3d push_apart(const Vec3d& d, AtomId self, AtomId other) {
  const double r = norm(d);
  return (r > 0 ? d * (1 / r) : Vec3d{self < other ? 1.0 : -1.0, 0, 0}) * kLargestForce;
}

// A minimiser must also keep a hydrogen that has no repulsion from falling into another atom's charge. In a
// periodic system, an attracting pair therefore feels a wall, U = k (r0 - r)². Its radius r0 is kWallDistance
// or, if that is shorter, the distance at which the attraction grows too strong for the pair loop's rounding.
// A pair closer than r0/3 clashes.
inline constexpr double kWallDistance = 0.7, kWallStiffness = 4e4;  // Å, kcal/mol/Å²
// Without a box there is no wall, and a pair this close clashes.
inline constexpr float kClashDistance = 0.5F;  // Å

}  // namespace mdgpu
