// Virtual sites outside water, here called lone pairs. Their frames span constraint groups, so they have
// kernels of their own, and the leap-frog step treats them as atoms that do not move. Each lone pair has
// three Points: its parent atom, and the two ends of its frame.
#pragma once

#include "kernels/core/points.h"
#include "kernels/integrate/constraints.h"

namespace mdgpu {

struct LonePair {
  AtomId id;
  ExtraPoint offset;
};

struct LonePairs {
  enum class Task { place, take_forces, pass_forces_on };

  Task task;
  Points points;
  int count;
  const LonePair* pairs;
  Vec3<Force>* forces;  // all-reduced between take_forces and pass_forces_on

  MDGPU_INLINE int items() const { return task == Task::pass_forces_on ? points.member_count : count; }

  MDGPU_INLINE void operator()(int item) const {
    const Atoms& atoms = points.atoms;
    const int index = task == Task::pass_forces_on ? points.members[item].point / 3 : item;
    const LonePair pair = pairs[index];
    const Vec3d x[] = {points.at(3 * index), points.at(3 * index + 1), points.at(3 * index + 2)};
    const bool owned = atoms.owns(pair.id);
    if (task == Task::place) {
      if (owned) atoms.move(atoms.slot_of(pair.id), x[0] + snap_position(PointFrame(x).offset(pair.offset)));
    } else if (task == Task::take_forces) {
      forces[index] = owned ? atoms.force_on(atoms.slot_of(pair.id)) : Vec3<Force>{};
    } else {
      Vec3d f[3] = {};
      PointFrame(x).pass_on(pair.offset, value_of(forces[index]), f);
      const int corner = points.members[item].point % 3;
      points.push(points.members[item], corner == 0 ? f[0] : corner == 1 ? f[1] : f[2]);
    }
  }
};

}  // namespace mdgpu
