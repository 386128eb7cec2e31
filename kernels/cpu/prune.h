// Tests atoms against a cluster on the CPU, to build its neighbour list, and to prune that list to the
// entries that must be computed in this step.
#if defined(MDGPU_KERNELS_CPU_PRUNE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MDGPU_KERNELS_CPU_PRUNE_H
#undef MDGPU_KERNELS_CPU_PRUNE_H
#else
#define MDGPU_KERNELS_CPU_PRUNE_H
#endif

#include "kernels/cpu/pair_list.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {

HWY_INLINE FloatVector from_lattice_lanes(IntVector offset) {
  return hn::ConvertTo(Floats(), offset) * hn::Set(Floats(), kLatticeStep);
}

// Gives the distance from each lane's atom to the nearest atom of a cluster, by the test of Probe.
class Probes {
 public:
  // Takes the offsets of the cluster's atoms from its centre.
  explicit Probes(const Vec3f* own) {
    float radius2 = 0;
    for (int i = 0; i < kClusterSize; ++i) {
      const Probe probe = Probe::at(own[i] * kLatticeScale);
      for (int k = 0; k < 4; ++k) probe_[i][k] = hn::Set(Floats(), k < 3 ? probe.scaled[k] : probe.length2);
      radius2 = std::max(radius2, probe.length2);
    }
    radius_ = sqrtf(radius2) * kLatticeStep;
  }

  float radius() const { return radius_; }
  float limit(float distance) const { return Probe::limit(distance, radius_); }

  // The squared distance to the nearest cluster atom, in Å², from lattice offsets from the centre. `test` is
  // the bracket of Probe's formula; with x itself in place of `scaled`, it adds |x|².
  FloatVector nearest2(IntVector x, IntVector y, IntVector z) const {
    const FloatVector at[] = {hn::ConvertTo(Floats(), x), hn::ConvertTo(Floats(), y),
                              hn::ConvertTo(Floats(), z)};
    const auto test = [&](const FloatVector* c) HWY_ATTR {
      return hn::MulAdd(at[0], c[0], hn::MulAdd(at[1], c[1], hn::MulAdd(at[2], c[2], c[3])));
    };
    FloatVector even = test(probe_[0]), odd = test(probe_[1]);
    MDGPU_UNROLL
    for (int i = 2; i < kClusterSize; i += 2) {
      even = hn::Min(even, test(probe_[i]));
      odd = hn::Min(odd, test(probe_[i + 1]));
    }
    const FloatVector own[] = {at[0], at[1], at[2], hn::Min(even, odd)};
    return test(own) * hn::Set(Floats(), square(kLatticeStep));
  }

 private:
  FloatVector probe_[kClusterSize][4];  // in lattice points; as whole vectors, which need no broadcast
  float radius_;
};

// Batches go through each stage this many at a time, which keeps a stage's results in the L1 cache.
constexpr int kTileBatches = 16;

// Finds where the entries of a list are now.
class EntryReader {
 public:
  EntryReader(const Placed& placed, const ClusterList& list, const PairAtom* shifts)
      : pair_atoms_(placed.pair_atom.data()),
        shift_(gather_records([&](int lane) HWY_ATTR { return load_record(shifts + list.image[lane]); })) {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) shift_.v[axis] -= hn::Set(Ints(), list.centre[axis]);
  }

  // Gives a vector of entries' lattice offsets from the cluster's centre, and the bits of their charges.
  Fields gather(const Entry* entries) const {
    Fields fields =
        gather_records([&](int lane) HWY_ATTR { return load_record(pair_atoms_ + place_of(entries[lane])); });
    const auto images =
        hn::IndicesFromVec(Ints(), hn::LoadU(Ints(), entries) & hn::Set(Ints(), kEntryImages - 1));
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) fields.v[axis] += hn::TableLookupLanes(shift_.v[axis], images);
    return fields;
  }

 private:
  const PairAtom* pair_atoms_;
  Fields shift_;  // of each of the list's images, less the centre
};

// Prefetches what the next cluster needs first. The pair loop prefetches that cluster's entries.
HWY_INLINE void prefetch_after(const Chunk& chunk, const ClusterList& list) {
  if (&list == &chunk.clusters.back()) return;
  const ClusterList& next = (&list)[1];
  prefetch(&next + 1);
  prefetch(chunk.masks.data() + next.first_mask, next.start[kNearLj] - next.start[kMasked]);
  prefetch(&chunk.shells[next.first_shell], next.start[kParts] - next.start[kFarLj]);
}

