// The per-atom arrays, as kernels see them. Atoms are sorted in space in whole constraint groups: first
// those that this process moves, then the halo, which it only feels. One process has an empty halo.
#pragma once

#include "kernels/core/step_state.h"

namespace mdgpu {

struct AtomParameters {
  AtomId id;
  int32_t lj_type;
  float charge;
};

// An atom as the pair forces see it: on the lattice, in or near the brick.
struct alignas(16) PairAtom {
  Vec3i point;
  float charge;
};

// An atom as PME sees it. Fractions of the cell vectors in units of 2^-32 wrap by themselves.
struct alignas(16) PmePoint {
  Vec3<uint32_t> fraction;
  float charge;
};

// Where an atom's site was when the pair list was built.
struct Anchor {
  Vec3i point;
  Vec3i cells;  // the translation that took it into the brick
};

inline constexpr int kNoAtom = -1;

struct Atoms {
  int owned, count;  // count includes the halo
  int capacity;
  Vec3d* position;  // never wrapped, so molecules stay whole
  Vec3d* velocity;  // half a step before the position
  AtomParameters* parameters;
  int* slot_by_id;  // kNoAtom for those that are elsewhere
  PairAtom* pair_atom;
  PmePoint* pme_point;
  Anchor* anchor;
  Force* force;  // all x, then all y, then all z
  StepState* step_state;

  MDGPU_INLINE int slot_of(AtomId id) const { return slot_by_id[index_of(id)]; }

  MDGPU_INLINE bool owns(AtomId id) const { return slot_of(id) != kNoAtom && slot_of(id) < owned; }

  MDGPU_INLINE Vec3<Force> force_on(int slot) const {
    return {force[slot], force[capacity + slot], force[2 * capacity + slot]};
  }

  MDGPU_INLINE void set_force(int slot, const Vec3<Force>& f) const {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) force[axis * capacity + slot] = f[axis];
  }

  MDGPU_INLINE void add_force(int slot, const Vec3<Force>& f) const {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) atomic_add(&force[axis * capacity + slot].raw, f[axis].raw);
  }

  // The one way to move an atom: keeps its copies current, and notices when the pair list runs out.
  MDGPU_INLINE void move(int slot, const Vec3d& to) const {
    const Vec3d x = snap_position(to);
    const Cell& cell = step_state->cell;
    const Anchor start = anchor[slot];
    const float charge = parameters[slot].charge;
    const Vec3i point = (to_lattice(x) - cell.translation(start.cells)).as<int32_t>();
    const Vec3d s = cell.fractional(x) * 0x1p32;
    position[slot] = x;
    pair_atom[slot] = {point, charge};
    // Amber's grid has its origin at the centre of the cell, which matters when its size is odd.
    const auto fraction = Vec3l{llrint(s.x), llrint(s.y), llrint(s.z)} + Vec3l{1, 1, 1} * (int64_t{1} << 31);
    pme_point[slot] = {fraction.as<uint32_t>(), charge};

    ListState& list = step_state->list;
    const float move2 = list.move2(point, start.point);
    if (move2 < list.safe_move2) return;
    raise_flag(&list.ageing);
    if (!(move2 < list.free_move2)) raise_flag(&list.stale);
  }
};

// A constraint group: atoms joined by constraints, then the extra points that they carry.
inline constexpr int kMostGroupAtoms = 5, kMostExtraPoints = 2;
inline constexpr int kMostGroupSites = kMostGroupAtoms + kMostExtraPoints;

// Distances in a rigid, symmetric water, from its centre of mass.
struct WaterGeometry {
  double to_oxygen, to_hydrogens, half_width;  // Å; the second is along the bisector
  double hydrogen_share;                       // of the mass
};

// An extra point's offset from its owner in Å: along the bisector (towards a water's hydrogens), out of the
// plane, and square to both.
struct ExtraPoint {
  double along, across, sideways;
};

// All that is common to like groups.
struct GroupShape {
  int atoms, extra_points;
  int rigid_water;
  double mass[kMostGroupAtoms];
  double inverse_mass[kMostGroupAtoms];              // 0 for what the step does not move
  double length2[kMostGroupAtoms][kMostGroupAtoms];  // Å², for first < second; 0 if not constrained
  WaterGeometry water;
  ExtraPoint extra_point[kMostExtraPoints];

  MDGPU_INLINE int sites() const { return atoms + extra_points; }
};

inline constexpr int kWholeMolecule = -1;

// Groups are ordered by kind, then in space. Those of one kind are equally large and take the same branches.
struct ConstraintGroup {
  int first;  // slot
  int kind, shape;
  int molecule;  // among the molecules of several groups, or kWholeMolecule
};

struct ConstraintGroups {
  int count;
  ConstraintGroup* group;
  const GroupShape* shape;
  int kinds;  // their number; a group that has left for another rank gets this as its kind
  const int* sites_of_kind;
};

// Calls work with the size as a compile-time constant, so that a group's atoms can stay in registers.
template <class Work>
MDGPU_INLINE void with_group_size(int atoms, Work&& work) {
  static_assert(kMostGroupAtoms == 5);
  switch (atoms) {
    case 1: return work(std::integral_constant<int, 1>{});
    case 2: return work(std::integral_constant<int, 2>{});
    case 3: return work(std::integral_constant<int, 3>{});
    case 4: return work(std::integral_constant<int, 4>{});
    default: return work(std::integral_constant<int, 5>{});
  }
}

}  // namespace mdgpu
