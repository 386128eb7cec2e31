// Kernels that hand constraint groups to the ranks whose blocks they have reached, and find which bonded
// terms are then this rank's.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/nonbonded/columns.h"

namespace mdgpu {

// Lists of numbers, one after the other, that a kernel fills in two runs: the first only counts.
struct Selection {
  int* cursor;  // for each list
  int* chosen;  // null while counting

  MDGPU_INLINE void add(int list, int value) const {
    const int at = atomic_add(&cursor[list], 1);
    if (chosen) chosen[at] = value;
  }
};

// A rank's share of the brick, in fractions of its edges.
struct Block {
  Vec3d low, high;
};

// The brick is cut into layers along z, each layer into rows, and each row into blocks. So x varies fastest
// with the rank, and the cuts of neighbouring layers and rows need not line up.
struct Partition {
  Vec3i shape;
  const Block* block;

  MDGPU_INLINE int owner_of(const Vec3d& position, const Cell& cell) const {
    const Vec3i point = anchor_in_brick(position, cell).point, brick = cell.brick();
    const Vec3i stride{1, shape.x, shape.x * shape.y};
    int rank = 0;
    MDGPU_UNROLL
    for (int axis = 2; axis >= 0; --axis)
      for (int k = 1; k < shape[axis] && point[axis] >= block[rank + stride[axis]].low[axis] * brick[axis];
           ++k)
        rank += stride[axis];
    return rank;
  }
};

struct ForgetAtoms {
  Atoms atoms;
  int first;  // slot

  MDGPU_INLINE int items() const { return atoms.count - first; }
  MDGPU_INLINE void operator()(int k) const {
    atoms.slot_by_id[index_of(atoms.parameters[first + k].id)] = kNoAtom;
  }
};

// A list of groups for each rank.
struct ChooseLeavers {
  Atoms atoms;
  ConstraintGroups groups;
  Partition partition;
  int rank;
  Selection selection;

  MDGPU_INLINE int items() const { return groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const int owner = partition.owner_of(atoms.position[groups.group[index].first], atoms.step_state->cell);
    if (owner != rank) selection.add(owner, index);
  }
};

// All that a group's next step depends on.
struct MigratingGroup {
  ConstraintGroup group;
  AtomParameters parameters[kMostGroupSites];
  Vec3d position[kMostGroupSites], velocity[kMostGroupSites];
};

struct PackMigratingGroups {
  Atoms atoms;
  ConstraintGroups groups;
  int count;
  const int* leavers;
  MigratingGroup* out;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    ConstraintGroup& group = groups.group[leavers[k]];
    out[k].group = group;
    for (int pair_atom = 0; pair_atom < groups.sites_of_kind[group.kind]; ++pair_atom) {
      out[k].parameters[pair_atom] = atoms.parameters[group.first + pair_atom];
      out[k].position[pair_atom] = atoms.position[group.first + pair_atom];
      out[k].velocity[pair_atom] = atoms.velocity[group.first + pair_atom];
    }
    group.kind = groups.kinds;
  }
};

// Fills the last groups, and the slots after the owned atoms, for the next sort to take in.
struct UnpackMigratingGroups {
  Atoms atoms;
  ConstraintGroups groups;
  int count;
  const MigratingGroup* in;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    ConstraintGroup group = in[k].group;
    group.first = atoms.owned + k * kMostGroupSites;
    groups.group[groups.count - count + k] = group;
    for (int pair_atom = 0; pair_atom < groups.sites_of_kind[group.kind]; ++pair_atom) {
      atoms.parameters[group.first + pair_atom] = in[k].parameters[pair_atom];
      atoms.position[group.first + pair_atom] = in[k].position[pair_atom];
      atoms.velocity[group.first + pair_atom] = in[k].velocity[pair_atom];
    }
  }
};

// A term belongs to the owner of its first atom. There is a list for each kind of term, and a last one of the
// atoms that they need from other ranks, with repeats.
struct ChooseTerms {
  BondedSpans terms;
  Atoms atoms;
  Selection selection;

  MDGPU_INLINE int items() const { return terms.items(); }

  MDGPU_INLINE void operator()(int item) const {
    terms.with_term(item, [&](const auto& term, int kind, int index) {
      if (!atoms.owns(term.atom[0])) return;
      selection.add(kind, index);
      for (const AtomId id : term.atom)
        if (!atoms.owns(id)) selection.add(BondedSpans::kKinds, index_of(id));
    });
  }
};

}  // namespace mdgpu