// Appends the entries of a far part that are now inside the Coulomb cutoff to `out`. If `lj_only` is given,
// it gets those that are inside only the longer cutoff. No atom has moved further than `moves` relative to
// the cluster since the build.
HWY_INLINE void prune(const PairContext& context, const Chunk& chunk, const ClusterList& list, Part part,
                      const Probes& probes, const EntryReader& reader, float moves, LoopScratch& scratch,
                      Entry*& out, Entry** lj_only) {
  const Ints d;
  const PairModel& model = context.model;
  const ListState& state = context.atoms.step_state->list;
  const float coulomb_cutoff = sqrtf(model.coulomb_cutoff2),
              cutoff = lj_only ? sqrtf(model.cutoff2) : coulomb_cutoff;
  const float reach2 = Probe::limit((cutoff + moves) / smallest(state.strain), list.radius);
  const int last_shell = static_cast<int>(fmaxf(0, Shells(state, model, part == kFarPlain).of(reach2)));
  const Entry* entries = &chunk.entries[list.start[part]];
  const uint8_t* shells = &chunk.shells[list.first_shell + list.start[part] - list.start[kFarLj]];
  Entry *const candidates = scratch.candidates.data(), *end = candidates;
  for (int k = 0, count = list.start[part + 1] - list.start[part]; k < count; k += kLanes) {
    const auto within = hn::PromoteTo(d, hn::LoadU(Bytes(), shells + k)) < hn::Set(d, last_shell + 1);
    end = append_chosen(hn::LoadU(d, entries + k), hn::And(within, hn::FirstN(d, count - k)), end);
  }
  hn::StoreU(hn::Set(d, context.placed.padding), d, end);

  const FloatVector limit = hn::Set(Floats(), probes.limit(coulomb_cutoff));
  const FloatVector outer_limit = hn::Set(Floats(), probes.limit(cutoff));
  const int batches = divide_up(static_cast<int>(end - candidates), kLanes);
  scratch.census.pruned += batches * kLanes;
  for (int first = 0; first < batches; first += kTileBatches) {
    const int count = std::min(kTileBatches, batches - first);
    const Entry* tile = candidates + first * kLanes;
    Fields pair_atom[kTileBatches];
    for (int b = 0; b < count; ++b) pair_atom[b] = reader.gather(tile + b * kLanes);
    for (int b = 0; b < count; ++b) {
      const FloatVector r2 = probes.nearest2(pair_atom[b].v[0], pair_atom[b].v[1], pair_atom[b].v[2]);
      const IntVector batch = hn::LoadU(d, tile + b * kLanes);
      out = append_chosen(batch, hn::RebindMask(d, r2 < limit), out);
      if (lj_only)
        *lj_only = append_chosen(batch, hn::RebindMask(d, hn::And(r2 >= limit, r2 < outer_limit)), *lj_only);
    }
  }
}

// The entries to compute for a cluster in this step: masked entries, then entries with Lennard-Jones, then
// plain entries, then entries that are beyond the Coulomb cutoff. The last vector is padded.
struct Queue {
  const Entry* entries;
  const int32_t* masks;
  int masked_end, lj_end, coulomb_end, end;
};

// Prunes a list into the queue. No atom of the list has moved further than `move_nearby` since the build.
HWY_INLINE Queue fill_queue(const PairContext& context, const Chunk& chunk, const ClusterList& list,
                            const Probes& probes, const EntryReader& reader, float move_nearby,
                            LoopScratch& scratch) {
  const float own_move = context.placed.cluster_move[list.place[0] / kClusterSize];
  const float moves = own_move + move_nearby + 2 * ListState::kRoundingMargin;
  const size_t room = list.start[kParts] - list.start[kMasked] + 2 * kWidestVector;
  room_in(scratch.candidates, room);
  const auto start = [&](Part part) { return &chunk.entries[list.start[part]]; };
  Entry* const first = room_in(scratch.queue, room);
  Entry* end = std::copy(start(kMasked), start(kNearPlain), first);
  Entry* lj_only_end = room_in(scratch.lj_only, room);
  if (context.model.coulomb_cutoff2 < context.model.cutoff2 && list.lj_atoms > 0)
    prune(context, chunk, list, kFarLj, probes, reader, moves, scratch, end, &lj_only_end);
  else
    prune(context, chunk, list, kFarLj, probes, reader, moves, scratch, end, nullptr);
  const auto lj_end = static_cast<int>(end - first);
  end = std::copy(start(kNearPlain), start(kFarLj), end);
  prune(context, chunk, list, kFarPlain, probes, reader, moves, scratch, end, nullptr);
  const IntVector padding = hn::Set(Ints(), context.placed.padding);
  hn::StoreU(padding, Ints(), end);
  const int coulomb_end = round_up(static_cast<int>(end - first), kLanes);
  end = std::copy(scratch.lj_only.data(), lj_only_end, first + coulomb_end);
  hn::StoreU(padding, Ints(), end);
  return {
      first,       chunk.masks.data() + list.first_mask, list.start[kNearLj] - list.start[kMasked], lj_end,
      coulomb_end, static_cast<int>(end - first)};
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
