// The CPU's loops for a system without a box. A block of atoms lies across the SIMD lanes, and is paired with
// one other atom at a time.
#include <omp.h>

#include <algorithm>
#include <utility>

#include "kernels/cpu/backend.h"
#include "kernels/implicit/solvent_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/implicit_solvent.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

using Row = Pack<kBlockAtoms / kLanes>;
using RowFlags = Flags<kBlockAtoms / kLanes>;

// Threads take this many tiles, or centres, at a time. Unmeasured.
constexpr int kChunk = 8;

Row load_row(const float* from) {
  return filled<Row>([&](int k) HWY_ATTR { return hn::LoadU(Floats(), from + k * kLanes); });
}

// A row in memory, where its lanes can be read one by one.
struct StoredRow {
  float lane[kBlockAtoms];

  StoredRow() = default;
  explicit StoredRow(const Row& row) {
    MDGPU_UNROLL
    for (int k = 0; k < kBlockAtoms / kLanes; ++k) hn::StoreU(row.v[k], Floats(), lane + k * kLanes);
  }
};

// A table's entries for one type against a whole block. Gathers are slow, so later tiles reuse the entries.
struct TableRow {
  const AtomBlock* block = nullptr;
  StoredRow first, second;
};

using TableRows = std::array<std::vector<TableRow>, AtomBlock::kTables>;

// The SIMD form of TilePair: all atoms of the own block, each paired with the same other atom.
struct BlockPairs {
  using Lanes = Row;
  const Tiles& tiles;
  TableRows& rows;
  const AtomBlock &own_block, &other_block;
  int other_lane;
  uint32_t excluded;

  Row own(int field) const { return load_row(own_block.field[field]); }
  Row other(int field) const { return Row(other_block.field[field][other_lane]); }
  Row unless_excluded(const Row& value) const {
    return HWY_LIKELY(excluded == 0) ? value : only_if(RowFlags::from_bits(~excluded), value);
  }

  Couple<Row> look_up(AtomBlock::Table which) const {
    const int type = other_block.type[which][other_lane];
    TableRow& row = rows[which][type];
    if (HWY_UNLIKELY(row.block != &own_block)) {
      const Couple<float>* entry = tiles.table[which].entry + type * tiles.table[which].types;
      row.block = &own_block;
      for (int lane = 0; lane < kBlockAtoms; ++lane) {
        row.first.lane[lane] = entry[own_block.type[which][lane]].first;
        row.second.lane[lane] = entry[own_block.type[which][lane]].second;
      }
    }
    return {load_row(row.first.lane), load_row(row.second.lane)};
  }
};

template <class Pass>
void enter_block(const TileSums tile_sums, int block, const AtomSums<StoredRow>& sums) {
  for (int k = 0; k < kBlockAtoms; ++k)
    enter_sums<Pass>(
        tile_sums, block * kBlockAtoms + k,
        {sums.scalar.lane[k], {sums.force.x.lane[k], sums.force.y.lane[k], sums.force.z.lane[k]}});
}

template <class Pass>
HWY_NOINLINE HWY_FLATTEN void add_tile(const Pass& pass, Tile tile, TableRows& rows, TileEnergies& sums) {
  const Tiles& tiles = pass.tiles;
  const uint32_t* excluded = Pass::kClosePairs ? tiles.exclusions_between(tile.other, tile.own) : nullptr;
  const Row zero(0.0F);
  AtomSums<Row> own{zero, {zero, zero, zero}};
  AtomSums<StoredRow> other{};
  EnergySums<Row> energies;
  uint32_t close[kBlockAtoms] = {}, any_close = 0;
  for (int j = 0; j < kBlockAtoms; ++j) {
    const BlockPairs pair{
        tiles, rows, tiles.block[tile.own], tiles.block[tile.other], j, excluded ? excluded[j] : 0};
    const Vec3<Row> d = displacement(pair);
    Row r2 = kept_apart(distance2(d));
    if (HWY_UNLIKELY(tile.own == tile.other))
      r2 = either(RowFlags::from_bits((1U << j) - 1), r2, Row(square(kOutOfReach)));
    PairTerms<Row> terms;
    pass(pair, r2, terms);
    if constexpr (Pass::kColumn != TileSums::kNoColumn) {
      own.scalar = own.scalar + terms.on_own;
      other.scalar.lane[j] = sum_of(terms.on_other);
    }
    if constexpr (Pass::kForces) {
      const Vec3<Row> force = d * terms.force_over_r;
      own.force += force;
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) other.force[axis].lane[j] = -sum_of(force[axis]);
    }
    if constexpr (Pass::kEnergies) energies.add(terms);
    if constexpr (Pass::kClosePairs)
      if (HWY_UNLIKELY(any_lane(terms.is_close))) any_close |= close[j] = terms.is_close.bits();
  }
  enter_block<Pass>(
      tiles.tile_sums, tile.own,
      {StoredRow(own.scalar), {StoredRow(own.force.x), StoredRow(own.force.y), StoredRow(own.force.z)}});
  enter_block<Pass>(tiles.tile_sums, tile.other, other);
  if constexpr (Pass::kEnergies)
    enter_energies(sums, {sum_of(energies.vdw), sum_of(energies.coulomb), sum_of(energies.born)});
  if constexpr (Pass::kClosePairs)
    for (int j = 0; any_close != 0 && j < kBlockAtoms; ++j)
      for (uint32_t bits = close[j]; bits != 0; bits &= bits - 1)
        pass.add_close_pair(tile.own * kBlockAtoms + std::countr_zero(bits), tile.other * kBlockAtoms + j,
                            sums);
}

