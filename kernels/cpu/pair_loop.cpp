// The CPU's pair loop: a batch of list entries across the SIMD lanes, against four cluster atoms at a time.
#include <algorithm>
#include <utility>

#include "kernels/cpu/pair_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_loop.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sift.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPackAtoms = 4;
using Quad = Pack<kPackAtoms>;
using Doubles = hn::Repartition<double, Floats>;
using Longs = hn::Repartition<int64_t, Floats>;

struct Batch {
  const Entry* entries;
  Fields site;  // lattice offsets from the cluster's centre, and the charge's bits
  FloatVector x[3], charge;
  FloatVector cutoff2;  // 0 in the lanes past the end of the list
  IntVector mask;
  IntVector force[3];  // on the cluster's atoms
};

HWY_INLINE Fields gather_sites(const Placed& placed, const LoopScratch& scratch, const Entry* entries,
                               const Vec3i& centre) {
  const Site* site = placed.site.data();
  Fields fields = gather_records([&](int lane) HWY_ATTR {
    return load_record(site + place_of(entries[lane])) + load_record(scratch.shift + image_of(entries[lane]));
  });
  MDGPU_UNROLL
  for (int axis = 0; axis < 3; ++axis) fields.v[axis] -= hn::Set(Ints(), centre[axis]);
  return fields;
}

// kGeneral adds energies, the long polynomial, and offsets too large for float. The forces' bits are the
// same.
template <bool kGeneral>
class ClusterLoop {
 public:
  ClusterLoop(const PairContext& context, const ClusterList& list, const Vec3f* own, LoopScratch& scratch)
      : context_(context), model_(context.model), list_(list), own_(own), scratch_(scratch) {
    for (int i = 0; i < kClusterSize; ++i) {
      charge_[i] = i < list.atoms ? context.placed.site[list.place[i]].charge * kPairForceScale : 0;
      for (IntVector& force : force_[i]) force = hn::Zero(Ints());
    }
    for (int i = 0; i < round_up(list.lj_atoms, kPackAtoms); ++i) {
      const int type = i < list.atoms ? context.placed.lj_type[list.place[i]] : model_.lj_types - 1;
      for (int other = 0; other < model_.lj_types; ++other)
        scratch.lj_rows[other * kClusterSize + i] = model_.lj[type * model_.lj_types + other];
    }
  }

  // The queue holds the masked entries, then those with Lennard-Jones, then the plain ones.
  HWY_NOINLINE HWY_FLATTEN void run(const int32_t* masks, int masked_end, int lj_end, int end, bool virial,
                                    bool energy) {
    virial_ = virial;
    energy_ = energy;
    int next = 0;
    for (; next < masked_end; next += kLanes) add_batch<true, true>(next, end, masks + next);
    for (; next < lj_end; next += kLanes) add_batch<false, true>(next, end, nullptr);
    for (; next < end; next += kLanes) add_batch<false, false>(next, end, nullptr);
    finish(next / kLanes);
  }

