// Kernels that choose the halo, send its positions and return its forces, and notice when it is out of date.
#pragma once

#include "kernels/decomposition/migration.h"

namespace mdgpu {

// How far the owned atoms have strayed out of their block, in lattice points.
struct Overhang {
  Vec3<uint64_t> below, above;
};

// Measures the overhang. It also wraps the atoms into the brick that starts at `origin`, and stores the
// results as the anchors that ChooseHalo reads. The fractional coordinates are kept for ExportPositions.
struct MeasureOverhang {
  Atoms atoms;
  Vec3i origin;
  Bounds block;
  Overhang* overhang;  // the caller clears it first
  Vec3<uint32_t>* start;

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot) const {
    const Anchor anchor = atoms.anchor[slot] =
        anchor_in_brick(atoms.position[slot], atoms.step_state->cell, origin);
    start[slot] = atoms.pme_point[slot].fraction;
    const Vec3i below = block.low - anchor.point, above = anchor.point - block.high;
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      if (below[axis] > 0) atomic_max(&overhang->below[axis], below[axis]);
      if (above[axis] > 0) atomic_max(&overhang->above[axis], above[axis]);
    }
  }
};

// A periodic image of the bounding box of another rank's atoms, in Å.
struct Zone {
  int rank;
  Vec3d low, high;

  MDGPU_INLINE double distance2(const Vec3d& from_low, const Vec3d& from_high) const {
    double sum = 0;
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      sum += square(largest(Vec3d{0, low[axis] - from_high[axis], from_low[axis] - high[axis]}));
    return sum;
  }
};

// An atom that another rank's bonded terms need.
struct HaloRequest {
  int rank;
  AtomId id;
};

// Makes a list of slots for each other rank's halo: the atoms within reach of that rank's zones, and the
// atoms that it has requested. No atom is listed twice for a rank.
struct ChooseHalo {
  Atoms atoms;
  const Zone* zones;  // in order of rank
  int zone_count;
  double reach;
  const HaloRequest* requests;
  int request_count;
  Selection selection;

  MDGPU_INLINE int items() const { return atoms.owned + request_count; }

  MDGPU_INLINE void operator()(int item) const {
    constexpr int kNoRank = -1;
    const bool is_requested = item >= atoms.owned;
    if (is_requested && !atoms.owns(requests[item - atoms.owned].id)) return;
    const int slot = is_requested ? atoms.slot_of(requests[item - atoms.owned].id) : item;
    const int requester = is_requested ? requests[item - atoms.owned].rank : kNoRank;
    const Vec3d x = atoms.anchor[slot].point.as<double>() * (1 / kLatticeScale);
    int served = kNoRank;
    for (const Zone* zone = zones; zone < zones + zone_count; ++zone) {
      if (zone->rank == served || zone->distance2(x, x) > square(reach)) continue;
      served = zone->rank;
      if (served == requester) return;
      if (!is_requested) selection.add(served, slot);
    }
    if (is_requested) selection.add(requester, slot);
  }
};

// A new halo's first message has the atoms' parameters. Later messages carry only their positions.
struct PackHalo {
  Atoms atoms;
  int count;
  const int* slots;
  AtomParameters* out;

  MDGPU_INLINE int items() const { return count; }
  MDGPU_INLINE void operator()(int k) const { out[k] = atoms.parameters[slots[k]]; }
};

struct UnpackHalo {
  Atoms atoms;
  Count count;
  const AtomParameters* in;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    atoms.parameters[atoms.owned + k] = in[k];
    atoms.slot_by_id[index_of(in[k].id)] = atoms.owned + k;
  }
};

// Begins an evaluation of the forces. It packs the positions for the other ranks, and checks how far each
// owned atom has moved since the halo was chosen. If one has gone too far, a pair may be missed, so the step
// halts. The all-reduce after the forces tells the other ranks, before any atom has moved again.
struct ExportPositions {
  Atoms atoms;
  const Vec3<uint32_t>* start;
  Count count;
  const int* slots;
  Vec3d* out;

  MDGPU_INLINE int items() const { return largest(Vec3i{1, atoms.owned, count}); }

  MDGPU_INLINE void operator()(int item) const {
    if (item == 0 && atoms.step_state->ageing) atoms.step_state->list.stale = 1;
    if (item < count) out[item] = atoms.position[slots[item]];
    if (item < atoms.owned) check_move(item, *atoms.step_state);
  }

 private:
  // Fractional coordinates leave out the part of a move that is only the strain of the cell.
  MDGPU_INLINE void check_move(int slot, StepState& step_state) const {
    const Cell& cell = step_state.cell;
    const Vec3f change = (atoms.pme_point[slot].fraction - start[slot]).as<int32_t>().as<float>() * 0x1p-32F;
    const float move2 =
        norm2(from_lattice(cell.lattice[0]) * change.x + from_lattice(cell.lattice[1]) * change.y +
              from_lattice(cell.lattice[2]) * change.z);
    const float free =
        larger(0, step_state.halo.free_move_in(cell, static_cast<float>(step_state.list.range)));
    if (move2 < square(StepState::kLeastDrift * free)) return;
    constexpr float kMostDrift = 1000;
    const float drift = move2 < square(kMostDrift * free) ? sqrtf(move2) / free : kMostDrift;
    if (const auto units = static_cast<uint64_t>(drift * StepState::kFullDrift);
        units > step_state.halo.drift)
      atomic_max(&step_state.drift, units);
    if (drift >= 1) step_state.halt.raise(FaultKind::outdated_domain);
  }
};

struct ImportPositions {
  Atoms atoms;
  Count count;
  const Vec3d* in;

  MDGPU_INLINE int items() const { return count; }
  MDGPU_INLINE void operator()(int k) const { atoms.move(atoms.owned + k, in[k]); }
};

// Packs the forces on the halo atoms for their owners, and clears those forces.
struct PackForces {
  Atoms atoms;
  Count count;
  Vec3<Force>* out;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    out[k] = atoms.force_on(atoms.owned + k);
    atoms.set_force(atoms.owned + k, {});
  }
};

// Adds the forces that other ranks return, and prepares the words that the ranks then all-reduce.
struct AddForces {
  Atoms atoms;
  Count count;
  const int* slots;
  const Vec3<Force>* in;

  MDGPU_INLINE int items() const { return count + 1; }

  MDGPU_INLINE void operator()(int k) const {
    if (k < count) {
      if (in[k].x.raw | in[k].y.raw | in[k].z.raw) atoms.add_force(slots[k], in[k]);
      return;
    }
    atoms.step_state->ageing = atoms.step_state->list.ageing;
    atoms.step_state->halo.drift = atoms.step_state->drift;
  }
};

}  // namespace mdgpu
