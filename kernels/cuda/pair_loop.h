// The GPU's pair loop, for one cluster. Each step sifts the list by present distance into three queues: near
// the first half only, near both, near the second only. Whenever one holds a warp's worth, each lane takes an
// entry and meets the cluster's atoms in turn, with no shuffles. So the skin costs only the sifting.
#pragma once

#include "kernels/cuda/pair_list.h"

namespace mdgpu::cuda {

struct LoopMemory {
  Site shift[kImages];  // less the cluster's centre
  Probe probe[kClusterSize];
  float4 atom[kClusterSize];  // offset from the centre, and charge × kPairForceScale
  alignas(16) int lj_row[kClusterSize];
  PairEnd end[kClusterSize];
  uint32_t undo[kClusterSize][3];  // what the registers hold of forces that went the slow way
  Entry queue[3][2 * kWarp];
  PairSums sums[kWarp];  // here, since registers are short
};

struct PairTerm {
  float force_over_r, vdw, coulomb;
};

template <int Terms, Detail kDetail>
class ClusterLoop {
 public:
  __device__ __forceinline__ ClusterLoop(const PairList& list, const ClusterAtoms& own, LoopMemory& memory)
      : list_(list), memory_(memory), count_(own.count), sums_(memory.sums[lane_index()]) {
    const Atoms& atoms = list.atoms;
    const int lane = lane_index();
    sums_ = {};
    const Site site = atoms.site[own.slot];
    const Vec3i centre = warp_bounds(site.point).centre();
    const Vec3f offset = from_lattice(site.point - centre);
    const float radius = warp_radius(offset), cutoff = sqrtf(list.model.cutoff2);
    limit_ = Probe::limit(cutoff, radius);
    is_compact_ = has_exact_offsets(radius, cutoff);
    for (int image = lane; image < kImages; image += kWarp)
      memory.shift[image] = {
          atoms.control->cell.translation(atoms.control->list.image[image]).as<int32_t>() - centre, 0};
    if (lane < kClusterSize) {
      const bool real = lane < own.count;
      memory.probe[lane] = Probe::at(offset);
      memory.atom[lane] = {offset.x, offset.y, offset.z, real ? site.charge * kPairForceScale : 0};
      memory.lj_row[lane] =
          (real ? atoms.label[own.slot].lj_type : list.model.lj_types - 1) * list.model.lj_types;
      memory.end[lane] = {own.slot, site.point - centre};
      for (uint32_t& sum : memory.undo[lane]) sum = 0;
    }
    __syncwarp();
  }

  // False if float cannot hold the cluster's offsets; then every entry must go to add_slowly.
  __device__ bool is_compact() const { return is_compact_; }

  __device__ __forceinline__ void add_list(const Entry* entries, int length) {
    const int lane = lane_index();
    uint32_t force[kClusterSize][3] = {};  // each term brings kRounderBits with it
    uint32_t visits[2] = {};
    Vec3i waiting{};
    Entry ahead = entries[lane < length ? lane : 0];
    for (int next = 0;;) {
      for (; next < length && largest(waiting) < kWarp; next += kWarp) {
        const Entry entry = ahead;
        if (next + kWarp + lane < length) ahead = entries[next + kWarp + lane];
        sift(next + lane < length, entry, waiting);
      }
      if (largest(waiting) == 0) break;
      __syncwarp();

      // A full queue if there is one, and otherwise what is left, in order.
      const int full = waiting.x >= kWarp ? 0 : waiting.y >= kWarp ? 1 : waiting.z >= kWarp ? 2 : -1;
      int taken = 0, halves = 0;
      Entry entry{};
      MDGPU_UNROLL
      for (int queue = 0; queue < 3; ++queue) {
        const int share = full < 0 || full == queue ? min(waiting[queue], kWarp - taken) : 0;
        waiting[queue] -= share;
        if (lane >= taken && lane < taken + share)
          entry = memory_.queue[queue][waiting[queue] + lane - taken];
        taken += share;
        halves |= share > 0 ? kHalvesOfQueue >> 2 * queue & 3 : 0;
      }
      __syncwarp();
      add_batch(lane < taken, entry, halves, force, visits);
    }
    flush(force, visits);
  }

  // Any entry, a pair at a time, straight to memory. For the halves in `undo`, the registers already hold
  // what kRounder made of the forces, and the sums hold the energies.
  __device__ __forceinline__ void add_slowly(const Entry& entry, int undo) {
    const Site site = site_of(entry);
    MDGPU_NO_UNROLL
    for (int i = 0; i < count_; ++i) {
      const Vec3f d = from_lattice(memory_.end[i].offset - site.point);
      const PairTerm term = interact(i, memory_.atom[i].w, entry, site.charge, d);
      if (undo >> i / kHalfSize & 1) {
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis)
          atomicAdd(&memory_.undo[i][axis], rounded(term.force_over_r, d[axis]) - kRounderBits);
      } else {
        add_energy(term, entry);
      }
      if (term.force_over_r != 0)
        add_any_pair_force(list_.atoms, memory_.end[i], {entry.slot(), site.point}, term.force_over_r,
                           entry.is_own(), sums_);
    }
  }

  __device__ __forceinline__ void finish() const {
    if constexpr (kDetail >= Detail::virial) add_block_sums<kWarp>(sums_, &list_.atoms.control->totals.pairs);
  }

 private:
  static constexpr int kHalvesOfQueue = 0b10'11'01;

  __device__ static uint32_t rounded(float force_over_r, float d) {
    return __float_as_uint(mul_add(force_over_r, d, kRounder));
  }