 private:
  template <bool kMasked, bool kLj>
  void add_batch(int first, int end, const int32_t* masks) {
    const Ints d;
    Batch batch;
    batch.entries = &scratch_.queue[first];
    batch.site = gather_sites(context_.placed, scratch_, batch.entries, list_.centre);
    batch.charge = hn::BitCast(Floats(), batch.site.v[3]);
    batch.cutoff2 =
        hn::IfThenElseZero(hn::Iota(Floats(), 0) < hn::Set(Floats(), static_cast<float>(end - first)),
                           hn::Set(Floats(), model_.cutoff2));
    batch.mask = kMasked ? hn::LoadU(d, masks) : hn::Zero(d);
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      batch.x[axis] = from_lattice_lanes(batch.site.v[axis]);
      batch.force[axis] = hn::Set(d, static_cast<int32_t>(-kClusterSize * kRounderBits));
    }
    MDGPU_UNROLL
    for (int i = 0; i < kClusterSize; i += kPackAtoms) {
      if (kLj && i < list_.lj_atoms)
        add_quad<kMasked, true>(i, batch);
      else
        add_quad<kMasked, false>(i, batch);
    }
    if constexpr (kMasked)
      for (IntVector& force : batch.force) force = hn::IfThenZeroElse(is_own(batch), force);
    PairForce* const force = scratch_.force;
    scatter_records({{batch.force[0], batch.force[1], batch.force[2], batch.force[2]}},
                    [&](int lane, hn::Vec<FourInts> push) HWY_ATTR {
                      int32_t* target = force[place_of(batch.entries[lane])].axis;
                      hn::Store(hn::Load(FourInts(), target) - push, FourInts(), target);
                    });
    if (virial_) add_virial(batch);
  }

  template <bool kMasked, bool kLj>
  void add_quad(int first, Batch& batch) {
    const Vec3<Quad> d{displacement(first, batch, 0), displacement(first, batch, 1),
                       displacement(first, batch, 2)};
    const Quad r2 = distance2(d);
    Quad inverse_r = inverse_sqrt(r2);
    if constexpr (kMasked)
      inverse_r = Quad::each([&](int k) HWY_ATTR {
        const auto excluded = hn::TestBit(batch.mask, hn::Set(Ints(), 1 << (first + k)));
        return hn::IfThenZeroElse(hn::RebindMask(Floats(), excluded), inverse_r.v[k]);
      });
    const auto inside = [&](const Quad& value) HWY_ATTR {
      return Quad::each([&](int k)
                            HWY_ATTR { return hn::IfThenElseZero(r2.v[k] < batch.cutoff2, value.v[k]); });
    };
    const Quad coulomb = coulomb_force < kGeneral ? kMostTerms : kUsualTerms > (model_, r2, inverse_r);
    const Quad charges = Quad::each([&](int k) HWY_ATTR { return hn::Set(Floats(), charge_[first + k]); }) *
                         Quad(batch.charge);
    Quad f;
    if constexpr (kLj) {
      Quad repulsion, attraction;
      gather_lj(first, batch, repulsion, attraction);
      f = inside(mul_add(charges, coulomb, lj_force(repulsion, attraction, inverse_r)));
      if (kGeneral && energy_) add_energy(vdw_, inside(lj_energy(repulsion, attraction, inverse_r)), batch);
    } else {
      f = inside(charges * coulomb);
    }
    if (kGeneral && energy_)
      add_energy(coulomb_, inside(charges * coulomb_energy(model_, r2, inverse_r)), batch);
    if (HWY_UNLIKELY(has_unusual(f))) f = take_unusual(first, batch, f);

    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Quad rounded = mul_add(f, d[axis], Quad(kRounder));
      MDGPU_UNROLL
      for (int k = 0; k < kPackAtoms; ++k) {
        force_[first + k][axis] += hn::BitCast(Ints(), rounded.v[k]);
        batch.force[axis] += hn::BitCast(Ints(), rounded.v[k]);
      }
    }
  }

  Vec3i own_offset(int i) const { return context_.placed.site[list_.place[i]].point - list_.centre; }

  static hn::Mask<Ints> is_own(const Batch& batch) {
    return hn::TestBit(batch.mask, hn::Set(Ints(), kOwnAtom));
  }

  Quad displacement(int first, const Batch& batch, int axis) const {
    return Quad::each([&](int k) HWY_ATTR {
      if constexpr (kGeneral)
        return from_lattice_lanes(hn::Set(Ints(), own_offset(first + k)[axis]) - batch.site.v[axis]);
      else
        return hn::Set(Floats(), own_[first + k][axis]) - batch.x[axis];
    });
  }

  void gather_lj(int first, const Batch& batch, Quad& repulsion, Quad& attraction) const {
    const int32_t* type = context_.placed.lj_type.data();
    MDGPU_UNROLL
    for (int k = 0; k < kPackAtoms; k += 2) {
      const LennardJones* rows = &scratch_.lj_rows[first + k];
      const Fields two = gather_records([&](int lane) HWY_ATTR {
        return load_record(rows + type[place_of(batch.entries[lane])] * kClusterSize);
      });
      MDGPU_UNROLL
      for (int m = 0; m < 2; ++m) {
        repulsion.v[k + m] = hn::BitCast(Floats(), two.v[2 * m]);
        attraction.v[k + m] = hn::BitCast(Floats(), two.v[2 * m + 1]);
      }
    }
  }

  // Compares the bits, so that NaN counts as unusual.
  bool has_unusual(const Quad& f) const {
    IntVector most = hn::BitCast(Ints(), hn::Abs(f.v[0]));
    MDGPU_UNROLL
    for (int k = 1; k < kPackAtoms; ++k) most = hn::Max(most, hn::BitCast(Ints(), hn::Abs(f.v[k])));
    return !hn::AllFalse(Ints(), most > hn::BitCast(Ints(), hn::Set(Floats(), model_.usual_force)));
  }

  // Applies the forces that are too large for kRounder, and returns the rest.
  Quad take_unusual(int first, const Batch& batch, const Quad& f) {
    float force[kPackAtoms][kLanes];
    int32_t mask[kLanes];
    MDGPU_UNROLL
    for (int k = 0; k < kPackAtoms; ++k) hn::StoreU(f.v[k], Floats(), force[k]);
    hn::StoreU(batch.mask, Ints(), mask);
    apply_unusual(first, batch.entries, mask, force);
    return Quad::each([&](int k) HWY_ATTR { return hn::LoadU(Floats(), force[k]); });
  }

  HWY_NOINLINE void apply_unusual(int first, const Entry* entries, const int32_t* mask,
                                  float (*force)[kLanes]) {
    const int* slot_at = context_.columns.slot_at;
    for (int k = 0; k < kPackAtoms; ++k)
      for (int lane = 0; lane < kLanes; ++lane) {
        if (fabsf(force[k][lane]) <= model_.usual_force) continue;
        const int place = place_of(entries[lane]);
        const Vec3i shift = scratch_.shift[image_of(entries[lane])].point - list_.centre;
        add_any_pair_force(context_.atoms, {slot_at[list_.place[first + k]], own_offset(first + k)},
                           {slot_at[place], context_.placed.site[place].point + shift},
                           std::exchange(force[k][lane], 0), mask[lane] & kOwnAtom, scratch_.sums);
      }
  }

  // The terms are whole numbers, so their sum in double is exact.
  static void add_energy(hn::Vec<Doubles>& twice_sum, const Quad& energy, const Batch& batch) {
    const hn::Half<Floats> half;
    const FloatVector weight =
        hn::IfThenElse(hn::RebindMask(Floats(), is_own(batch)), hn::Set(Floats(), 1), hn::Set(Floats(), 2));
    for (const FloatVector& lanes : energy.v) {
      const FloatVector units = hn::Round(lanes * hn::Set(Floats(), kPairEnergyScale)) * weight;
      twice_sum += hn::PromoteTo(Doubles(), hn::LowerHalf(half, units)) +
                   hn::PromoteTo(Doubles(), hn::UpperHalf(half, units));
    }
  }

  void add_virial(const Batch& batch) {
    const auto odd = [](IntVector v) HWY_ATTR { return hn::DupOdd(v); };
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      entry_virial_[axis] -= hn::MulEven(batch.site.v[axis], batch.force[axis]) +
                             hn::MulEven(odd(batch.site.v[axis]), odd(batch.force[axis]));
  }

  void finish(int batches) {
    PairSums& sums = scratch_.sums;
    const auto bias = static_cast<int32_t>(-batches * kLanes * kRounderBits);
    for (int i = 0; i < list_.atoms; ++i) {
      Vec3l total;
      for (int axis = 0; axis < 3; ++axis) {
        const int32_t force = wrapping_add(sum_of(Ints(), force_[i][axis]), bias);
        int32_t& target = scratch_.force[list_.place[i]].axis[axis];
        target = wrapping_add(target, force);
        total[axis] = force;
      }
      if (virial_) add_pair_virial(sums, own_offset(i), total);
    }
    if (virial_)
      for (int axis = 0; axis < 3; ++axis)
        sums.virial[axis] = sums.virial[axis] + PairVirial{sum_of(Longs(), entry_virial_[axis])};
    if (kGeneral && energy_) {
      sums.twice_vdw = sums.twice_vdw + Energy{llrint(sum_of(Doubles(), vdw_))};
      sums.twice_coulomb = sums.twice_coulomb + Energy{llrint(sum_of(Doubles(), coulomb_))};
    }
  }

  IntVector force_[kClusterSize][3];  // each term brings kRounderBits with it
  hn::Vec<Longs> entry_virial_[3] = {hn::Zero(Longs()), hn::Zero(Longs()), hn::Zero(Longs())};
  hn::Vec<Doubles> vdw_ = hn::Zero(Doubles()), coulomb_ = hn::Zero(Doubles());
  const PairContext& context_;
  const PairModel& model_;
  const ClusterList& list_;
  const Vec3f* own_;
  LoopScratch& scratch_;
  float charge_[kClusterSize];
  bool virial_ = false, energy_ = false;
};

}  // namespace

