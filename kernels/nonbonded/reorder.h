// Kernels that sort the constraint groups in space again, since diffusion spoils the order, and a kernel that
// copies per-atom vectors out in input order.
#pragma once

#include "kernels/nonbonded/columns.h"

namespace mdgpu {

// The bins are repeated for each kind of group, so that kinds stay together.
struct BinGroups {
  Bins bins;
  Atoms atoms;
  ConstraintGroups groups;
  int bundle;

  MDGPU_INLINE int items() const { return groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = groups.group[index];
    const Cell& cell = atoms.step_state->cell;
    const Vec3i point = anchor_in_brick(atoms.position[group.first], cell).point;
    bins.enter(index, group.kind * bins.count() + bins.bin_of(point, cell.brick(), bundle));
  }
};

// Copies each group to its sorted position. Groups of one kind have the same size, so their slots follow from
// their order. Groups that have left for another rank are dropped.
struct MoveGroups {
  Bins bins;
  Atoms atoms;
  ConstraintGroups groups;
  const ConstraintGroup* old_group;
  const Vec3d *old_position, *old_velocity;
  const AtomParameters* old_parameters;

  MDGPU_INLINE int items() const { return groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    if (index == 0) raise_flag(&atoms.step_state->list.stale);  // the neighbour list refers to the old slots
    ConstraintGroup group = old_group[index];
    if (group.kind == groups.kinds) return;
    const int target = bins.sorted_index(index), from = group.first;
    group.first =
        first_slot(group.kind) + (target - first_group(group.kind)) * groups.sites_of_kind[group.kind];
    groups.group[target] = group;
    for (int k = 0; k < groups.shape[group.shape].sites(); ++k) {
      const int slot = group.first + k;
      atoms.parameters[slot] = old_parameters[from + k];
      atoms.slot_by_id[index_of(old_parameters[from + k].id)] = slot;
      atoms.velocity[slot] = old_velocity[from + k];
      atoms.move(slot, old_position[from + k]);
    }
  }

 private:
  MDGPU_INLINE int first_group(int kind) const { return bins.start[kind * bins.count()]; }

  MDGPU_INLINE int first_slot(int kind) const {
    int slot = 0;
    for (int k = 0; k < kind; ++k) slot += (first_group(k + 1) - first_group(k)) * groups.sites_of_kind[k];
    return slot;
  }
};

struct ToInputOrder {
  Atoms atoms;
  const Vec3d* by_slot;
  Vec3d* by_id;

  MDGPU_INLINE int items() const { return atoms.owned; }
  MDGPU_INLINE void operator()(int slot) const { by_id[index_of(atoms.parameters[slot].id)] = by_slot[slot]; }
};

}  // namespace mdgpu
