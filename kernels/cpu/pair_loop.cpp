// The CPU's pair loop, for the interactions of pair_model.h. A batch of list entries lies across the SIMD
// lanes, and is paired with four cluster atoms at a time.
#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/cpu/pair_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_loop.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/prune.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPackAtoms = 4;
using Quad = Pack<kPackAtoms>;
using Doubles = hn::Repartition<double, Floats>;
using Longs = hn::Repartition<int64_t, Floats>;

// One SIMD vector of entries.
struct Batch {
  IntVector offset[3];  // from the cluster's centre, in lattice points
  FloatVector x[3], charge;
  IntVector force[3];              // that each entry exerts on the cluster's atoms
  FloatVector pair[kClusterSize];  // first r², then force over distance
};

// Rounds pair energies to the units of Energy and sums them, without leaving 32-bit lanes. Adding a large
// constant rounds an energy to a coarse unit, and adding another rounds what is left.
class SplitEnergySum {
 public:
  // While force over distance is below this, an energy is far below the 2^17 kcal/mol that the sum can take.
  static constexpr float kSafeForceOverR = 0x1p14F * kPairForceScale;

  SplitEnergySum() : coarse_(hn::Zero(Ints())), fine_(hn::Zero(Ints())) {}

  void add(const Quad& energies) {
    const FloatVector rounder = hn::Set(Floats(), kRounder * kCoarseUnit);
    MDGPU_UNROLL
    for (const FloatVector& energy : energies.v) {
      const FloatVector coarse = energy + rounder;
      coarse_ += hn::BitCast(Ints(), coarse);
      fine_ += hn::BitCast(Ints(), energy - (coarse - rounder) + hn::Set(Floats(), kRounder * kFineUnit));
    }
    terms_ += kPackAtoms;
  }

  void add_twice_to(hn::Vec<Doubles>& sum) const {
    static_assert(kTileBatches * kClusterSize < 1024, "or a lane could overflow");
    const auto add_word = [&](IntVector word, float unit) HWY_ATTR {
      const hn::Half<Ints> half;
      const IntVector units =
          word - hn::Set(Ints(), static_cast<int32_t>(terms_ * std::bit_cast<uint32_t>(kRounder * unit)));
      sum += (hn::PromoteTo(Doubles(), hn::LowerHalf(half, units)) +
              hn::PromoteTo(Doubles(), hn::UpperHalf(half, units))) *
             hn::Set(Doubles(), 2 * unit / kFineUnit);
    };
    add_word(coarse_, kCoarseUnit);
    add_word(fine_, kFineUnit);
  }

 private:
  static constexpr float kFineUnit = 1 / kPairEnergyScale, kCoarseUnit = 0x1p20F * kFineUnit;

  IntVector coarse_, fine_;
  uint32_t terms_ = 0;
};

// The sums over the kTileBatches batches that go through the stages together.
struct BatchSums {
  IntVector most;  // the largest size_bits of a force
  SplitEnergySum vdw, coulomb;
};

// The general form also serves for offsets too large for a float. It decides on energies at run time.
template <PairForm kForm, bool kEnergies = kForm == PairForm::general>
class ClusterLoop {
  static constexpr bool kGeneral = kForm == PairForm::general;

 public:
  ClusterLoop(const PairContext& context, const ClusterList& list, const EntryReader& reader,
              const Vec3f* own, LoopScratch& scratch)
      : context_(context), model_(context.model), list_(list), reader_(reader), own_(own), scratch_(scratch) {
    for (int i = 0; i < kClusterSize; ++i) {
      charge_[i] = i < list.atoms ? context.placed.pair_atom[list.place[i]].charge * kPairForceScale : 0;
      for (IntVector& force : force_[i]) force = hn::Zero(Ints());
    }
    fill_lj_rows(0);
    if (kGeneral && model_.lj_form == LjForm::with_r4) fill_lj_rows(1);
  }