HWY_FLATTEN void add_forces(const PairContext& context, const Chunk& chunk, bool virial, bool energy,
                            LoopScratch& scratch) {
  const float cutoff = sqrtf(context.model.cutoff2);
  for (const ClusterList& list : chunk.clusters) {
    Vec3f own[kClusterSize];
    for (int i = 0; i < kClusterSize; ++i)
      own[i] = from_lattice(context.placed.site[list.place[i]].point - list.centre);
    const Probes probes(own);
    const FloatVector limit = hn::Set(Floats(), probes.limit(cutoff));

    const size_t room = list.start[kParts] - list.start[kMasked] + kWidestVector;
    if (scratch.queue.size() < room) scratch.queue.resize(2 * room);
    const Entry* entries = chunk.entries.data();
    Entry* const queue = scratch.queue.data();
    const auto sift = [&](Part part, Entry* out) HWY_ATTR {
      for (int k = list.start[part], end = list.start[part + 1]; k < end; k += kLanes) {
        const Fields site = gather_sites(context.placed, scratch, entries + k, list.centre);
        const auto near = hn::RebindMask(Ints(), probes.nearest2(site.v[0], site.v[1], site.v[2]) < limit);
        out += hn::CompressStore(hn::LoadU(Ints(), entries + k), hn::And(near, hn::FirstN(Ints(), end - k)),
                                 Ints(), out);
      }
      return out;
    };
    Entry* const lj_end =
        sift(kFarLj, std::copy(entries + list.start[kMasked], entries + list.start[kNearPlain], queue));
    Entry* const end =
        sift(kFarPlain, std::copy(entries + list.start[kNearPlain], entries + list.start[kFarLj], lj_end));
    hn::StoreU(hn::Set(Ints(), queue[0]), Ints(), end);

    const auto run = [&](auto&& loop) HWY_ATTR {
      loop.run(&chunk.masks[list.first_mask], list.start[kNearLj] - list.start[kMasked],
               static_cast<int>(lj_end - queue), static_cast<int>(end - queue), virial, energy);
    };
    if (energy || context.model.force_terms > kUsualTerms || !has_exact_offsets(probes.radius(), cutoff))
      run(ClusterLoop<true>(context, list, own, scratch));
    else
      run(ClusterLoop<false>(context, list, own, scratch));
  }
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

HWY_EXPORT(add_forces);

void add_chunk_forces(const PairContext& context, const Chunk& chunk, bool virial, bool energy,
                      LoopScratch& scratch) {
  HWY_DYNAMIC_DISPATCH(add_forces)(context, chunk, virial, energy, scratch);
}

}  // namespace mdgpu::cpu
#endif
