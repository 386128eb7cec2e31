// The GPU's pair loop for one cluster, with the interactions of pair_model.h. Each step prunes the list by
// present distance into three queues: entries near only the first half of the cluster, near both halves, and
// near only the second. Whenever a queue holds 32 entries, each lane takes one and pairs it with the atoms of
// those halves in turn, with no shuffles. So the skin costs only the pruning.
#pragma once

#include "kernels/cuda/pair_list.h"

namespace mdgpu::cuda {

struct LoopMemory {
  PairAtom shift[kImages];  // the shift to each periodic image, less the cluster's centre
  PruneTest::Memory probes;
  float4 atom[kClusterSize];  // offset from the centre, and charge × kPairForceScale
  alignas(16) int lj_row[kClusterSize];
  PairEnd end[kClusterSize];
  Vec3<uint32_t> undo[kClusterSize];  // forces in the registers that the slow path has applied instead
  Entry queue[3][2 * kWarp];          // index + 1 has a bit for each half that the entries are near
  PairSums sums[kWarp];               // one for each lane, kept here because registers are scarce
};

struct PairTerm {
  float force_over_r, vdw, coulomb;
};

// How far a list has been read.
struct Cursor {
  const Entry* next;  // this lane's next entry
  int left;           // the number of entries from the first lane's next to the end
  int stride;
  uint32_t waiting;  // a byte for each value of `halves`: the length of that queue
  Entry ahead;       // loaded one turn early, to hide the latency

  static constexpr uint32_t kAnyFull = 0x20202000;
  __device__ int waiting_for(int halves) const { return static_cast<int>(waiting >> 8 * halves & 0xff); }

  __device__ void look_ahead() {
    if (lane_index() < left) ahead = *next;
  }
};

struct Batch {
  Entry entry;  // this lane's
  int size, halves;
};

// One lane's share of the forces on the cluster. Each term includes kRounderBits, which `reduce` subtracts.
struct Accumulators {
  uint32_t force[3][kClusterSize];
  uint32_t visits[2];  // to each half
};

// kGeneral adds the long polynomial and the other forms of Lennard-Jones.
template <bool kGeneral, Detail kDetail, Tuning::Rounding kRounding>
class ClusterLoop {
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
    is_compact_ = has_exact_offsets(radius, cutoff);
    for (int image = lane; image < kImages; image += kWarp)
      memory.shift[image] = {
          atoms.step_state->cell.translation(atoms.step_state->list.image[image]).as<int32_t>() - centre, 0};
    if (lane < kClusterSize) {
      const bool real = lane < own.count;
      prune_test_.store(memory.probes, lane, pair_atom.point - centre);
      memory.atom[lane] = {offset.x, offset.y, offset.z, real ? pair_atom.charge * kPairForceScale : 0};
      memory.lj_row[lane] =
          (real ? atoms.parameters[own.slot].lj_type : list.model.lj_types - 1) * list.model.lj_types;
      memory.end[lane] = {own.slot, pair_atom.point - centre};
      memory.undo[lane] = {};
    }
    __syncwarp();
  }

  // False if a float cannot hold the cluster's offsets exactly; every entry must then go to add_slowly.
  __device__ bool is_compact() const { return is_compact_; }

  __device__ __forceinline__ void add_list(const Entry* entries, int length, Share share) {
    const int first = share.index * kWarp;
    Cursor cursor{entries + first + lane_index(), length - first, share.of * kWarp, 0, {}};
    cursor.look_ahead();
    // A force too large for kRounder ends the inner loop, so that the slow path finds the registers free.
    for (Batch batch{{}, 1, 0}; batch.size > 0;) {
      Accumulators sums{};
      bool usual = true;
      while (__all_sync(kAllLanes, usual) && (batch = next_batch(cursor)).size > 0)
        usual = add_batch(batch, sums);
      const Vec3<uint32_t> force = reduce(sums);
      if (!usual) add_slowly(batch.entry, batch.halves);
      __syncwarp();
      flush(force);
    }
  }