  // Each stage is a short loop of its own, which lets the processor overlap many batches.
  HWY_NOINLINE HWY_FLATTEN void run(const Queue& queue, const Entry* next_list, bool virial, bool energy) {
    energy_ = energy;
    const int batches = divide_up(queue.end, kLanes);
    for (int first = 0; first < batches; first += kTileBatches) {
      const int count = std::min(kTileBatches, batches - first);
      const auto batches_before = [&](int entry) {
        return std::clamp(divide_up(entry, kLanes) - first, 0, count);
      };
      masked_ = batches_before(queue.masked_end);
      with_coulomb_ = kForm == PairForm::usual ? count : batches_before(queue.coulomb_end);
      entries_ = queue.entries + first * kLanes;
      masks_ = masked_ > 0 ? queue.masks + first * kLanes : nullptr;

      load(count);
      const auto vdw_before = vdw_, coulomb_before = coulomb_;
      IntVector most;
      // If an energy may be too large for SplitEnergySum, a second round sums the energies in double.
      for (splits_energies_ = !kGeneral;; splits_energies_ = false) {
        most = interact_all(count, batches_before(queue.lj_end), next_list);
        if (!kEnergies || !splits_energies_ || !exceeds(most, SplitEnergySum::kSafeForceOverR)) break;
        vdw_ = vdw_before;
        coulomb_ = coulomb_before;
      }
      if (HWY_UNLIKELY(is_too_large(most))) add_large_forces(count);
      scratch_.rounds_as_gpu ? accumulate_all<kGpuForceStep>(count) : accumulate_all<1>(count);
      for (int b = 0; b < masked_; ++b)
        for (IntVector& force : tile_[b].force) force = hn::IfThenElse(is_own(b), hn::Zero(Ints()), force);
      virial ? store<true>(count) : store<false>(count);
    }
    finish(virial);
  }

 private:
  // Leaves each pair's force over distance in the tile, and returns the largest size_bits.
  IntVector interact_all(int count, int lj_batches, const Entry*& next_list) {
    const int with_all_atoms = list_.lj_atoms > kPackAtoms ? count : with_coulomb_;
    for (int b = 0; b < with_all_atoms; ++b) compute_r2<kClusterSize>(tile_[b]);
    for (int b = with_all_atoms; b < count; ++b) compute_r2<kPackAtoms>(tile_[b]);
    BatchSums sums{hn::Zero(Ints()), {}, {}};
    for (int i = 0; i < list_.atoms; i += kPackAtoms) {
      const int with_lj = i < list_.lj_atoms ? lj_batches : 0;
      int b = 0;
      for (; b < std::min(masked_, with_lj); ++b) interact<true, true>(i, b, sums);
      for (; b < masked_; ++b) interact<true, false>(i, b, sums);
      for (; b < with_lj; ++b) interact<false, true>(i, b, sums);
      for (; b < with_coulomb_; ++b, next_list += 2 * kLanes) {
        // The lists outgrow the caches. The next list is prefetched bit by bit, since a burst would stall.
        prefetch<CacheLevel::second>(next_list, 2 * kLanes);
        interact<false, false>(i, b, sums);
      }
      if (kForm != PairForm::usual && i < list_.lj_atoms)
        for (; b < count; ++b) interact<false, true, false>(i, b, sums);
    }
    if constexpr (kEnergies && !kGeneral) {
      sums.vdw.add_twice_to(vdw_);
      sums.coulomb.add_twice_to(coulomb_);
    }
    return sums.most;
  }

  // Copies the cluster's Lennard-Jones coefficients, so that an entry's type finds them side by side.
  void fill_lj_rows(int table) const {
    const int types = model_.lj_types;
    LennardJones* rows = scratch_.lj_rows.data() + table * types * kClusterSize;
    for (int first = 0; first < list_.lj_atoms; first += kPackAtoms) {
      const LennardJones* from[kPackAtoms];
      for (int k = 0; k < kPackAtoms; ++k)
        from[k] = model_.lj + types * (table * types + (first + k < list_.atoms
                                                            ? context_.placed.lj_type[list_.place[first + k]]
                                                            : types - 1));
      for (int type = 0; type < types; ++type)
        for (int k = 0; k < kPackAtoms; ++k) rows[type * kClusterSize + first + k] = from[k][type];
    }
  }

