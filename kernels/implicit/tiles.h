// Sums over all pairs of a system without a box. Atoms are taken in input order, in blocks of 32, and a tile
// is the pairs between two blocks. A tile is summed in float, always in the same order, and then rounded to
// integers. So the bits do not depend on the atoms' slots, or on which thread or rank takes which tile.
#pragma once

#include "kernels/nonbonded/pair_model.h"

namespace mdgpu {

// The scalar forms of the functions that these sums use; cpu/simd.h has the SIMD forms.
MDGPU_INLINE bool any_lane(bool condition) { return condition; }
MDGPU_INLINE float power_of_two(float x) { return exp2f(x); }
// A GPU's fast logarithm is accurate to 2 units in the last place, and near 1 to 4e-7.
MDGPU_INLINE float logarithm(float x) { return MDGPU_DEVICE_OR_HOST(__logf(x), logf(x)); }

inline constexpr int kBlockAtoms = 32;

// No two atoms are as far apart as kLongestReach. The padding atoms of the last block are put out of reach of
// every atom, and an atom paired with itself is given the distance kOutOfReach too.
inline constexpr float kLongestReach = 1e6F, kOutOfReach = 1e7F;  // Å
// Formulas take atoms to be at least this far apart, which keeps every float finite.
inline constexpr float kNearest = 1.0F / 32;  // Å

struct AtomBlock {
  // A coordinate is a coarse part plus a fine one, so that differences lose nothing far from the origin.
  enum Field {
    kCoarse,
    kFine = kCoarse + 3,
    kCharge = kFine + 3,
    kRadius,
    kScreenedRadius,
    kSurfaceRadius,
    kBornRadius,  // From here on, the fields are written between the passes.
    kInverseBornRadius,
    kIntegralWeight,
    kFields
  };
  enum Table { kLennardJones, kNeckOnOwn, kNeckOnOther, kTables };

  float field[kFields][kBlockAtoms];
  int32_t type[kTables][kBlockAtoms];
};

template <class T>
struct alignas(8) alignas(T) Couple {
  T first, second;
};

// Two numbers for each pair of atom types, at index [other * types + own].
struct TypeTable {
  const Couple<float>* entry;
  int types;
};

struct BlockBounds {
  Vec3f low, high;

  MDGPU_INLINE bool is_within(float reach, const BlockBounds& b) const {
    constexpr float kMargin = 0.1F;  // Å; more than the error of the coarse coordinates
    const Vec3f above = low - b.high, below = b.low - high;
    Vec3f gap{};
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float width = above[axis] > below[axis] ? above[axis] : below[axis];
      gap[axis] = only_if(width > 0, width);
    }
    return norm2(gap) < square(reach + kMargin);
  }
};

// For each atom of a block, a bit for each atom of the partner block that it excludes.
struct TileExclusions {
  int partner;
  uint32_t bits[kBlockAtoms];
};

struct TileEnergies {
  PairSums pairs;
  SolventSums solvent;
};

// All the integers that the ranks must all-reduce: several columns with a word for each atom, followed by the
// TileEnergies. On the CPU, each thread has its own set of columns.
struct TileSums {
  // kPull is the sum of 2 B dU/dB; see born_model.h.
  enum Column { kNoColumn = -1, kIntegral, kPull, kForce, kColumns = kForce + 3 };
  int64_t* word;
  int rows;

  MDGPU_INLINE int size() const { return kColumns * rows + SumWords<TileEnergies>::kCount; }
  MDGPU_INLINE int64_t* column(int which) const { return word + which * rows; }
  MDGPU_INLINE TileEnergies* sums() const { return reinterpret_cast<TileEnergies*>(column(kColumns)); }

  MDGPU_INLINE void add(int which, int atom, int64_t term) const {
    int64_t& sum = column(which)[atom];
    MDGPU_DEVICE_OR_HOST(atomic_add(&sum, term), sum = wrapping_add(sum, term));
  }

  MDGPU_INLINE void add_force(int atom, const Vec3<Force>& f) const {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) add(kForce + axis, atom, f[axis].raw);
  }
};

// Rounds a float sum to fixed point. The result saturates, since the series for the Born integral grows
// without bound in a clash.
template <class F>
MDGPU_INLINE F round_sum(float sum) {
  constexpr float kMost = 0x1p54F;
  const float units = sum * static_cast<float>(F::kScale);
  return {llrintf(fabsf(units) < kMost ? units : copysignf(kMost, units))};
}

struct Tile {
  int own, other;  // blocks
};

struct Tiles {
  int atoms, blocks;
  AtomBlock* block;
  BlockBounds* bounds;
  TypeTable table[AtomBlock::kTables];
  const int* first_exclusions;  // where each block's exclusions start, with the total at the end
  const TileExclusions* exclusions;
  TileSums tile_sums;
  StepState* step_state;
  int rank, ranks;
  unsigned* finished_tiles;  // for each block, on a GPU; 0 between kernels

  MDGPU_INLINE float& field(int which, int atom) const {
    return block[atom / kBlockAtoms].field[which][atom % kBlockAtoms];
  }

  // Ranks take tiles, or other items, in turn. These give this rank's count and an item's overall index.
  MDGPU_INLINE int64_t share_of(int64_t count) const { return (count + ranks - 1 - rank) / ranks; }
  MDGPU_INLINE int64_t in_whole(int64_t index_in_share) const { return index_in_share * ranks + rank; }

