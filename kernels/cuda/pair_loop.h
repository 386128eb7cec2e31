// The GPU's pair loop for one cluster, with the interactions of pair_model.h. Each step prunes the list by
// present distance into three queues: entries near only the first half of the cluster, near both halves, and
// near only the second. Whenever a queue holds 32 entries, each lane takes one and pairs it with the atoms of
// those halves in turn, with no shuffles. So the skin costs only the pruning. A batch of plain entries skips
// Lennard-Jones.
#pragma once

#include <bit>

#include "kernels/cuda/pair_list.h"

namespace mdgpu::cuda {

// These three hide where a value comes from, so that nvcc keeps it in a register instead of computing or
// loading it again at each use. The whole warp must call the first and the last.
template <class T>
__device__ __forceinline__ T opaque(T value) {
  return __shfl_sync(kAllLanes, value, 0);
}

template <class T>
__device__ __forceinline__ const T* opaque_global(const T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

template <class T>
__device__ __forceinline__ T& opaque_shared(T& object) {
#ifdef __CUDA_ARCH__
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(&object));
  return *static_cast<T*>(__cvta_shared_to_generic(opaque(address)));
#else
  return object;
#endif
}

// Lists and batches are padded with the atom in slot 0, in an image that puts it far from the cluster.
inline constexpr int kNowhere = kImages;
inline constexpr int kFarAway = 128 * static_cast<int>(kLatticeScale);

// The 32-bit sums of forces here count steps of kGpuForceStep.
inline constexpr float kForceRounder = kRounder * kGpuForceStep;
inline constexpr auto kRounderBits = std::bit_cast<uint32_t>(kForceRounder);

struct LoopMemory {
  PairAtom shift[kImages + 1];  // the shift to each periodic image, less the cluster's centre
  PruneTest::Memory probes;
  float4 atom[kClusterSize];  // offset from the centre, and charge × kPairForceScale
  alignas(16) int lj_row[kClusterSize];
  PairEnd end[kClusterSize];
  Vec3<uint32_t> undo[kClusterSize];  // forces in the registers that the slow path has applied instead
  Entry queue[3 * 2 * kWarp];         // in the order of Cursor::ends
  float limit[2];                     // of the pruning: for any entry, and for a plain one
  PairSums sums[kWarp];               // one for each lane, kept here because registers are scarce
};

struct PairTerm {
  float force_over_r, vdw, coulomb;
};

// The energies of one entry with some of the cluster's atoms.
struct EntryEnergies {
  Energy vdw, coulomb;

  __device__ static Energy rounded(float energy) {
    return {
        __float2ll_rn((fabsf(energy) < kLargestPairEnergy ? energy : kLargestPairEnergy) * kPairEnergyScale)};
  }
  __device__ EntryEnergies plus(const PairTerm& term) const {
    return {vdw + rounded(term.vdw), coulomb + rounded(term.coulomb)};
  }
};

// How far a list has been read. All but `ahead` is the same in every lane, so that the compiler knows that
// the warp stays together.
struct Cursor {
  const Entry* room;  // the cluster's
  int next, last;     // the next 32 entries, and the end of the list; plain entries count as negative
  int stride;
  uint32_t ends;  // where each queue ends in LoopMemory::queue, in a byte
  Entry ahead;    // loaded one turn early, to hide the latency

  // Each queue has room for 64 entries. The top byte counts the entries that are near neither half, and may
  // overflow.
  static constexpr uint32_t kEmpty = 0x804000, kAnyFull = 0x202020;
  __device__ static int bit_for(int halves) { return 24 - 8 * halves; }
  __device__ int end_at(int bit) const { return static_cast<int>(ends >> bit & 0xff); }