  // The cluster's atoms that a batch acts on.
  int atoms_for(int b) const {
    return kForm == PairForm::usual || b < with_coulomb_ ? list_.atoms : list_.lj_atoms;
  }

  // This and `store` copy what they read, since a store of a vector may alias anything.
  void load(int count) {
    const EntryReader reader = reader_;
    const Entry* const entries = entries_;
    for (int b = 0; b < count; ++b) {
      Batch& batch = tile_[b];
      const Fields pair_atom = reader.gather(entries + b * kLanes);
      batch.charge = hn::BitCast(Floats(), pair_atom.v[3]);
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        batch.offset[axis] = pair_atom.v[axis];
        batch.x[axis] = from_lattice_lanes(pair_atom.v[axis]);
        batch.force[axis] = hn::Zero(Ints());
      }
    }
  }

  FloatVector displacement(int i, const Batch& batch, int axis) const {
    if constexpr (kGeneral)
      return from_lattice_lanes(hn::Set(Ints(), own_offset(i)[axis]) - batch.offset[axis]);
    else
      return hn::Set(Floats(), own_[i][axis]) - batch.x[axis];
  }

  template <int kAtoms>
  void compute_r2(Batch& batch) const {
    FloatVector r2[kAtoms];
    MDGPU_UNROLL
    for (int i = 0; i < kAtoms; ++i) {
      const auto along = [&](int axis) HWY_ATTR { return Pack<1>(displacement(i, batch, axis)); };
      r2[i] = distance2(Vec3<Pack<1>>{along(0), along(1), along(2)}).v[0];
    }
    MDGPU_UNROLL
    for (int i = 0; i < kAtoms; ++i) batch.pair[i] = r2[i];
  }

  template <bool kMasked, bool kLj, bool kCoulomb = true>
  void interact(int first, int b, BatchSums& sums) {
    Batch& batch = tile_[b];
    const Quad r2 = filled<Quad>([&](int k) HWY_ATTR { return batch.pair[first + k]; });
    Quad inverse_r = inverse_sqrt(r2);
    if constexpr (kMasked)
      inverse_r = filled<Quad>([&](int k) HWY_ATTR {
        return hn::IfThenZeroElse(hn::RebindMask(Floats(), has_bit(b, 1 << (first + k))), inverse_r.v[k]);
      });
    const auto inside = [&](const Quad& value) HWY_ATTR {
      const FloatVector cutoff2 = hn::Set(Floats(), kLj ? model_.cutoff2 : model_.coulomb_cutoff2);
      return filled<Quad>([&](int k) HWY_ATTR { return hn::IfThenElseZero(r2.v[k] < cutoff2, value.v[k]); });
    };
    const Quad coulomb = kCoulomb ? coulomb_force<kForm, kLj>(model_, r2, inverse_r) : Quad(0.0F);
    const Quad charges = filled<Quad>([&](int k) HWY_ATTR { return hn::Set(Floats(), charge_[first + k]); }) *
                         Quad(batch.charge);
    Quad f;
    if constexpr (kLj) {
      Quad repulsion, attraction;
      gather_lj(first, b, repulsion, attraction);
      if constexpr (kGeneral) {
        const LjTerm<Quad> lj = any_lj(model_, repulsion, attraction, inverse_r, [&]() HWY_ATTR {
          Quad unused, r4_attraction;
          gather_lj(model_.lj_types * kClusterSize + first, b, unused, r4_attraction);
          return r4_attraction;
        });
        f = inside(mul_add(charges, coulomb, lj.force_over_r));
        if (energy_) add_energy<kMasked>(inside(lj.energy), b, vdw_, sums.vdw);
      } else {
        const Quad lj = lj_force(repulsion, attraction, inverse_r);
        f = inside(kCoulomb ? mul_add(charges, coulomb, lj) : lj);
        if constexpr (kEnergies)
          add_energy<kMasked>(inside(lj_energy(repulsion, attraction, inverse_r)), b, vdw_, sums.vdw);
      }
    } else {
      f = inside(charges * coulomb);
    }
    if (kEnergies && kCoulomb && (!kGeneral || energy_))
      add_energy<kMasked>(inside(charges * coulomb_energy<kForm>(model_, r2, inverse_r)), b, coulomb_,
                          sums.coulomb);
    if (kGeneral && scratch_.takes_census) count_slots(first, b, inside(r2));
    MDGPU_UNROLL
    for (int k = 0; k < kPackAtoms; ++k) batch.pair[first + k] = f.v[k];
    const auto larger_of = [&](int k) HWY_ATTR { return hn::Max(size_bits(f.v[k]), size_bits(f.v[k + 1])); };
    sums.most = hn::Max(sums.most, hn::Max(larger_of(0), larger_of(2)));
  }

  // Rounds the forces to multiples of kStep units, and sums them.
  template <int kStep>
  void accumulate_all(int count) {
    for (int i = 0; i < list_.atoms; i += 2) accumulate<kStep>(i, i < list_.lj_atoms ? count : with_coulomb_);
  }

  // Takes two cluster atoms, which are as many as the registers can hold.
  template <int kStep>
  void accumulate(int first, int count) {
    IntVector sum[2][3];
    std::copy_n(force_[first], 3, sum[0]);
    std::copy_n(force_[first + 1], 3, sum[1]);
    for (Batch* batch = tile_; batch < tile_ + count; ++batch) {
      const FloatVector f[2] = {batch->pair[first], batch->pair[first + 1]};
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        IntVector rounded[2];
        MDGPU_UNROLL
        for (int k = 0; k < 2; ++k) {
          const FloatVector steps =
              f[k] * hn::Set(Floats(), 1.0F / kStep) * displacement(first + k, *batch, axis);
          rounded[k] = nearest_int(steps) * hn::Set(Ints(), kStep);
          sum[k][axis] += rounded[k];
        }
        batch->force[axis] += rounded[0] + rounded[1];
      }
    }
    std::copy_n(sum[0], 3, force_[first]);
    std::copy_n(sum[1], 3, force_[first + 1]);
  }

  // The virial's arithmetic hides behind the loads and stores.
  template <bool kVirial>
  void store(int count) {
    PairForce* const force = scratch_.force;
    const Entry* entries = entries_;
    Vec3<hn::Vec<Longs>> virial = entry_virial_;
    for (int b = 0; b < count; ++b, entries += kLanes) {
      const IntVector* offset = tile_[b].offset;
      const Fields push{{tile_[b].force[0], tile_[b].force[1], tile_[b].force[2], tile_[b].force[2]}};
      MDGPU_UNROLL
      for (int axis = 0; axis < (kVirial ? 3 : 0); ++axis)
        virial[axis] -= hn::MulEven(offset[axis], push.v[axis]) +
                        hn::MulEven(hn::DupOdd(offset[axis]), hn::DupOdd(push.v[axis]));
      scatter_records(push, [&](int lane, hn::Vec<FourInts> record) HWY_ATTR {
        int32_t* target = force[place_of(entries[lane])].axis;
        hn::Store(hn::Load(FourInts(), target) - record, FourInts(), target);
      });
    }
    entry_virial_ = virial;
  }

  Vec3i own_offset(int i) const { return context_.placed.pair_atom[list_.place[i]].point - list_.centre; }

  hn::Mask<Ints> has_bit(int b, int32_t bit) const {
    return hn::TestBit(hn::LoadU(Ints(), masks_ + b * kLanes), hn::Set(Ints(), bit));
  }
  hn::Mask<Ints> is_own(int b) const { return b < masked_ ? has_bit(b, kOwnAtom) : hn::FirstN(Ints(), 0); }

  // Both halves of a lane's row are loaded together, or the lanes' addresses would outnumber the registers.
  void gather_lj(int first, int b, Quad& repulsion, Quad& attraction) const {
    const int32_t* const type = context_.placed.lj_type.data();
    const Entry* const entries = entries_ + b * kLanes;
    const LennardJones* const rows = scratch_.lj_rows.data() + first;
    Fields records[2];  // Each half has both coefficients of two cluster atoms.
    MDGPU_UNROLL
    for (int part = 0; part < 4; ++part) {
      MDGPU_UNROLL
      for (int half = 0; half < 2; ++half)
        records[half].v[part] = join_records(Ints(), part, [&](int lane) HWY_ATTR {
          return load_record(rows + ptrdiff_t{type[place_of(entries[lane])]} * kClusterSize + 2 * half);
        });
    }
    const Fields fields[] = {transposed(records[0]), transposed(records[1])};
    MDGPU_UNROLL
    for (int atom = 0; atom < kPackAtoms; ++atom) {
      const int half = atom / 2, field = 2 * (atom - 2 * half);
      repulsion.v[atom] = hn::BitCast(Floats(), fields[half].v[field]);
      attraction.v[atom] = hn::BitCast(Floats(), fields[half].v[field + 1]);
    }
  }

  // The bits of |f| as integers, which are ordered as the magnitudes are, with NaN above them all.
  static IntVector size_bits(FloatVector f) { return hn::BitCast(Ints(), hn::Abs(f)); }

  static bool exceeds(IntVector size, float limit) {
    return !hn::AllFalse(Ints(), size > size_bits(hn::Set(Floats(), limit)));
  }
  bool is_too_large(IntVector size) const { return exceeds(size, model_.rounding_limit); }

  // Applies the forces that are too large for 32-bit sums, and leaves 0 in their place.
  HWY_NOINLINE void add_large_forces(int count) {
    const int* slot_at = context_.columns.slot_at;
    for (int b = 0; b < count; ++b)
      for (int i = 0; i < atoms_for(b); ++i) {
        if (!is_too_large(size_bits(tile_[b].pair[i]))) continue;
        float force[kLanes];
        hn::StoreU(tile_[b].pair[i], Floats(), force);
        for (int lane = 0; lane < kLanes; ++lane) {
          if (fabsf(force[lane]) <= model_.rounding_limit) continue;
          const Entry entry = entries_[b * kLanes + lane];
          const Vec3i point = context_.placed.pair_atom[place_of(entry)].point +
                              scratch_.shift[list_.image[image_of(entry)]].point;
          add_any_pair_force(model_, context_.atoms, {slot_at[list_.place[i]], own_offset(i)},
                             {slot_at[place_of(entry)], point - list_.centre}, std::exchange(force[lane], 0),
                             b < masked_ && masks_[b * kLanes + lane] & kOwnAtom,
                             context_.atoms.step_state->minimising, scratch_.sums);
        }
        tile_[b].pair[i] = hn::LoadU(Floats(), force);
      }
  }

  // The terms are whole numbers, so their sum in double is exact. The split sum is the same, and faster.
  template <bool kMasked>
  void add_energy(const Quad& energy, int b, hn::Vec<Doubles>& twice_sum, SplitEnergySum& split_sum) const {
    if (!kGeneral && !kMasked && HWY_LIKELY(splits_energies_)) return split_sum.add(energy);
    const hn::Half<Floats> half;
    const FloatVector weight =
        hn::IfThenElse(hn::RebindMask(Floats(), is_own(b)), hn::Set(Floats(), 1), hn::Set(Floats(), 2));
    for (const FloatVector& lanes : energy.v) {
      const FloatVector most = hn::Set(Floats(), kLargestPairEnergy);
      const FloatVector units = hn::Round(hn::IfThenElse(hn::Abs(lanes) < most, lanes, most) *
                                          hn::Set(Floats(), kPairEnergyScale)) *
                                weight;
      twice_sum += hn::PromoteTo(Doubles(), hn::LowerHalf(half, units)) +
                   hn::PromoteTo(Doubles(), hn::UpperHalf(half, units));
    }
  }

  // Counts the pairs for the profile. The argument holds r² inside the cutoff, and 0 outside.
  void count_slots(int first, int b, const Quad& r2) const {
    scratch_.census.slots += kPackAtoms * kLanes;
    for (int k = 0; k < std::min(kPackAtoms, list_.atoms - first); ++k) {
      const auto useful = hn::RebindMask(Ints(), r2.v[k] > hn::Zero(Floats()));
      scratch_.census.twice_useful +=
          hn::CountTrue(Ints(), useful) + hn::CountTrue(Ints(), hn::AndNot(is_own(b), useful));
    }
  }

  // Sums the forces on the cluster's atoms over the lanes, and adds the virial and energies to the thread's.
  void finish(bool virial) {
    PairSums& sums = scratch_.sums;
    for (int i = 0; i < list_.atoms; ++i) {
      auto sum = hn::Zero(FourInts());
      scatter_records({{force_[i][0], force_[i][1], force_[i][2], force_[i][2]}},
                      [&](int /*lane*/, hn::Vec<FourInts> record) HWY_ATTR { sum += record; });
      int32_t* target = scratch_.force[list_.place[i]].axis;
      hn::Store(hn::Load(FourInts(), target) + sum, FourInts(), target);
      if (!virial) continue;
      PairForce total;
      hn::Store(sum, FourInts(), total.axis);
      add_pair_virial(sums, own_offset(i), {total.axis[0], total.axis[1], total.axis[2]});
    }
    if (virial)
      for (int axis = 0; axis < 3; ++axis)
        sums.virial[axis] = sums.virial[axis] + PairVirial{sum_of(Longs(), entry_virial_[axis])};
    if (kEnergies && energy_) {
      sums.twice_vdw = sums.twice_vdw + Energy{llrint(sum_of(Doubles(), vdw_))};
      sums.twice_coulomb = sums.twice_coulomb + Energy{llrint(sum_of(Doubles(), coulomb_))};
    }
  }

  Batch tile_[kTileBatches];
  IntVector force_[kClusterSize][3];
  Vec3<hn::Vec<Longs>> entry_virial_{hn::Zero(Longs()), hn::Zero(Longs()), hn::Zero(Longs())};
  hn::Vec<Doubles> vdw_ = hn::Zero(Doubles()), coulomb_ = hn::Zero(Doubles());
  const PairContext& context_;
  const PairModel& model_;
  const ClusterList& list_;
  const EntryReader& reader_;
  const Vec3f* own_;
  LoopScratch& scratch_;
  float charge_[kClusterSize];
  bool energy_ = false, splits_energies_ = false;
  // These describe the current tile of batches.
  const Entry* entries_ = nullptr;
  const int32_t* masks_ = nullptr;
  int masked_ = 0, with_coulomb_ = 0;  // the numbers of batches that are masked, and that have a Coulomb term
};

}  // namespace

