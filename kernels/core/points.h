// Points that are weighted means of atomic positions, whichever ranks own those atoms. Each rank adds
// its own atoms to integer sums, and an all-reduce completes the sums. Restraints and lone pairs act
// through such points.
#pragma once

#include "kernels/core/atoms.h"

namespace mdgpu {

// An atom's contribution to a point.
struct Member {
  AtomId id;
  int point;
  double weight;
};

struct Points {
  Atoms atoms;
  int member_count;
  const Member* members;  // in order of their points
  Vec3<Mean>* sums;

  MDGPU_INLINE Vec3d at(int point) const { return value_of(sums[point]); }

  // Gives a member atom its share of the force on its point, if this rank owns the atom.
  MDGPU_INLINE void push(const Member& member, const Vec3d& force) const {
    if (atoms.owns(member.id))
      atoms.add_force(atoms.slot_of(member.id), to_fixed<Force>(force * member.weight));
  }
};

// Adds this rank's atoms to the sums of the points. The caller clears the sums first.
struct SumPoints {
  Points points;

  MDGPU_INLINE int items() const { return points.member_count; }

  MDGPU_INLINE void operator()(int item) const {
    const Atoms& atoms = points.atoms;
    const Member member = points.members[item];
    if (atoms.owns(member.id))
      atomic_add(&points.sums[member.point],
                 to_fixed<Mean>(atoms.position[atoms.slot_of(member.id)] * member.weight));
  }
};

// Copies the positions or velocities of chosen atoms into a list. An atom of another rank gets bits that are
// all 0, so an all-reduce completes the list exactly.
struct GatherVectors {
  Atoms atoms;
  int count;
  const AtomId* ids;
  const Vec3d* by_slot;
  Vec3d* list;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    list[k] = atoms.owns(ids[k]) ? by_slot[atoms.slot_of(ids[k])] : Vec3d{};
  }
};

// Sets the velocities of chosen atoms from a list, or to 0 if that is null.
struct SetVelocities {
  Atoms atoms;
  int count;
  const AtomId* ids;
  const Vec3d* list;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    if (atoms.owns(ids[k])) atoms.velocity[atoms.slot_of(ids[k])] = list ? list[k] : Vec3d{};
  }
};

}  // namespace mdgpu