  // The slow path, which takes any entry one pair at a time and adds the forces straight to memory. `undo`
  // has a bit for each half that add_batch has already computed: the registers then hold kRounder's version
  // of those forces, which must be cancelled, and the sums already hold the energies.
  __device__ __forceinline__ void add_slowly(const Entry& entry, int undo) {
    const PairAtom pair_atom = pair_atom_of(entry);
    const float2* lj_column = lj_column_of(entry);
    MDGPU_NO_UNROLL
    for (int i = 0; i < count_; ++i) {
      const Vec3f d = from_lattice(memory_.end[i].offset - pair_atom.point);
      const PairTerm term = interact(i, memory_.atom[i].w, entry, pair_atom.charge, lj_column, d);
      if (undo >> i / kHalfSize & 1) {
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis)
          atomicAdd(&memory_.undo[i][axis], round_force(term.force_over_r, d[axis]) - kRounderBits);
      } else {
        add_energy(term, entry);
      }
      if (term.force_over_r != 0)
        add_any_pair_force(list_.model, list_.atoms, memory_.end[i], {entry.slot(), pair_atom.point},
                           term.force_over_r, entry.is_own(),
                           kDetail == Detail::energy && list_.atoms.step_state->minimising, sums_);
    }
  }

  __device__ __forceinline__ void finish() const {
    if constexpr (kDetail >= Detail::virial)
      add_block_sums<kWarp>(sums_, &list_.atoms.step_state->totals.pairs);
    if constexpr (kDetail == Detail::energy)
      if (list_.census) add_block_sums<kWarp>(census_, list_.census);
  }

 private:
  __device__ static uint32_t round_force(float force_over_r, float d) {
    if constexpr (kRounding == Tuning::kByConversion)
      return static_cast<uint32_t>(__double2ll_rn(double{force_over_r} * d)) + kRounderBits;
    return __float_as_uint(mul_add(force_over_r, d, kRounder));
  }

  // The entry's atom, with its position relative to the cluster's centre.
  __device__ __forceinline__ PairAtom pair_atom_of(const Entry& entry) const {
    const PairAtom pair_atom = list_.atoms.pair_atom[entry.slot()], shift = memory_.shift[entry.image()];
    return {pair_atom.point + shift.point, pair_atom.charge};
  }

  __device__ __forceinline__ const float2* lj_column_of(const Entry& entry) const {
    const auto* column = reinterpret_cast<const float2*>(list_.model.lj + entry.lj_type());
#ifdef __CUDA_ARCH__
    asm("" : "+l"(column));  // or nvcc recomputes this address for each pair, in three more instructions
#endif
    return column;
  }

  __device__ __forceinline__ void prune(Cursor& cursor) {
    const Entry entry = cursor.ahead;
    const bool real = lane_index() < cursor.left;
    cursor.next += cursor.stride;
    cursor.left -= cursor.stride;
    cursor.look_ahead();
    const PruneTest::Nearness near = prune_test_(memory_.probes, pair_atom_of(entry).point);
    const bool first = real & near.first, second = real & near.second & (count_ > kHalfSize);
    const unsigned a = __ballot_sync(kAllLanes, first), b = __ballot_sync(kAllLanes, second);
    const int halves = first + 2 * second;
    const int place = cursor.waiting_for(halves) + lanes_below((first ? a : ~a) & (second ? b : ~b));
    if (halves != 0) memory_.queue[halves - 1][place] = entry;
    cursor.waiting += MDGPU_REDUCE_OR_SHUFFLE(
        warp_sum(1U << 8 * halves & ~1U),
        static_cast<unsigned>(__popc(a & ~b) << 8 | __popc(~a & b) << 16 | __popc(a & b) << 24));
    if constexpr (kDetail == Detail::energy) ++census_.pruned;
  }

  __device__ __forceinline__ PairTerm interact(int i, float own_charge, const Entry& entry, float charge,
                                               const float2* lj_column, const Vec3f& d) const {
    const PairModel& model = list_.model;
    const float2 lj = __ldg(lj_column + memory_.lj_row[i]);
    const float r2 = distance2(d), inverse_r = rsqrtf(entry.excluded_by(i) ? INFINITY : r2),
                charges = own_charge * charge;
    const auto r4_attraction = [&] {
      return __ldg(lj_column + memory_.lj_row[i] + square(model.lj_types)).y;
    };
    const LjTerm<float> vdw =
        kGeneral ? any_lj(model, lj.x, lj.y, inverse_r, r4_attraction)
                 : LjTerm<float>{lj_force(lj.x, lj.y, inverse_r), lj_energy(lj.x, lj.y, inverse_r)};
    const float force =
        mul_add(charges, coulomb_force<(kGeneral ? kMostTerms : kUsualTerms)>(model, r2, inverse_r),
                vdw.force_over_r);
    const bool inside = r2 < model.cutoff2;
    if constexpr (kDetail < Detail::energy) return {inside ? force : 0, 0, 0};
    const PairTerm term{force, vdw.energy, charges * coulomb_energy(model, r2, inverse_r)};
    return inside ? term : PairTerm{};
  }

  __device__ __forceinline__ void add_energy(const PairTerm& term, const Entry& entry) {
    if constexpr (kDetail == Detail::energy) {
      const auto twice = [&](float energy) {
        const Energy once{__float2ll_rn((fabsf(energy) < kLargestPairEnergy ? energy : kLargestPairEnergy) *
                                        kPairEnergyScale)};
        return entry.is_own() ? once : once + once;
      };
      sums_.twice_vdw = sums_.twice_vdw + twice(term.vdw);
      sums_.twice_coulomb = sums_.twice_coulomb + twice(term.coulomb);
    }
  }

  __device__ __forceinline__ void count_slot(int i, const Entry& entry, float r2) {
    if constexpr (kDetail == Detail::energy) {
      ++census_.slots;
      if (i < count_ && r2 > 0 && r2 < list_.model.cutoff2) census_.twice_useful += entry.is_own() ? 1 : 2;
    }
  }

  // Takes 32 entries from a full queue or, at the end of the list, from what is left in all three queues.
  __device__ __forceinline__ Batch next_batch(Cursor& cursor) {
    __syncwarp();
    while (cursor.left > 0 && !(cursor.waiting & Cursor::kAnyFull)) prune(cursor);
    __syncwarp();
    const int lane = lane_index();
    if (const uint32_t full = cursor.waiting & Cursor::kAnyFull) {
      const int halves = (31 - __clz(static_cast<int>(full))) / 8;
      cursor.waiting -= kWarp << 8 * halves;
      return {memory_.queue[halves - 1][cursor.waiting_for(halves) + lane], kWarp, halves};
    }
    Batch batch{};
    MDGPU_NO_UNROLL
    for (int turn = 1; turn <= 3; ++turn) {
      const int halves = turn ^ turn >> 1;  // the first, both, the second
      const int share = min(cursor.waiting_for(halves), kWarp - batch.size);
      cursor.waiting -= share << 8 * halves;
      if (const int k = lane - batch.size; k >= 0 && k < share)
        batch.entry = memory_.queue[halves - 1][cursor.waiting_for(halves) + k];
      batch.size += share;
      batch.halves |= share > 0 ? halves : 0;
    }
    return batch;
  }

  // Returns false if one of this lane's forces was too large; the entry's atom has then received no force.
  __device__ __forceinline__ bool add_batch(const Batch& batch, Accumulators& sums) {
    const Entry& entry = batch.entry;
    const bool real = lane_index() < batch.size;
    constexpr float kFarAway = 1000;
    const PairAtom pair_atom = pair_atom_of(entry);
    const float2* lj_column = lj_column_of(entry);
    Vec3f x = from_lattice(pair_atom.point);
    if (!real) x.x = kFarAway;
    Vec3<uint32_t> push{};
    bool usual = true;
    MDGPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (!(batch.halves >> half & 1)) continue;
      ++sums.visits[half];
      push -= Vec3<uint32_t>{1, 1, 1} * (kHalfSize * kRounderBits);
      MDGPU_UNROLL
      for (int i = half * kHalfSize; i < (half + 1) * kHalfSize; ++i) {
        const float4 atom = memory_.atom[i];
        const Vec3f d = Vec3f{atom.x, atom.y, atom.z} - x;
        const PairTerm term = interact(i, atom.w, entry, pair_atom.charge, lj_column, d);
        usual &= fabsf(term.force_over_r) <= list_.model.rounding_limit;
        add_energy(term, entry);
        count_slot(i, entry, distance2(d));
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
          const uint32_t bits = round_force(term.force_over_r, d[axis]);
          sums.force[axis][i] += bits;
          push[axis] += bits;
        }
      }
    }
    if (usual && real && !entry.is_own()) {
      const Vec3l reaction = (Vec3<uint32_t>{} - push).as<int32_t>().as<int64_t>();
      list_.atoms.add_force(entry.slot(), from_pair_units(reaction));
      if constexpr (kDetail >= Detail::virial) add_pair_virial(sums_, pair_atom.point, reaction);
    }
    return usual;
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
    const Vec3l total = (force - memory_.undo[lane]).as<int32_t>().as<int64_t>();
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
  bool is_compact_;
};

}  // namespace mdgpu::cuda
