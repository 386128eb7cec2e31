// Kernels of the domain decomposition that hand constraint groups to the ranks whose blocks they have
// entered, and then find the bonded terms that belong to this rank.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/nonbonded/columns.h"

namespace mdgpu {

// Lists of numbers, stored one after another. A kernel runs twice to fill them; the first run only counts.
struct Selection {
  int* cursor;  // for each list
  int* chosen;  // null while counting

  MDGPU_INLINE void add(int list, int value) const {
    const int at = atomic_add(&cursor[list], 1);
    if (chosen) chosen[at] = value;
  }
};

// A block is a rank's rectangular share of the brick, here in fractions of the brick's edges.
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

// Removes the atoms from slot `first` onwards from the table of slots.
struct ForgetAtoms {
  Atoms atoms;
  int first;  // slot

  MDGPU_INLINE int items() const { return atoms.count - first; }
  MDGPU_INLINE void operator()(int k) const {
    atoms.slot_by_id[index_of(atoms.parameters[first + k].id)] = kNoAtom;
  }
};

// Makes a list for each other rank of the groups that have entered its block.
struct ChooseMigratingGroups {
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

// A group on its way to another rank, with all the state that its next step depends on.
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
    for (int site = 0; site < groups.sites_of_kind[group.kind]; ++site) {
      out[k].parameters[site] = atoms.parameters[group.first + site];
      out[k].position[site] = atoms.position[group.first + site];
      out[k].velocity[site] = atoms.velocity[group.first + site];
    }
    group.kind = groups.kinds;
  }
};

// Stores arriving groups at the end of the groups, and their atoms after the owned atoms, where the next
// sort picks them up.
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
    for (int site = 0; site < groups.sites_of_kind[group.kind]; ++site) {
      atoms.parameters[group.first + site] = in[k].parameters[site];
      atoms.position[group.first + site] = in[k].position[site];
      atoms.velocity[group.first + site] = in[k].velocity[site];
    }
  }
};

// A bonded term belongs to the rank that owns its first atom. This makes a list for each kind of term, and a
// last list of the atoms that those terms need from other ranks, which may contain repeats.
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
