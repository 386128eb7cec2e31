// The GPU's loops for a system without a box. A warp takes one tile, or one centre of the surface area.
#include <algorithm>

#include "kernels/cuda/runtime.h"
#include "kernels/implicit/solvent_kernels.h"

namespace mdgpu::cuda {
namespace {

static_assert(kBlockAtoms == kWarp);

// These constants are unmeasured. In a small system each warp has one tile. In a large system each warp takes
// many tiles, and skips most of them.
constexpr int kThreads = 128, kWarps = kThreads / kWarp;
constexpr int64_t kMostTileBlocks = 1 << 14;

// Each lane keeps one atom of the own block. The other block's atoms rotate round the warp with their sums.
template <class Pass>
__device__ __forceinline__ void add_tile(const Pass& pass, Tile tile, TileEnergies& sums) {
  const Tiles& tiles = pass.tiles;
  const int lane = lane_index();
  const uint32_t* exclusions = Pass::kClosePairs ? tiles.exclusions_between(tile.own, tile.other) : nullptr;
  const uint32_t excluded = exclusions ? exclusions[lane] : 0;
  const int first_partner = tile.own == tile.other ? lane + 1 : 0;
  AtomSums<float> own{}, other{};
  EnergySums<float> energies;
  uint32_t close = 0;
  TilePair pair = TilePair::of(tiles, tile.own * kWarp + lane, tile.other * kWarp);
  MDGPU_NO_UNROLL
  for (int turn = 0; turn < kWarp; ++turn) {
    const int j = pair.other_lane = (lane + turn) & (kWarp - 1);
    pair.excluded = (excluded >> j & 1) != 0;
    const Vec3f d = displacement(pair);
    PairTerms<float> terms{};
    pass(pair, either(j < first_partner, square(kOutOfReach), kept_apart(distance2(d))), terms);
    if constexpr (Pass::kColumn != TileSums::kNoColumn) {
      own.scalar += terms.on_own;
      other.scalar = __shfl_sync(kAllLanes, other.scalar + terms.on_other, lane + 1);
    }
    if constexpr (Pass::kForces) {
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        own.force[axis] = mul_add(terms.force_over_r, d[axis], own.force[axis]);
        other.force[axis] =
            __shfl_sync(kAllLanes, mul_add(-terms.force_over_r, d[axis], other.force[axis]), lane + 1);
      }
    }
    if constexpr (Pass::kEnergies) energies.add(terms);
    if (terms.is_close) close |= 1U << j;
  }
  enter_sums<Pass>(tiles.tile_sums, tile.own * kWarp + lane, own);
  enter_sums<Pass>(tiles.tile_sums, tile.other * kWarp + lane, other);
  if constexpr (Pass::kEnergies) enter_energies(sums, energies);
  if constexpr (Pass::kClosePairs)
    for (; close != 0; close &= close - 1)
      pass.add_close_pair(tile.own * kWarp + lane, tile.other * kWarp + __ffs(static_cast<int>(close)) - 1,
                          sums);
}

template <class Pass>
__global__ void __launch_bounds__(kThreads) for_each_tile(const __grid_constant__ Pass pass, int64_t count) {
  TileEnergies sums{};
  for (int64_t index = thread_index() / kWarp; index < count; index += int64_t{gridDim.x} * kWarps)
    if (Tile tile{}; pass.tiles.find(index, tile) && pass.tiles.is_within(pass.reach(), tile))
      add_tile(pass, tile, sums);
  if constexpr (Pass::kEnergies) add_block_sums<kThreads>(sums, pass.tiles.tile_sums.sums());
}

// Counts a tile for one of its blocks, and returns whether that was the block's last. The whole warp must
// call this. A block meets each other block once, and itself.
__device__ __forceinline__ bool completes(const Tiles& tiles, int block) {
  const auto last = static_cast<unsigned>(tiles.blocks - 1);
  const unsigned before = lane_index() == 0 ? atomicInc(&tiles.finished_tiles[block], last) : 0;
  return __shfl_sync(kAllLanes, before, 0) == last;
}

// Each warp has one tile.
template <class Pass, class PerAtom>
__global__ void __launch_bounds__(kThreads)
    for_tile_then_atoms(const __grid_constant__ PassThen<Pass, PerAtom> both, int count) {
  const Tiles& tiles = both.pass.tiles;
  const auto index = static_cast<int>(thread_index() / kWarp);
  Tile tile{};
  if (index >= count || !tiles.find(index, tile)) return;
  if (TileEnergies sums{}; tiles.is_within(both.pass.reach(), tile)) add_tile(both.pass, tile, sums);
  __syncwarp();  // The first lane counts for all, so its fences must lie between the others and the count.
  __threadfence();
  MDGPU_NO_UNROLL
  for (int side = tile.own == tile.other; side < 2; ++side) {
    const int block = side == 0 ? tile.own : tile.other, atom = block * kBlockAtoms + lane_index();
    if (!completes(tiles, block)) continue;
    __threadfence();
    __syncwarp();
    if (atom < tiles.atoms) both.per_atom(atom);
  }
}

// The lanes test 32 blocks at once, and then the atoms of each block that is near the centre.
__device__ __forceinline__ int find_neighbours(const SumSurface& surface, int centre, Neighbours& list) {
  const int lane = lane_index(), blocks = surface.tiles.blocks;
  int count = 0;
  for (int first = 0; first < blocks; first += kWarp) {
    unsigned near =
        __ballot_sync(kAllLanes, first + lane < blocks && surface.may_touch(centre, first + lane));
    for (; near != 0; near &= near - 1) {
      const int atom = (first + __ffs(static_cast<int>(near)) - 1) * kBlockAtoms + lane;
      const bool touches = atom != centre && SumSurface::touches(surface.pair_of(atom, centre));
      const unsigned lanes = __ballot_sync(kAllLanes, touches);
      if (touches) surface.enter(centre, atom, count + lanes_below(lanes), list);
      count += __popc(lanes);
    }
  }
  __syncwarp();
  return min(count, kMostNeighbours);
}

__global__ void __launch_bounds__(kWarp) for_each_centre(const __grid_constant__ SumSurface surface) {
  MDGPU_SHARED(Neighbours, list);
  const int centre = surface.centre_of(static_cast<int>(blockIdx.x));
  const int count = find_neighbours(surface, centre, list);
  SurfaceTerms terms{};
  for (int place = lane_index(); place < count; place += kWarp) {
    const Vec3f offset{list.offset[0][place], list.offset[1][place], list.offset[2][place]};
    surface.finish_neighbour(centre, list, place,
                             SumSurface::sum_overlaps(list, count, offset, list.radius[place]), terms);
  }
  terms.energy.raw = warp_sum(terms.energy.raw);
  MDGPU_UNROLL
  for (int axis = 0; axis < 3; ++axis) terms.force[axis].raw = warp_sum(terms.force[axis].raw);
  if (lane_index() > 0) return;
  TileEnergies sums{};
  surface.finish_centre(centre, terms, sums);
  SumWords(sums).add_to(surface.tiles.tile_sums.sums());
}

struct TileLauncher {
  const Queue& queue;

  template <class Pass>
  void operator()(const Pass& pass) const {
    const int64_t count = pass.tiles.count(),
                  blocks = std::min((count + kWarps - 1) / kWarps, kMostTileBlocks);
    queue.launch(for_each_tile<Pass>, static_cast<int>(blocks), kThreads, pass, count);
  }

  template <class Pass, class PerAtom>
  void operator()(const PassThen<Pass, PerAtom>& both) const {
    const auto count = static_cast<int>(both.pass.tiles.count());
    queue.launch(for_tile_then_atoms<Pass, PerAtom>, divide_up(count, kWarps), kThreads, both, count);
  }

  void operator()(const SumSurface& surface) const {
    queue.launch(for_each_centre, surface.items(), kWarp, surface);
  }
};

}  // namespace

void run_tiles(const Queue& queue, const TileKernel& kernel) {
  std::visit(TileLauncher{queue}, kernel.chosen);
}

}  // namespace mdgpu::cuda
