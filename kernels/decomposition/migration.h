// Kernels of the domain decomposition that hand constraint groups to the ranks whose blocks they have
// entered, and then find the bonded terms that belong to this rank.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/nonbonded/columns.h"

namespace mdgpu {

// Lists of what is to be sent to each rank, which a kernel fills at once. Entries are stored as they come.
struct SendListWriter {
  struct Entry {
    int list, index, value;
  };
  int* length;  // of each list, and then of all together
  int lists;
  Entry* entries;
  int room;  // Entries past this many are only counted.

  MDGPU_INLINE void add(int list, int value) const {
    const Entry entry{list, atomic_add(&length[list], 1), value};
    if (const int at = atomic_add(&length[lists], 1); at < room) entries[at] = entry;
  }
};

// The lists, once they are complete.
struct SendLists {
  int count;
  const SendListWriter::Entry* entries;
  const int* start;  // of each list, when they are laid end to end

  MDGPU_INLINE int place(int k) const { return start[entries[k].list] + entries[k].index; }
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

// Makes a list for each rank of the groups that have entered its block from this rank's, and then a list for
// each rank of the AtomIds in those groups.
struct ChooseMigratingGroups {
  Atoms atoms;
  ConstraintGroups groups;
  Partition partition;
  int rank, ranks;
  SendListWriter send_lists;

  MDGPU_INLINE int items() const { return groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = groups.group[index];
    const int owner = partition.owner_of(atoms.position[group.first], atoms.step_state->cell);
    if (owner == rank) return;
    send_lists.add(owner, index);
    for (int site = 0; site < groups.sites_of_kind[group.kind]; ++site)
      send_lists.add(ranks + owner, index_of(atoms.parameters[group.first + site].id));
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
  SendLists leavers;  // by ChooseMigratingGroups
  int ranks;
  MigratingGroup* out;

  MDGPU_INLINE int items() const { return leavers.count; }

  MDGPU_INLINE void operator()(int item) const {
    if (leavers.entries[item].list >= ranks) return;
    ConstraintGroup& group = groups.group[leavers.entries[item].value];
    const int k = leavers.place(item);
    out[k].group = group;
    for (int site = 0; site < groups.sites_of_kind[group.kind]; ++site) {
      out[k].parameters[site] = atoms.parameters[group.first + site];
      out[k].position[site] = atoms.position[group.first + site];
      out[k].velocity[site] = atoms.velocity[group.first + site];
    }
    group.kind = groups.kinds;
  }
};

// Stores arriving groups after the groups, and their atoms after the owned atoms, where the next
// sort picks them up. Each group fills kMostGroupSites slots, and repeats its last atom in the spare ones.
struct UnpackMigratingGroups {
  Atoms atoms;
  ConstraintGroups groups;
  int count;
  const MigratingGroup* in;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    ConstraintGroup group = in[k].group;
    group.first = atoms.owned + k * kMostGroupSites;
    groups.group[groups.count + k] = group;
    for (int site = 0, from = 0; site < kMostGroupSites; ++site) {
      if (site < groups.sites_of_kind[group.kind]) from = site;
      atoms.parameters[group.first + site] = in[k].parameters[from];
      atoms.position[group.first + site] = in[k].position[from];
      atoms.velocity[group.first + site] = in[k].velocity[from];
    }
  }
};

// Where the exclusions of an atom lie, once a rank has uploaded them.
struct NewExclusions {
  int atom;
  Range partners;
};

// A bonded term belongs to the rank that owns its first atom. This makes a list for each kind of term, and a
// list of the atoms that those terms need from other ranks. Its last items index the new exclusions.
struct ChooseTerms {
  BondedSpans terms;
  Atoms atoms;
  int* counts;  // of each kind of term, and then of the foreign atoms; the caller clears them
  int* chosen;
  int first_of_kind[BondedSpans::kKinds];  // in `chosen`
  int* foreign;
  int* is_listed;  // for each AtomId; the caller clears it
  int new_count;
  const NewExclusions* new_exclusions;
  Range* exclusions_of;

  MDGPU_INLINE int items() const { return terms.items() + new_count; }

  MDGPU_INLINE void operator()(int item) const {
    if (const int k = item - terms.items(); k >= 0) {
      exclusions_of[new_exclusions[k].atom] = new_exclusions[k].partners;
      return;
    }
    terms.with_term(item, [&](const auto& term, int kind, int index) {
      if (!atoms.owns(term.atom[0])) return;
      chosen[first_of_kind[kind] + atomic_add(&counts[kind], 1)] = index;
      for (const AtomId id : term.atom)
        if (!atoms.owns(id) && atomic_add(&is_listed[index_of(id)], 1) == 0)
          foreign[atomic_add(&counts[BondedSpans::kKinds], 1)] = index_of(id);
    });
  }
};

}  // namespace mdgpu
