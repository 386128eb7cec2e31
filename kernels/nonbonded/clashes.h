// Atoms that lie on top of each other. In dynamics a force past kLargestForce is a fault. In a minimisation
// (StepState::minimising) it is a clash: the kernel counts it, and pushes the atoms straight apart instead.
#pragma once

#include "kernels/core/step_state.h"

namespace mdgpu {

// The force on the atom at d from the other, in kcal/mol/Å.
MDGPU_INLINE Vec3d push_apart(const Vec3d& d, AtomId self, AtomId other) {
  const double r = norm(d);
  return (r > 0 ? d * (1 / r) : Vec3d{self < other ? 1.0 : -1.0, 0, 0}) * kLargestForce;
}

// A minimiser must also keep a hydrogen with no repulsion from falling into another atom's charge. In a box,
// a pair that attracts meets a wall, U = k (r0 - r)², at this distance or where it becomes too strong for the
// pair loop's rounding, if that is closer. Within a third of r0 it clashes.
inline constexpr double kWallDistance = 0.7, kWallStiffness = 4e4;  // Å, kcal/mol/Å²
// Without a box there is no wall, and a pair this close clashes.
inline constexpr float kClashDistance = 0.5F;  // Å

}  // namespace mdgpu