  // As an unsigned number a negative index is huge, so the smaller of the two is the place in the room.
  __device__ void look_ahead(int capacity) {
    ahead.where = Entry::of(0, kNowhere, 0, 0).where;
    if (const int k = next + lane_index(); k < last) ahead = room[__viaddmin_u32(k, capacity, k)];
  }
};

struct Batch {
  Entry entry;       // this lane's
  int size, halves;  // `halves` has a bit for each half of the cluster that the entries are paired with
};

// One lane's share of the forces on the cluster. Each term includes kRounderBits, which `reduce` subtracts.
struct Accumulators {
  uint32_t force[3][kClusterSize];
  uint32_t visits[2];  // to each half
};

template <PairForm kForm, Detail kDetail, Tuning::Rounding kRounding>
class ClusterLoop {
  static constexpr bool kTakesCensus = kForm == PairForm::general && kDetail == Detail::energy;

 public:
  __device__ __forceinline__ ClusterLoop(const PairList& list, const ClusterAtoms& own, LoopMemory& memory)
      : list_(list), memory_(memory), count_(own.count), sums_(memory.sums[lane_index()]) {
    const Atoms& atoms = list.atoms;
    const int lane = lane_index();
    sums_ = {};
    const PairAtom pair_atom = atoms.pair_atom[own.slot];
    const Vec3i centre = warp_bounds(pair_atom.point).centre();
    const Vec3f offset = from_lattice(pair_atom.point - centre);
    const float radius = warp_radius(offset), cutoff = sqrtf(list.model.cutoff2);
    prune_test_ = PruneTest(radius, cutoff);
    limit_ = prune_test_.limit(radius, cutoff);
    if (kForm != PairForm::usual && lane < 2)
      memory.limit[lane] = prune_test_.limit(radius, cutoff - lane * list.model.plain_shortening());
    is_compact_ = has_exact_offsets(radius, cutoff);
    for (int image = lane; image < kImages; image += kWarp)
      memory.shift[image] = {
          atoms.step_state->cell.translation(atoms.step_state->list.image[image]).as<int32_t>() - centre, 0};
    if (lane == 0) memory.shift[kNowhere] = {Vec3i{kFarAway, 0, 0} - atoms.pair_atom[0].point, 0};
    if (lane < kClusterSize) {
      const bool real = lane < own.count;
      prune_test_.store(memory.probes, lane, pair_atom.point - centre, real);
      memory.atom[lane] = {offset.x, offset.y, offset.z, real ? pair_atom.charge * kPairForceScale : 0};
      memory.lj_row[lane] =
          (real ? atoms.parameters[own.slot].lj_type : list.model.plain_type()) * list.model.lj_types;
      memory.end[lane] = {own.slot, pair_atom.point - centre};
      memory.undo[lane] = {};
    }
    __syncwarp();
  }

  // False if a float cannot hold the cluster's offsets exactly; every entry must then go to add_slowly.
  __device__ bool is_compact() const { return is_compact_; }

  __device__ __forceinline__ void add_list(const Entry* entries, ListLength length, Share share) {
    Cursor cursor{opaque_global(entries), share.index * kWarp - length.plain,
                  length.others,          share.of * kWarp,
                  Cursor::kEmpty,         {}};
    cursor.look_ahead(list_.capacity);
    // A force too large to round ends the inner loop, so that the slow path finds the registers free.
    for (Batch batch{{}, 1, 0}; batch.size > 0;) {
      Accumulators sums{};
      bool usual = true;
      while (__all_sync(kAllLanes, usual) && (batch = next_batch(cursor)).size > 0)
        usual = add_batch(batch, sums);
      const Vec3<uint32_t> force = reduce(sums);
      if (batch.size > 0) add_slowly(!usual, batch.entry, batch.halves);
      __syncwarp();
      flush(force);
    }
  }

