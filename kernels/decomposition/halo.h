// Kernels that choose and pack what ranks send each other: the positions of halo atoms, the charges for the
// PME grid, and the forces that come back for both.
#pragma once

#include "kernels/decomposition/migration.h"
#include "kernels/nonbonded/pme.h"

namespace mdgpu {

// How far the owned atoms have strayed out of their block, in lattice points.
struct Overhang {
  Vec3<uint64_t> below, above;
};

// Measures the overhang. It also wraps the atoms into the brick that starts at `origin`, and stores the
// results as the anchors that ChooseHalo reads.
struct MeasureOverhang {
  Atoms atoms;
  Vec3i origin;
  Bounds block;
  Overhang* overhang;  // the caller clears it first

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot) const {
    const Anchor anchor = atoms.anchor[slot] =
        anchor_in_brick(atoms.position[slot], atoms.step_state->cell, origin);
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

// A halo atom, as it is first sent. Until the next neighbour list, later messages carry only its position.
struct HaloAtom {
  AtomParameters parameters;
  Vec3d position;
};

// Packs either whole halo atoms or positions alone; the other output is null.
struct PackHalo {
  Atoms atoms;
  int count;
  const int* slots;
  HaloAtom* halo_atoms;
  Vec3d* positions;

  MDGPU_INLINE int items() const { return count; }

  MDGPU_INLINE void operator()(int k) const {
    if (halo_atoms)
      halo_atoms[k] = {atoms.parameters[slots[k]], atoms.position[slots[k]]};
    else
      positions[k] = atoms.position[slots[k]];
  }
};

struct UnpackHalo {
  Atoms atoms;
  const HaloAtom* halo_atoms;
  const Vec3d* positions;

  MDGPU_INLINE int items() const { return atoms.count - atoms.owned; }

  MDGPU_INLINE void operator()(int k) const {
    const int slot = atoms.owned + k;
    if (!halo_atoms) return atoms.move(slot, positions[k]);
    atoms.parameters[slot] = halo_atoms[k].parameters;
    atoms.position[slot] = halo_atoms[k].position;
    atoms.slot_by_id[index_of(halo_atoms[k].parameters.id)] = slot;
  }
};

// Packs the forces on the halo atoms for their owners, and clears those forces.
struct PackForces {
  Atoms atoms;
  Vec3<Force>* out;

  MDGPU_INLINE int items() const { return atoms.count - atoms.owned; }

  MDGPU_INLINE void operator()(int k) const {
    out[k] = atoms.force_on(atoms.owned + k);
    atoms.set_force(atoms.owned + k, {});
  }
};

struct AddForces {
  Atoms atoms;
  int count;
  const int* slots;
  const Vec3<Force>* in;

  MDGPU_INLINE int items() const { return count; }
  MDGPU_INLINE void operator()(int k) const {
    if (in[k].x.raw | in[k].y.raw | in[k].z.raw) atoms.add_force(slots[k], in[k]);
  }
};

// Each rank's message to a slab of the PME grid opens with a header of two uncharged points. In the reply,
// the room for their forces carries the slab's net force, which saves a message.
inline constexpr int kPmeHeader = sizeof(GatherSums) / sizeof(Vec3f);

// Makes a list of slots for each slab: the charges that can touch the slab without moving more than
// `margin` planes.
struct ChoosePmePoints {
  Atoms atoms;
  PmeModel model;
  int margin;
  Selection selection;

  MDGPU_INLINE int items() const { return atoms.owned; }

  MDGPU_INLINE void operator()(int slot) const {
    const PmePoint point = atoms.pme_point[slot];
    if (point.charge == 0) return;
    const int size = model.size.x,
              last = grid_offset(point.fraction.x, size).first + model.order - 1 + margin;
    for (int slab = 0; slab < model.slabs; ++slab) {
      const Range planes = model.planes(slab);
      if ((last + size - planes.first) % size < planes.size() + model.order - 1 + 2 * margin)
        selection.add(slab, slot);
    }
  }
};

// The layout of the messages to the slabs, which lie one after another.
struct PmeRoutes {
  int count;  // of records, with the headers
  int slabs;
  const int* start;  // the first record of each message
  const int* slots;  // for the records after each header, or null if one message holds all slots in order

  // The slot of a record. The records of a header give negative numbers, counting up from -kPmeHeader.
  MDGPU_INLINE int slot_at(int record) const {
    int slab = 0;
    while (slab + 1 < slabs && record >= start[slab + 1]) ++slab;
    const int past_header = record - start[slab] - kPmeHeader;
    return past_header < 0 || !slots ? past_header : slots[record];
  }
};

struct PackPmePoints {
  Atoms atoms;
  PmeRoutes routes;
  PmePoint* out;

  MDGPU_INLINE int items() const { return routes.count; }

  MDGPU_INLINE void operator()(int k) const {
    const int slot = routes.slot_at(k);
    out[k] = slot < 0 ? PmePoint{} : atoms.pme_point[slot];
  }
};

// Writes the slab's net force into the header of each rank's reply.
struct AttachNetForce {
  int ranks;
  const int* start;
  const GatherSums* net;
  Vec3f* reply;

  MDGPU_INLINE int items() const { return ranks; }
  MDGPU_INLINE void operator()(int rank) const { memcpy(reply + start[rank], net, sizeof *net); }
};

struct AddPmeForces {
  Atoms atoms;
  PmeRoutes routes;
  const Vec3f* in;

  MDGPU_INLINE int items() const { return routes.count; }

  MDGPU_INLINE void operator()(int k) const {
    const int slot = routes.slot_at(k);
    if (slot == -kPmeHeader) {
      Vec3<Force> net;
      memcpy(&net, in + k, sizeof net);
      atomic_add(&atoms.step_state->totals.gather.net_force, net);
    }
    if (slot < 0) return;
    const auto force = to_fixed<Force>(in[k].as<double>());
    if (routes.slots)
      atoms.add_force(slot, force);
    else
      atoms.set_force(slot, atoms.force_on(slot) + force);  // saves a CPU its slow atomics
  }
};

}  // namespace mdgpu
