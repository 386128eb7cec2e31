// A static, uniform electric field E:  U = -Σ q E · x. As in Amber, it adds nothing to the virial.
#pragma once

#include "kernels/core/atoms.h"
#include "kernels/core/units.h"

namespace mdgpu {

struct FieldForces {
  using Sums = Energy;
  Atoms atoms;
  Vec3d field;      // kcal/mol/Å/e
  bool is_voltage;  // If true, `field` is the voltage across the cell, and is divided by the edge lengths.
  Sums* totals;

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot, Sums& sums) const {
    const Vec3d edge = is_voltage ? atoms.step_state->cell.lengths : Vec3d{1, 1, 1};
    const Vec3d force = Vec3d{field.x / edge.x, field.y / edge.y, field.z / edge.z} *
                        (atoms.parameters[slot].charge / kElementaryCharge);
    atoms.set_force(slot, atoms.force_on(slot) + to_fixed<Force>(force));
    sums.add(-dot(force, atoms.position[slot]));
  }
};

}  // namespace mdgpu