  // The slow path, which takes any entry one pair at a time and adds the forces straight to memory. `undo`
  // has a bit for each half that add_batch has already computed: the registers then hold round_force's
  // version of those forces, which must be cancelled, and the sums already hold the energies. add_list calls
  // this with the whole warp, or ptxas would test for divergence throughout its fast loop.
  __device__ __forceinline__ void add_slowly(bool takes_part, const Entry& entry, int undo) {
    const PairAtom pair_atom = pair_atom_of(entry);
    const float2* lj_column = lj_column_of(entry);
    MDGPU_NO_UNROLL
    for (int i = 0; i < count_; ++i) {
      const Vec3f d = from_lattice(memory_.end[i].offset - pair_atom.point);
      const PairTerm term = interact<true>(i, memory_.atom[i].w, entry, pair_atom.charge, lj_column, d);
      if (!takes_part) continue;
      if (undo >> i / kHalfSize & 1) {
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis)
          atomicAdd(&memory_.undo[i][axis], round_force(term.force_over_r, d[axis]) - kRounderBits);
      } else {
        add_energies(EntryEnergies{}.plus(term), entry);
      }
      if (term.force_over_r != 0)
        add_any_pair_force<kGpuForceStep>(
            list_.model, list_.atoms, memory_.end[i], {entry.slot(), pair_atom.point}, term.force_over_r,
            entry.is_own(), kDetail == Detail::energy && list_.atoms.step_state->minimising, sums_);
    }
  }

  __device__ __forceinline__ void finish() const {
    if constexpr (kDetail >= Detail::virial)
      add_block_sums<kWarp>(sums_, &list_.atoms.step_state->totals.pairs);
    if constexpr (kTakesCensus)
      if (list_.census) add_block_sums<kWarp>(census_, list_.census);
  }

 private:
  __device__ static uint32_t round_force(float force_over_r, float d) {
    if constexpr (kRounding == Tuning::kByConversion)
      return static_cast<uint32_t>(__double2ll_rn(double{force_over_r / kGpuForceStep} * d)) + kRounderBits;
    return __float_as_uint(mul_add(force_over_r, d, kForceRounder));
  }

  __device__ __forceinline__ static Vec3l in_pair_units(const Vec3<uint32_t>& steps) {
    return steps.as<int32_t>().as<int64_t>() * int64_t{kGpuForceStep};
  }

  // The entry's atom, with its position relative to the cluster's centre.
  __device__ __forceinline__ PairAtom pair_atom_of(const Entry& entry) const {
    const PairAtom pair_atom = list_.atoms.pair_atom[entry.slot()], shift = memory_.shift[entry.image()];
    return {pair_atom.point + shift.point, pair_atom.charge};
  }

  __device__ __forceinline__ const float2* lj_column_of(const Entry& entry) const {
    return opaque_global(reinterpret_cast<const float2*>(list_.model.lj + entry.lj_type()));
  }

  // Tests the next 32 entries, and puts each in the queue for the halves of the cluster that it is near.
  __device__ __forceinline__ void prune(Cursor& cursor) {
    const Entry entry = cursor.ahead;
    cursor.next += cursor.stride;
    cursor.look_ahead(list_.capacity);
    const float limit = kForm == PairForm::usual ? limit_ : memory_.limit[entry.is_plain(list_.model)];
    const auto [first, second] = prune_test_(memory_.probes, pair_atom_of(entry).point, limit);
    const unsigned a = __ballot_sync(kAllLanes, first), b = __ballot_sync(kAllLanes, second);
    const int bit = second ? (first ? 0 : 8) : first ? 16 : 24;  // Cursor::bit_for, in fewer instructions
    const int place = cursor.end_at(bit) + lanes_below((first ? a : ~a) & (second ? b : ~b));
    if (bit < 24) memory_.queue[place] = entry;
    cursor.ends += MDGPU_REDUCE_OR_SHUFFLE(
        warp_sum(1U << bit),
        static_cast<unsigned>(__popc(a & ~b) << 16 | __popc(~a & b) << 8 | __popc(a & b)));
    if constexpr (kTakesCensus) ++census_.pruned;
  }

  // The general form has no variant for plain batches, but still counts them for the profile.
  __device__ __forceinline__ bool is_plain(const Batch& batch) {
    constexpr bool kHasVariant = kForm != PairForm::general;
    if (!kHasVariant && !kTakesCensus) return false;
    const bool all_plain = __all_sync(kAllLanes, batch.entry.is_plain(list_.model));
    if constexpr (kTakesCensus) census_.plain_slots += all_plain * kHalfSize * __popc(batch.halves);
    return kHasVariant && all_plain;
  }

