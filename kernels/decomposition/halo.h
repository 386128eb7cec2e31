// Kernels that choose the halo, send its positions and return its forces, and notice when it is out of date.
#pragma once

#include <bit>

#include "kernels/decomposition/migration.h"

namespace mdgpu {

// How far the owned atoms have strayed out of their block, in lattice points.
struct Overhang {
  Vec3<uint64_t> below, above;
};

// Where an owned atom and the first atom of its constraint group were, when the halo was chosen.
struct StartPoints {
  struct Entry {
    Vec3i point;
    int first_of_group;  // slot
  };
  Entry* entry;  // by slot

  MDGPU_INLINE Vec3d of_atom(int slot) const { return in_angstroms(entry[slot].point); }
  MDGPU_INLINE Vec3d of_group(int slot) const { return of_atom(entry[slot].first_of_group); }
};

// Measures the overhang. It also wraps the atoms into the brick that starts at `origin`, and keeps the
// results for the kernels below.
struct MeasureOverhang {
  Atoms atoms;
  ConstraintGroups groups;
  Vec3i origin;
  Bounds block;
  Overhang* overhang;  // the caller clears it first
  StartPoints points;

  MDGPU_INLINE int items() const { return groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = groups.group[index];
    for (int slot = group.first; slot < group.first + groups.sites_of_kind[group.kind]; ++slot) {
      const Vec3i point = anchor_in_brick(atoms.position[slot], atoms.step_state->cell, origin).point;
      points.entry[slot] = {point, group.first};
      const Vec3i below = block.low - point, above = point - block.high;
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        if (below[axis] > 0) atomic_max(&overhang->below[axis], below[axis]);
        if (above[axis] > 0) atomic_max(&overhang->above[axis], above[axis]);
      }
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

// The region that a halo was chosen for. An atom's stray is its distance out of its own rank's bounds. Its
// approach is its distance into the reach of a rank that has not imported it. No pair is missed while the
// largest stray and the largest approach add up to less than the margin. The neighbour list and PME also need
// the stray to stay below half the margin, which is called the free move.
struct HaloLimits {
  Zone own;
  const Zone* zones;  // of the ranks that import from this one, in order of rank
  int zone_count;
  double reach, margin;  // Å; reach = cutoff + margin
  Vec3f vector[3];       // of the cell, Å

  // Whether a rank imports the atom. Hydrogens swing round their heavy atoms, so a group's first atom tells
  // best where its others will be. The second test limits the approach that an atom starts with.
  MDGPU_INLINE bool imports(const Zone& zone, const Vec3d& atom, const Vec3d& group) const {
    return zone.distance2(group, group) <= square(reach) ||
           zone.distance2(atom, atom) <= square(reach - margin / 4);
  }

  MDGPU_INLINE double depth(const Vec3d& x) const {
    return smaller(smallest(x - own.low), smallest(own.high - x));
  }

  // These two are in Å, and negative for an atom with room to spare. They change no faster than it moves.
  MDGPU_INLINE double stray(const Vec3d& x) const {
    return depth(x) > 0 ? -depth(x) : sqrt(own.distance2(x, x));
  }

  MDGPU_INLINE double approach(const StartPoints& points, int slot, const Vec3d& x) const {
    const Vec3d atom = points.of_atom(slot), group = points.of_group(slot);
    double nearest2 = INFINITY;
    for (const Zone *zone = zones, *end = zones + zone_count; zone < end;) {
      bool is_imported = false;
      double to_rank2 = INFINITY;
      for (const int rank = zone->rank; zone < end && zone->rank == rank; ++zone) {
        is_imported |= imports(*zone, atom, group);
        to_rank2 = smaller(to_rank2, zone->distance2(x, x));
      }
      if (!is_imported) nearest2 = smaller(nearest2, to_rank2);
    }
    return reach - sqrt(nearest2);
  }
};

// What each step reads of an owned atom's start.
struct alignas(16) HaloStart {
  Vec3<uint32_t> fraction;
  float room;  // Å; how far it can move in any direction before it strays or approaches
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
  StartPoints points;
  HaloStart* start;
  const HaloRequest* requests;
  int request_count;
  SendListWriter send_lists;

  MDGPU_INLINE int items() const { return atoms.owned + request_count; }

  MDGPU_INLINE void operator()(int item) const {
    constexpr int kNoRank = -1;
    const bool is_requested = item >= atoms.owned;
    if (is_requested && !atoms.owns(requests[item - atoms.owned].id)) return;
    const int slot = is_requested ? atoms.slot_of(requests[item - atoms.owned].id) : item;
    const int requester = is_requested ? requests[item - atoms.owned].rank : kNoRank;
    if (!is_requested) start[slot] = start_of(slot);
    const Vec3d x = points.of_atom(slot), group = points.of_group(slot);
    int served = kNoRank;
    for (const Zone* zone = limits.zones; zone < limits.zones + limits.zone_count; ++zone) {
      if (zone->rank == served || !limits.imports(*zone, x, group)) continue;
      served = zone->rank;
      if (served == requester) return;
      if (!is_requested) send_lists.add(served, slot);
    }
    if (is_requested) send_lists.add(requester, slot);
  }

 private:
  MDGPU_INLINE HaloStart start_of(int slot) const {
    const Vec3d x = points.of_atom(slot);
    return {atoms.pme_point[slot].fraction,
            static_cast<float>(smaller(limits.depth(x), -limits.approach(points, slot, x)))};
  }
};

// A new halo's first message has the atoms' parameters. Later messages carry only their positions.
struct PackHalo {
  Atoms atoms;
  SendLists exports;
  int* slots;  // gets the exported atoms, in the order of the messages
  AtomParameters* out;

  MDGPU_INLINE int items() const { return exports.count; }

  MDGPU_INLINE void operator()(int k) const {
    const int slot = slots[exports.place(k)] = exports.entries[k].value;
    out[exports.place(k)] = atoms.parameters[slot];
  }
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
// atom has gone since the halo was chosen. AddForces judges those moves, before any atom has moved again.
//
// Here and in PackForces an item is one coordinate, so that a GPU's stores to a peer are contiguous.
struct ExportPositions {
  Atoms atoms;
  const HaloLimits* limits;
  StartPoints points;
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
    if (free_move(step_state) == 0) atomic_max(&step_state.drift.stray, kMostDrift);
  }

 private:
  static constexpr uint64_t kMostDrift = 1000 * Drift::kFull;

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
    const auto is_within = [&](float distance) { return norm2(move) < distance * fabsf(distance); };
    if (is_within(from.room)) return;
    const float unit = free_move(step_state) / Drift::kFull;
    if (is_within(from.room + Drift::kLeast * unit)) return;
    const auto note = [&](double distance, uint64_t known, uint64_t* most) {
      const float used = larger(static_cast<float>(distance), 0.0F);
      const uint64_t units = used < kMostDrift * unit ? static_cast<uint64_t>(used / unit) : kMostDrift;
      if (units > known) atomic_max(most, units);
    };
    const Vec3d x = points.of_atom(slot) + move.as<double>();
    note(limits->stray(x), step_state.halo.drift.stray, &step_state.drift.stray);
    note(limits->approach(points, slot, x), step_state.halo.drift.approach, &step_state.drift.approach);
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

// How forces go back to the owners of the halo atoms.
struct ForceReturn {
  bool has_all_reduce;  // whether the all-reduce of an evaluation comes between the two kernels below
  // About a third of a halo is beyond the cutoff. Peers do not send its zeros, and so clear what they read.
  bool skips_zeros;
};

// Sends the forces on the halo atoms to their owners, and clears those forces. The extra item prepares the
// words of the all-reduce.
struct PackForces {
  Atoms atoms;
  Count count;
  ForceReturn how;
  Outbox outbox;

  MDGPU_INLINE int items() const { return 3 * count + how.has_all_reduce; }

  template <class Store>
  MDGPU_INLINE void operator()(int item, const Store& store) const {
    if (item == 3 * count) {
      atoms.step_state->ageing = atoms.step_state->list.ageing;
      return;
    }
    Force& force = atoms.force[item % 3 * atoms.capacity + atoms.owned + item / 3];
    if (force.raw != 0 || !how.skips_zeros) store(item, static_cast<uint64_t>(force.raw));
    force = {};
  }
};

// Adds the forces that other ranks return. The extra item halts the step if the atoms of all ranks together
// have outrun the halos.
struct AddForces {
  Atoms atoms;
  Count count;
  ForceReturn how;
  const int* slots;
  Vec3<Force>* in;

  MDGPU_INLINE int items() const { return count + how.has_all_reduce; }

  MDGPU_INLINE void operator()(int k) const {
    if (k == count) {
      StepState& step_state = *atoms.step_state;
      step_state.halo.drift = step_state.drift;
      if (step_state.drift.used() >= Drift::kFull) step_state.halt.raise(FaultKind::outdated_domain);
    } else if (in[k].x.raw | in[k].y.raw | in[k].z.raw) {
      atoms.add_force(slots[k], in[k]);
      if (how.skips_zeros) in[k] = {};
    }
  }
};

}  // namespace mdgpu