HWY_FLATTEN void add_centre(const SumSurface& surface, int centre, Neighbours& list, TileEnergies& sums) {
  const Tiles& tiles = surface.tiles;
  const int home = centre / kBlockAtoms, lane = centre % kBlockAtoms;
  TableRows no_rows;
  int count = 0;
  for (int block = 0; block < tiles.blocks; ++block) {
    if (!surface.may_touch(centre, block)) continue;
    uint32_t bits =
        SumSurface::touches(BlockPairs{tiles, no_rows, tiles.block[block], tiles.block[home], lane, 0})
            .bits();
    if (block == home) bits &= ~(1U << lane);
    for (; bits != 0; bits &= bits - 1)
      surface.enter(centre, block * kBlockAtoms + std::countr_zero(bits), count++, list);
  }
  count = std::min(count, kMostNeighbours);
  SurfaceTerms terms{};
  for (int first = 0; first < count; first += kBlockAtoms) {
    const Vec3<Row> offset{load_row(list.offset[0] + first), load_row(list.offset[1] + first),
                           load_row(list.offset[2] + first)};
    const Couple<Row> overlaps = SumSurface::sum_overlaps(list, count, offset, load_row(list.radius + first));
    const StoredRow covered(overlaps.first), weight(overlaps.second);
    for (int k = 0; k < std::min(kBlockAtoms, count - first); ++k)
      surface.finish_neighbour(centre, list, first + k, {covered.lane[k], weight.lane[k]}, terms);
  }
  surface.finish_centre(centre, terms, sums);
}

struct Loops {
  int threads;
  std::vector<int64_t>& thread_sums;  // all zero between calls

  template <class Pass>
  void operator()(const Pass& shared) const {
    in_parallel(shared, [](const Pass& pass, TileEnergies& sums) HWY_ATTR {
      TableRows rows;
      for (int which = 0; which < AtomBlock::kTables; ++which)
        rows[which].resize(pass.tiles.table[which].types);
      const int64_t count = pass.tiles.count();
#pragma omp for schedule(dynamic, kChunk) nowait
      for (int64_t index = 0; index < count; ++index)
        if (Tile tile{}; pass.tiles.find(index, tile) && pass.tiles.is_within(pass.reach(), tile))
          add_tile(pass, tile, rows, sums);
    });
  }

  template <class Pass, class PerAtom>
  void operator()(const PassThen<Pass, PerAtom>& both) const {
    (*this)(both.pass);
    for (int atom = 0; atom < both.per_atom.items(); ++atom) both.per_atom(atom);
  }

  void operator()(const SumSurface& shared) const {
    in_parallel(shared, [](const SumSurface& surface, TileEnergies& sums) HWY_ATTR {
      Neighbours list{};
      const int items = surface.items();
#pragma omp for schedule(dynamic, kChunk) nowait
      for (int item = 0; item < items; ++item) add_centre(surface, surface.centre_of(item), list, sums);
    });
  }

  // Gives each thread a copy of the kernel. The first thread sums into the kernel's TileSums, and the others
  // into private columns, which are added to the kernel's at the end.
  template <class Kernel, class Loop>
  void in_parallel(const Kernel& shared, Loop&& loop) const {
    const TileSums& tile_sums = shared.tiles.tile_sums;
    const int words = tile_sums.kColumns * tile_sums.rows;
    thread_sums.resize(static_cast<size_t>(threads - 1) * words);
#pragma omp parallel num_threads(threads)
    {
      Kernel kernel = shared;
      if (const size_t thread = omp_get_thread_num())
        kernel.tiles.tile_sums.word = &thread_sums[(thread - 1) * words];
      TileEnergies sums{};
      loop(kernel, sums);
      SumWords(sums).add_to(tile_sums.sums());
#pragma omp barrier
#pragma omp for schedule(static) nowait
      for (int first = 0; first < words; first += kBlockAtoms)
        for (size_t from = first; from < thread_sums.size(); from += words)
          for (int k = 0; k < kBlockAtoms; ++k)
            tile_sums.word[first + k] =
                wrapping_add(tile_sums.word[first + k], std::exchange(thread_sums[from + k], 0));
    }
  }
};

}  // namespace

void run_tiles(const TileKernel& kernel, int threads, std::vector<int64_t>& thread_sums) {
  std::visit(Loops{threads, thread_sums}, kernel.chosen);
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

HWY_EXPORT(run_tiles);

void run_tiles(const TileKernel& kernel, int threads, std::vector<int64_t>& thread_sums) {
  HWY_DYNAMIC_DISPATCH(run_tiles)(kernel, threads, thread_sums);
}

}  // namespace mdgpu::cpu
#endif