  template <bool kHasLj>
  __device__ __forceinline__ PairTerm interact(int i, float own_charge, const Entry& entry, float charge,
                                               const float2* lj_column, const Vec3f& d) const {
    const PairModel& model = list_.model;
    const float r2 = distance2(d), charges = own_charge * charge;
    if constexpr (!kHasLj) {
      const float inverse_r = rsqrtf(r2), force = charges * coulomb_force<kForm, false>(model, r2, inverse_r);
      const float energy = charges * coulomb_energy<kForm>(model, r2, inverse_r);
      const bool inside = r2 < model.coulomb_cutoff2;
      return {inside ? force : 0, 0, inside ? energy : 0};
    } else {
      return interact_fully(i, charges, entry, lj_column, r2);
    }
  }

  __device__ __forceinline__ PairTerm interact_fully(int i, float charges, const Entry& entry,
                                                     const float2* lj_column, float r2) const {
    const PairModel& model = list_.model;
    const float2 lj = __ldg(lj_column + memory_.lj_row[i]);
    const float inverse_r = rsqrtf(entry.excluded_by(i) ? INFINITY : r2);
    const auto r4_attraction = [&] {
      return __ldg(lj_column + memory_.lj_row[i] + square(model.lj_types)).y;
    };
    const LjTerm<float> vdw = kForm == PairForm::general ? any_lj(model, lj.x, lj.y, inverse_r, r4_attraction)
                                                         : LjTerm<float>{lj_force(lj.x, lj.y, inverse_r),
                                                                         lj_energy(lj.x, lj.y, inverse_r)};
    const float force = mul_add(charges, coulomb_force<kForm, true>(model, r2, inverse_r), vdw.force_over_r);
    const bool inside = r2 < model.cutoff2;
    const float coulomb = charges * coulomb_energy<kForm>(model, r2, inverse_r);
    return {inside ? force : 0, inside ? vdw.energy : 0, inside ? coulomb : 0};
  }

  __device__ __forceinline__ void add_energies(const EntryEnergies& energies, const Entry& entry) {
    if constexpr (kDetail == Detail::energy) {
      const auto twice = [&](Energy once) { return entry.is_own() ? once : once + once; };
      sums_.twice_vdw = sums_.twice_vdw + twice(energies.vdw);
      sums_.twice_coulomb = sums_.twice_coulomb + twice(energies.coulomb);
    }
  }

  __device__ __forceinline__ void count_slot(int i, const Entry& entry, float r2) {
    if constexpr (kTakesCensus) {
      ++census_.slots;
      if (i < count_ && r2 > 0 && r2 < list_.model.cutoff2) census_.twice_useful += entry.is_own() ? 1 : 2;
    }
  }

  // Takes 32 entries from a full queue or, at the end of the list, from what is left in all three queues.
  __device__ __forceinline__ Batch next_batch(Cursor& cursor) {
    __syncwarp();
    while (cursor.next < cursor.last && !(cursor.ends & Cursor::kAnyFull)) prune(cursor);
    __syncwarp();
    const int lane = lane_index();
    if (const uint32_t full = cursor.ends & Cursor::kAnyFull) {
      const int bit = (31 - __clz(static_cast<int>(full))) & 24;  // where the full queue's byte starts
      cursor.ends -= kWarp << bit;
      return {memory_.queue[cursor.end_at(bit) + lane], kWarp, 3 - (bit >> 3)};
    }
    Batch batch{Entry::of(0, kNowhere, list_.model.plain_type(), 0), 0, 0};
    MDGPU_NO_UNROLL
    for (int turn = 1; turn <= 3; ++turn) {
      const int halves = turn ^ turn >> 1;  // the first, both, the second
      const int bit = Cursor::bit_for(halves),
                share = min(cursor.end_at(bit) % (2 * kWarp), kWarp - batch.size);
      cursor.ends -= share << bit;
      if (const int k = lane - batch.size; k >= 0 && k < share)
        batch.entry = memory_.queue[cursor.end_at(bit) + k];
      batch.size += share;
      batch.halves |= share > 0 ? halves : 0;
    }
    return batch;
  }

