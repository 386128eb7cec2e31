// The per-atom arrays, as kernels see them. An atom's index in these arrays is called its slot. Atoms are
// sorted in space, in whole constraint groups. The owned atoms, which this process moves, come first. The
// halo follows: copies of other ranks' atoms that interact with the owned atoms. A lone process has no halo.
#pragma once

#include "kernels/core/prefetch.h"
#include "kernels/core/step_state.h"

namespace mdgpu {

// The type of an atom that the neighbour list leaves out, because a method computes its pairs.
inline constexpr int32_t kUnlisted = -1;

struct AtomParameters {
  AtomId id;
  int32_t lj_type;  // or kUnlisted
  float charge;
};

// An atom as the pair forces see it: a point of the lattice (fixed_point.h), in or near the brick (cell.h).
struct alignas(16) PairAtom {
  Vec3i point;
  float charge;
};

// An atom as PME sees it. Fractional coordinates are in units of 2^-32, so integer overflow wraps them.
struct alignas(16) PmePoint {
  Vec3<uint32_t> fraction;
  float charge;
};

// Where an atom was when the neighbour list was built.
struct Anchor {
  Vec3i point;
  Vec3i cells;  // the translation, in whole cells, that was subtracted to bring the atom into the brick
};

inline constexpr int kNoAtom = -1;

struct Atoms {
  Count owned, count;  // count includes the halo; the host must ask AtomStore for the exact numbers
  int capacity;
  Vec3d* position;  // never wrapped, so molecules stay whole
  Vec3d* velocity;  // half a step before the position
  AtomParameters* parameters;
  int* slot_by_id;  // kNoAtom for an atom that this rank does not hold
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

  // Every move of an atom must end here. It updates the copies that the pair forces and PME read, and flags
  // the neighbour list when the atom has moved too far.
  MDGPU_INLINE void move(int slot, const Vec3d& to) const {
    const Vec3<SnappedCoordinate> x{
        {SnappedCoordinate::from(to.x)}, {SnappedCoordinate::from(to.y)}, {SnappedCoordinate::from(to.z)}};
    const Vec3l unwrapped{x.x.lattice_point(), x.y.lattice_point(), x.z.lattice_point()};
    const Cell& cell = step_state->cell;
    const Anchor start = anchor[slot];
    const float charge = parameters[slot].charge;
    const Vec3i point = (unwrapped - cell.translation(start.cells)).as<int32_t>();
    // Amber's grid has its origin at the centre of the cell, which matters when its size is odd.
    const Vec3<uint32_t> fraction = cell.wrapped_fractions(unwrapped) + Vec3<uint32_t>{1, 1, 1} * (1U << 31);
    position[slot] = value_of(x);
    pair_atom[slot] = {point, charge};
    pme_point[slot] = {fraction, charge};
    constexpr int kAhead = 32;  // slots
    prefetch_to_write(pair_atom + slot + kAhead);
    prefetch_to_write(pme_point + slot + kAhead);

    ListState& list = step_state->list;
    const float move2 = list.move2(point, start.point);
    if (move2 < list.ageing_move2) return;
    raise_flag(&list.ageing);
    if (!(move2 < list.stale_move2)) raise_flag(&list.stale);
  }
};

// A constraint group is a set of atoms joined by constraints, followed by the virtual sites that they carry.
// Amber calls virtual sites extra points.
inline constexpr int kMostGroupAtoms = 5, kMostExtraPoints = 2;
inline constexpr int kMostGroupSites = kMostGroupAtoms + kMostExtraPoints;

// Distances in a rigid, symmetric water, from its centre of mass.
struct WaterGeometry {
  double to_oxygen, to_hydrogens, half_width;  // Å; to_hydrogens is measured along the bisector
  double hydrogen_share;                       // one hydrogen's fraction of the mass
  double inverse_to_oxygen;
};

// A virtual site's offset from its parent atom, in Å: along the bisector (towards a water's hydrogens), out
// of the plane, and perpendicular to both.
struct ExtraPoint {
  double along, across, sideways;
};

// The masses and geometry that identical constraint groups share.
struct GroupShape {
  int atoms, extra_points;
  bool rigid_water, is_star;  // in a star, every constraint is to the first atom
  double mass[kMostGroupAtoms];
  double inverse_mass[kMostGroupAtoms];  // 0 for an atom that the step does not move
  double root_inverse_mass[kMostGroupAtoms];
  double length2[kMostGroupAtoms][kMostGroupAtoms];  // Å², for first < second; 0 if not constrained
  WaterGeometry water;
  ExtraPoint extra_point[kMostExtraPoints];

  MDGPU_INLINE int sites() const { return atoms + extra_points; }
};

inline constexpr int kWholeMolecule = -1;

// Groups are sorted by kind, then in space. Groups of one kind have the same size and take the same
// branches in the code.
struct ConstraintGroup {
  int first;  // the slot of its first atom
  int kind, shape;
  int molecule;  // index among the molecules that have several groups, or kWholeMolecule
};

struct ConstraintGroups {
  Count count;
  ConstraintGroup* group;
  const GroupShape* shape;
  int kinds;  // the number of kinds; also the kind given to a group that has left for another rank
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