  // This rank's number of tiles. With the blocks arranged on a circle, each block is paired with itself and
  // with the half of the circle that follows it.
  MDGPU_INLINE int64_t count() const { return share_of(int64_t{blocks} * (blocks / 2 + 1)); }

  // Finds this rank's tile with the given index. Returns false where opposite blocks would pair twice.
  MDGPU_INLINE bool find(int64_t index, Tile& tile) const {
    const int width = blocks / 2 + 1, own = static_cast<int>(in_whole(index) / width);
    const auto ahead = static_cast<int>(in_whole(index) - int64_t{own} * width);
    tile = {own, own + ahead < blocks ? own + ahead : own + ahead - blocks};
    return 2 * ahead != blocks || tile.own < tile.other;
  }

  MDGPU_INLINE bool is_within(float reach, const Tile& tile) const {
    return bounds[tile.own].is_within(reach, bounds[tile.other]);
  }

  // Returns null if the two blocks have no excluded pairs.
  MDGPU_INLINE const uint32_t* exclusions_between(int of, int partner) const {
    for (int k = first_exclusions[of]; k < first_exclusions[of + 1]; ++k)
      if (exclusions[k].partner == partner) return exclusions[k].bits;
    return nullptr;
  }
};

// A pair of atoms, called own and other, through which the formulas read the atoms' fields. The CPU's
// BlockPairs has the same interface for a whole block paired with one atom.
struct TilePair {
  using Lanes = float;
  const Tiles& tiles;
  // The own atom is copied, so that it stays in registers while it is paired with one atom after another.
  float own_field[AtomBlock::kFields];
  int32_t own_type[AtomBlock::kTables];
  const AtomBlock& other_block;
  int other_lane;
  bool excluded;

  MDGPU_INLINE static TilePair of(const Tiles& all, int a, int b, int own_fields = AtomBlock::kFields) {
    TilePair pair{all, {}, {}, all.block[b / kBlockAtoms], b % kBlockAtoms, false};
    MDGPU_UNROLL
    for (int k = 0; k < own_fields; ++k) pair.own_field[k] = all.field(k, a);
    MDGPU_UNROLL
    for (int k = 0; k < AtomBlock::kTables; ++k)
      pair.own_type[k] = all.block[a / kBlockAtoms].type[k][a % kBlockAtoms];
    return pair;
  }

  MDGPU_INLINE float own(int field) const { return own_field[field]; }
  MDGPU_INLINE float other(int field) const { return other_block.field[field][other_lane]; }
  MDGPU_INLINE float unless_excluded(float value) const { return only_if(!excluded, value); }
  MDGPU_INLINE Couple<float> look_up(AtomBlock::Table which) const {
    const TypeTable& table = tiles.table[which];
    return table.entry[other_block.type[which][other_lane] * table.types + own_type[which]];
  }
};

// The vector from the other atom to the own atom.
template <class Pair, class T = typename Pair::Lanes>
MDGPU_INLINE Vec3<T> displacement(const Pair& pair) {
  Vec3<T> d;
  MDGPU_UNROLL
  for (int axis = 0; axis < 3; ++axis)
    d[axis] = (pair.own(AtomBlock::kCoarse + axis) - pair.other(AtomBlock::kCoarse + axis)) +
              (pair.own(AtomBlock::kFine + axis) - pair.other(AtomBlock::kFine + axis));
  return d;
}

template <class T>
MDGPU_INLINE T kept_apart(const T& r2) {
  return larger(r2, T(kNearest * kNearest));
}

// The terms that a pass over the tiles computes for one pair. A pass is a struct with its `tiles`, a
// `reach()` beyond which all terms are 0, a call operator that takes a pair and its r², and constants that
// say which terms it fills in.
template <class T>
struct PairTerms {
  using Condition = decltype(std::declval<T>() < std::declval<T>());

  T on_own, on_other;    // added to the pass's kColumn, as its type Scalar
  T force_over_r;        // if kForces
  T vdw, coulomb, born;  // if kEnergies
  Condition is_close;    // if kClosePairs: the pair also needs add_close_pair
};

// One atom's sums over a tile.
template <class T>
struct AtomSums {
  T scalar;
  Vec3<T> force;
};

template <class Pass>
MDGPU_INLINE void enter_sums(const TileSums& tile_sums, int atom, const AtomSums<float>& sums) {
  if constexpr (Pass::kColumn != TileSums::kNoColumn)
    tile_sums.add(Pass::kColumn, atom, round_sum<typename Pass::Scalar>(sums.scalar).raw);
  if constexpr (Pass::kForces)
    tile_sums.add_force(atom, {round_sum<Force>(sums.force.x), round_sum<Force>(sums.force.y),
                               round_sum<Force>(sums.force.z)});
}

template <class T>
struct EnergySums {
  T vdw{0.0F}, coulomb{0.0F}, born{0.0F};

  MDGPU_INLINE void add(const PairTerms<T>& terms) {
    vdw = vdw + terms.vdw;
    coulomb = coulomb + terms.coulomb;
    born = born + terms.born;
  }
};

MDGPU_INLINE void enter_energies(TileEnergies& sums, const EnergySums<float>& energies) {
  sums.pairs.twice_vdw = sums.pairs.twice_vdw + round_sum<Energy>(2 * energies.vdw);
  sums.pairs.twice_coulomb = sums.pairs.twice_coulomb + round_sum<Energy>(2 * energies.coulomb);
  sums.solvent.born = sums.solvent.born + round_sum<Energy>(energies.born);
}

}  // namespace mdgpu