  // With the point relative to the cluster's centre.
  __device__ __forceinline__ Site site_of(const Entry& entry) const {
    const Site site = list_.atoms.site[entry.slot()], shift = memory_.shift[entry.image()];
    return {site.point + shift.point, site.charge};
  }

  __device__ __forceinline__ void sift(bool real, const Entry& entry, Vec3i& waiting) {
    const Vec3f x = from_lattice(site_of(entry).point);
    const bool first = real & (nearest2(memory_.probe, x) < limit_);
    const bool second = real & (count_ > kHalfSize) & (nearest2(memory_.probe + kHalfSize, x) < limit_);
    const unsigned a = __ballot_sync(kAllLanes, first), b = __ballot_sync(kAllLanes, second);
    const Vec3<unsigned> lanes{a & ~b, a & b, ~a & b};
    const int queue = second ? 2 - first : 0;
    const int place = !second ? waiting.x + lanes_below(lanes.x)
                      : first ? waiting.y + lanes_below(lanes.y)
                              : waiting.z + lanes_below(lanes.z);
    if (first || second) memory_.queue[queue][place] = entry;
    waiting += Vec3i{__popc(lanes.x), __popc(lanes.y), __popc(lanes.z)};
  }

  __device__ __forceinline__ PairTerm interact(int i, float own_charge, const Entry& entry, float charge,
                                               const Vec3f& d) const {
    const PairModel& model = list_.model;
    const float2 lj = __ldg(reinterpret_cast<const float2*>(model.lj + entry.lj_type()) + memory_.lj_row[i]);
    const float r2 = distance2(d), inverse_r = entry.excluded_by(i) ? 0 : rsqrtf(r2),
                charges = own_charge * charge;
    const float force =
        mul_add(charges, coulomb_force<Terms>(model, r2, inverse_r), lj_force(lj.x, lj.y, inverse_r));
    const bool inside = r2 < model.cutoff2;
    if constexpr (kDetail < Detail::energy) return {inside ? force : 0, 0, 0};
    const PairTerm term{force, lj_energy(lj.x, lj.y, inverse_r),
                        charges * coulomb_energy(model, r2, inverse_r)};
    return inside ? term : PairTerm{};
  }

  __device__ __forceinline__ void add_energy(const PairTerm& term, const Entry& entry) {
    if constexpr (kDetail == Detail::energy) {
      const auto twice = [&](float energy) {
        const Energy once{__float2ll_rn(energy * kPairEnergyScale)};
        return entry.is_own() ? once : once + once;
      };
      sums_.twice_vdw = sums_.twice_vdw + twice(term.vdw);
      sums_.twice_coulomb = sums_.twice_coulomb + twice(term.coulomb);
    }
  }

  __device__ __forceinline__ void add_batch(bool real, const Entry& entry, int halves,
                                            uint32_t (&force)[kClusterSize][3], uint32_t (&visits)[2]) {
    constexpr float kFarAway = 1000;
    const Site site = site_of(entry);
    Vec3f x = from_lattice(site.point);
    if (!real) x.x = kFarAway;
    Vec3<uint32_t> push{};
    bool usual = true;
    MDGPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      if (!(halves >> half & 1)) continue;
      ++visits[half];
      push -= Vec3<uint32_t>{1, 1, 1} * (kHalfSize * kRounderBits);
      MDGPU_UNROLL
      for (int i = half * kHalfSize; i < (half + 1) * kHalfSize; ++i) {
        const float4 atom = memory_.atom[i];
        const Vec3f d = Vec3f{atom.x, atom.y, atom.z} - x;
        const PairTerm term = interact(i, atom.w, entry, site.charge, d);
        usual &= fabsf(term.force_over_r) <= list_.model.usual_force;
        add_energy(term, entry);
        MDGPU_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
          const uint32_t bits = rounded(term.force_over_r, d[axis]);
          force[i][axis] += bits;
          push[axis] += bits;
        }
      }
    }
    if (!usual) {
      add_slowly(entry, halves);
    } else if (real && !entry.is_own()) {
      const Vec3l reaction = (Vec3<uint32_t>{} - push).as<int32_t>().as<int64_t>();
      list_.atoms.add_force(entry.slot(), from_pair_units(reaction));
      if constexpr (kDetail >= Detail::virial) add_pair_virial(sums_, site.point, reaction);
    }
  }

  __device__ __forceinline__ void flush(const uint32_t (&force)[kClusterSize][3],
                                        const uint32_t (&visits)[2]) {
    const int lane = lane_index();
    Vec3<uint32_t> own{};
    MDGPU_UNROLL
    for (int i = 0; i < kClusterSize; ++i) {
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        const uint32_t sum = __reduce_add_sync(kAllLanes, force[i][axis]);
        if (lane == i) own[axis] = sum;
      }
    }
    __syncwarp();
    if (lane >= count_) return;
    const uint32_t bias = (lane < kHalfSize ? visits[0] : visits[1]) * kWarp * kRounderBits;
    const uint32_t* undo = memory_.undo[lane];
    const Vec3l total =
        (own - Vec3<uint32_t>{bias + undo[0], bias + undo[1], bias + undo[2]}).as<int32_t>().as<int64_t>();
    list_.atoms.add_force(memory_.end[lane].slot, from_pair_units(total));
    if constexpr (kDetail >= Detail::virial) add_pair_virial(sums_, memory_.end[lane].offset, total);
  }

  const PairList& list_;
  LoopMemory& memory_;
  int count_;
  PairSums& sums_;
  float limit_;
  bool is_compact_;
};

}  // namespace mdgpu::cuda
