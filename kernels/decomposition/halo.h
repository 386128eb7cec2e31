// Kernels that choose the halo, send its positions and return its forces, and notice when it is out of date.
#pragma once

#include <bit>

#include "kernels/decomposition/migration.h"

namespace mdgpu {

// How far the owned atoms have strayed out of their block, in lattice points.
struct Overhang {
  Vec3<uint64_t> below, above;
};

// Measures the overhang. It also wraps the atoms into the brick that starts at `origin`, and keeps the
// results for the kernels below.
struct MeasureOverhang {
  Atoms atoms;
  Vec3i origin;
  Bounds block;
  Overhang* overhang;  // the caller clears it first
  Vec3i* start_point;

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot) const {
    const Vec3i point = start_point[slot] =
        anchor_in_brick(atoms.position[slot], atoms.step_state->cell, origin).point;
    const Vec3i below = block.low - point, above = point - block.high;
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      if (below[axis] > 0) atomic_max(&overhang->below[axis], below[axis]);
      if (above[axis] > 0) atomic_max(&overhang->above[axis], above[axis]);
    }
  }
};

// A periodic image of the bounding box of another rank's atoms, or several that adjoin, in Å.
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

// The region that a halo was chosen for. The free move is half the halo's margin. No pair is missed while
// every atom stays within the free move of its own rank's bounds, and comes no more than the free move into
// the reach of a rank that has not imported it. So an atom deep inside its domain may move much further.
struct HaloLimits {
  Zone own;
  const Zone* zones;  // of the ranks that import from this one, in order of rank
  int zone_count;
  double reach;     // Å
  Vec3f vector[3];  // of the cell, Å

  MDGPU_INLINE bool imports(const Zone& zone, const Vec3d& x) const {
    return zone.distance2(x, x) <= square(reach);
  }

  // How much of the free move an atom has used, in Å. It is negative for an atom that has room to spare, and
  // changes no faster than the atom moves.
  MDGPU_INLINE double used(const Vec3d& start, const Vec3d& x) const {
    const double depth = smaller(smallest(x - own.low), smallest(own.high - x));
    double most = depth > 0 ? -depth : sqrt(own.distance2(x, x));
    for (const Zone *zone = zones, *end = zones + zone_count; zone < end;) {
      bool is_imported = false;
      double nearest2 = INFINITY;
      for (const int rank = zone->rank; zone < end && zone->rank == rank; ++zone) {
        is_imported |= imports(*zone, start);
        nearest2 = smaller(nearest2, zone->distance2(x, x));
      }
      if (!is_imported) most = larger(most, reach - sqrt(nearest2));
    }
    return most;
  }
};

// Where an owned atom was when the halo was chosen.
struct alignas(16) HaloStart {
  Vec3<uint32_t> fraction;
  float room;  // Å; how far it can move in any direction without using any of the free move
};

// An atom that another rank's bonded terms need.
struct HaloRequest {
  int rank;
  AtomId id;
};

// Makes a list of slots for each other rank's halo: the atoms within reach of that rank's zones, and the
// atoms that it has requested. No atom is listed twice for a rank. It also notes each atom's start.
struct ChooseHalo {
  Atoms atoms;
  HaloLimits limits;
  const Vec3i* start_point;
  HaloStart* start;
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
    const Vec3d x = in_angstroms(start_point[slot]);
    if (!is_requested && !selection.chosen)
      start[slot] = {atoms.pme_point[slot].fraction, static_cast<float>(-limits.used(x, x))};
    int served = kNoRank;
    for (const Zone* zone = limits.zones; zone < limits.zones + limits.zone_count; ++zone) {
      if (zone->rank == served || !limits.imports(*zone, x)) continue;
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

// Begins an evaluation of the forces. It sends the positions to the other ranks, and checks where each owned
// atom has gone since the halo was chosen. If one has gone too far, a pair may be missed, so the step halts.
// The all-reduce after the forces tells the other ranks, before any atom has moved again.
//
// Here and in PackForces an item is one coordinate, so that a GPU's stores to a peer are contiguous.
struct ExportPositions {
  Atoms atoms;
  const HaloLimits* limits;
  const Vec3i* start_point;
  const HaloStart* start;
  Count count;
  const int* slots;
  Outbox outbox;

  MDGPU_INLINE int items() const { return largest(Vec3i{1, atoms.owned, 3 * count}); }

  template <class Store>
  MDGPU_INLINE void operator()(int item, const Store& store) const {
    StepState& step_state = *atoms.step_state;
    if (item < 3 * count) store(item, std::bit_cast<uint64_t>(atoms.position[slots[item / 3]][item % 3]));
    if (item < atoms.owned) check_move(item, step_state);
    if (item > 0) return;
    if (step_state.ageing) step_state.list.stale = 1;
    if (free_move(step_state) == 0) note_use(0, step_state);
  }

 private:
  MDGPU_INLINE static float free_move(const StepState& step_state) {
    return step_state.halo.free_move_in(step_state.cell, static_cast<float>(step_state.list.range));
  }

  // Fractional coordinates leave out the part of a move that is only the strain of the cell.
  MDGPU_INLINE void check_move(int slot, StepState& step_state) const {
    const HaloStart from = start[slot];
    const Vec3f change =
        (atoms.pme_point[slot].fraction - from.fraction).as<int32_t>().as<float>() * 0x1p-32F;
    const Vec3f move =
        limits->vector[0] * change.x + limits->vector[1] * change.y + limits->vector[2] * change.z;
    if (norm2(move) < square(from.room)) return;
    if (norm2(move) < square(from.room + StepState::kLeastDrift * free_move(step_state))) return;
    const Vec3d x = in_angstroms(start_point[slot]);
    note_use(static_cast<float>(limits->used(x, x + move.as<double>())), step_state);
  }

  MDGPU_INLINE static void note_use(float used, StepState& step_state) {
    constexpr float kMostDrift = 1000;
    const float free = free_move(step_state);
    const float drift = larger(used, 0.0F) < kMostDrift * free ? larger(used, 0.0F) / free : kMostDrift;
    if (const auto units = static_cast<uint64_t>(drift * StepState::kFullDrift);
        units > step_state.halo.drift)
      atomic_max(&step_state.drift, units);
    if (drift >= 1) step_state.halt.raise(FaultKind::outdated_domain);
  }
};

// Moves the halo atoms to the positions that have arrived. The extra item resets PairTimes.
struct ImportPositions {
  Atoms atoms;
  Count count;
  const Vec3d* in;

  MDGPU_INLINE int items() const { return count + 1; }

  MDGPU_INLINE void operator()(int k) const {
    if (k < count)
      atoms.move(atoms.owned + k, in[k]);
    else
      atoms.step_state->pair_times.last = 0;
  }
};

// Sends the forces on the halo atoms to their owners, and clears those forces.
struct PackForces {
  Atoms atoms;
  Count count;
  Outbox outbox;

  MDGPU_INLINE int items() const { return 3 * count; }

  template <class Store>
  MDGPU_INLINE void operator()(int item, const Store& store) const {
    Force& force = atoms.force[item % 3 * atoms.capacity + atoms.owned + item / 3];
    store(item, static_cast<uint64_t>(force.raw));
    force = {};
  }
};

// Adds the forces that other ranks return. The extra item prepares the words that the ranks then all-reduce.
struct AddForces {
  Atoms atoms;
  Count count;
  const int* slots;
  const Vec3<Force>* in;
  bool precedes_all_reduce;  // If not, those words must stay as the ranks have agreed them.

  MDGPU_INLINE int items() const { return count + precedes_all_reduce; }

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