  // Returns false if one of this lane's forces may be too large; the entry's atom has then received no force.
  __device__ __forceinline__ bool add_batch(const Batch& batch, Accumulators& sums) {
    const Entry& entry = batch.entry;
    const bool real = lane_index() < batch.size;
    const PairAtom pair_atom = pair_atom_of(entry);
    const Vec3f x = pair_atom.point.as<float>();
    // The force on the entry. Each term that is taken from it includes kRounderBits.
    Vec3<uint32_t> pull = Vec3<uint32_t>{1, 1, 1} * (__popc(batch.halves) * kHalfSize * kRounderBits);
    const float squares = is_plain(batch) ? add_halves<false>(batch, x, pair_atom.charge, sums, pull)
                                          : add_halves<true>(batch, x, pair_atom.charge, sums, pull);
    const bool usual = squares <= most_squares_;
    if (usual && real && !entry.is_own()) {
      const Vec3l reaction = in_pair_units(pull);
      list_.atoms.add_force(entry.slot(), from_pair_units(reaction));
      if constexpr (kDetail >= Detail::virial) add_pair_virial(sums_, pair_atom.point, reaction);
    }
    return usual;
  }

  // Returns the sum of the squares of force over distance, which bounds each of them and keeps a NaN.
  template <bool kHasLj>
  __device__ __forceinline__ float add_halves(const Batch& batch, const Vec3f& x, float charge,
                                              Accumulators& sums, Vec3<uint32_t>& pull) {
    const Entry& entry = batch.entry;
    const float2* lj_column = kHasLj ? lj_column_of(entry) : nullptr;
    float squares = 0;
    EntryEnergies energies{};
    MDGPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (!(batch.halves >> half & 1)) continue;
      ++sums.visits[half];
      MDGPU_UNROLL
      for (int i = half * kHalfSize; i < (half + 1) * kHalfSize; ++i) {
        const float4 atom = memory_.atom[i];
        const Vec3f d = plus_times(Vec3f{atom.x, atom.y, atom.z}, x, -kLatticeStep);
        const PairTerm term = interact<kHasLj>(i, atom.w, entry, charge, lj_column, d);
        squares = mul_add(term.force_over_r, term.force_over_r, squares);
        if constexpr (kDetail == Detail::energy) energies = energies.plus(term);
        count_slot(i, entry, distance2(d));
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
          const uint32_t bits = round_force(term.force_over_r, d[axis]);
          sums.force[axis][i] += bits;
          pull[axis] -= bits;
        }
      }
    }
    add_energies(energies, entry);
    return squares;
  }

  // Sums the forces over the warp, and gives each of the first 16 lanes the force on its cluster atom.
  __device__ __forceinline__ static Vec3<uint32_t> reduce(Accumulators& sums) {
    const int lane = lane_index();
    Vec3<uint32_t> own{};
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) own[axis] = transposed_warp_sums(sums.force[axis]);
    return own - Vec3<uint32_t>{1, 1, 1} *
                     ((lane < kHalfSize ? sums.visits[0] : sums.visits[1]) * kWarp * kRounderBits);
  }

  __device__ __forceinline__ void flush(const Vec3<uint32_t>& force) {
    const int lane = lane_index();
    if (lane >= count_) return;
    const Vec3l total = in_pair_units(force - memory_.undo[lane]);
    memory_.undo[lane] = {};
    list_.atoms.add_force(memory_.end[lane].slot, from_pair_units(total));
    if constexpr (kDetail >= Detail::virial) add_pair_virial(sums_, memory_.end[lane].offset, total);
  }

  const PairList& list_;
  LoopMemory& memory_;
  int count_;
  PairSums& sums_;
  PairCounts census_{};
  PruneTest prune_test_;
  float limit_;
  float most_squares_ = opaque(square(list_.model.rounding_limit));
  bool is_compact_;
};

}  // namespace mdgpu::cuda