HWY_FLATTEN void add_forces(const PairContext& context, const Chunk& chunk, bool virial, bool energy,
                            LoopScratch& scratch) {
  const Placed& placed = context.placed;
  const float cutoff = sqrtf(context.model.cutoff2);
  float move_nearby = 0;
  for (const int block : chunk.blocks) move_nearby = std::max(move_nearby, placed.block_move[block]);
  for (const ClusterList& list : chunk.clusters) {
    prefetch_after(chunk, list);
    Vec3f own[kClusterSize];
    for (int i = 0; i < kClusterSize; ++i)
      own[i] = from_lattice(placed.pair_atom[list.place[i]].point - list.centre);
    const Probes probes(own);
    const EntryReader reader(placed, list, scratch.shift);
    const Queue queue = fill_queue(context, chunk, list, probes, reader, move_nearby, scratch);
    if (queue.end == 0) continue;
    const auto run = [&](auto&& loop)
                         HWY_ATTR { loop.run(queue, &chunk.entries[list.start[kParts]], virial, energy); };
    const PairForm form = context.model.form;
    if (form == PairForm::general || (energy && form != PairForm::usual) || scratch.takes_census ||
        !has_exact_offsets(probes.radius(), cutoff))
      run(ClusterLoop<PairForm::general>(context, list, reader, own, scratch));
    else if (form == PairForm::two_cutoffs)
      run(ClusterLoop<PairForm::two_cutoffs>(context, list, reader, own, scratch));
    else if (energy)
      run(ClusterLoop<PairForm::usual, true>(context, list, reader, own, scratch));
    else
      run(ClusterLoop<PairForm::usual>(context, list, reader, own, scratch));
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
