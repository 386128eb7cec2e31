// The sort of a whole system into columns, in one kernel that returns at once unless the neighbour list is
// stale. That costs a step about 1 µs on an H100, where a graph's conditional node costs 6 µs.
#include <algorithm>

#include "kernels/cuda/pair_list.h"

namespace mdgpu::cuda {
namespace {

constexpr int kSortThreads = 256, kSortBlocksPerMultiprocessor = 4;

__device__ void copy_to_place(const PairList& list, int slot) {
  const AtomParameters parameters = list.atoms.parameters[slot];
  list.point_at[list.columns.place_of[slot]] = {list.atoms.pair_atom[slot].point, slot};
  list.parameters_at[list.columns.place_of[slot]] = {parameters.id, parameters.lj_type};
}

__global__ void __launch_bounds__(kSortThreads) copy_by_place(const __grid_constant__ PairList list) {
  const auto place = static_cast<int>(thread_index());
  if (place >= list.columns.clusters * kClusterSize) return;
  if (const int slot = list.columns.slot_at[place]; slot != kNoAtom)
    copy_to_place(list, slot);
  else
    list.point_at[place].slot = kNoAtom;
}

// The whole warp must call these two.
__device__ int sum_of(const int* values, int count) {
  int sum = 0;
  for (int k = lane_index(); k < count; k += kWarp) sum += values[k];
  return __reduce_add_sync(kAllLanes, sum);
}

__device__ void number_bins(const Bins& bins, int column, int first) {
  for (int z = lane_index(); z - lane_index() < bins.shape.z; z += kWarp) {
    const int bin = column * bins.shape.z + z, atoms = z < bins.shape.z ? bins.population[bin] : 0;
    const int end = first + warp_prefix_sum(atoms);
    if (z < bins.shape.z) bins.start[bin] = end - atoms;
    first = __shfl_sync(kAllLanes, end, kWarp - 1);
  }
}

enum Stage { kClear, kBin, kMeasureColumns, kNumberBins, kPlace, kStages };

// One block's part of a stage.
__device__ __forceinline__ void take_part(const PairList& list, int stage, int part) {
  const Columns& columns = list.columns;
  const Bins& bins = columns.bins;
  const int thread = part * kSortThreads + static_cast<int>(threadIdx.x);
  const int threads = static_cast<int>(gridDim.x) * kSortThreads, column_count = bins.shape.x * bins.shape.y;
  if (stage == kClear) {
    const ClearColumns clear{columns, list.atoms.step_state, {}, false};
    for (int item = thread; item < clear.items(); item += threads) {
      clear(item);
      if (item < clear.places()) list.point_at[item].slot = kNoAtom;
    }
  } else if (stage == kBin) {
    for (int slot = thread; slot < list.atoms.count; slot += threads)
      BinAtoms{columns, list.atoms, list.atoms.count}(slot);
  } else if (stage == kPlace) {
    for (int slot = thread; slot < list.atoms.count; slot += threads) {
      PlaceAtoms{columns, list.atoms.count}(slot);
      copy_to_place(list, slot);
    }
  } else {
    for (int column = thread / kWarp; column < column_count; column += threads / kWarp) {
      if (stage == kMeasureColumns) {
        const int atoms = sum_of(bins.population + column * bins.shape.z, bins.shape.z);
        if (lane_index() == 0) list.column_places[column] = round_up(atoms, kClusterSize);
        continue;
      }
      const int first = sum_of(list.column_places, column);
      number_bins(bins, column, first);
      if (column == column_count - 1 && lane_index() == 0)
        bins.start[bins.count()] = first + list.column_places[column];
    }
  }
}

// Each block draws tickets for parts of the stages, in order, and waits until the previous stage is finished.
// A block waits only for blocks that are already running, so not all blocks need be on the GPU at once. The
// last ticket resets the counters to 0.
__global__ void __launch_bounds__(kSortThreads, kSortBlocksPerMultiprocessor)
    sort_if_stale(const __grid_constant__ PairList list) {
  if (!list.atoms.step_state->list.stale) return;
  MDGPU_SHARED(unsigned, drawn);
  Tickets& tickets = *list.tickets;
  const unsigned parts = gridDim.x, all = kStages * parts, last = all + parts - 1;
  for (;;) {
    if (threadIdx.x == 0) {
      const unsigned ticket = drawn = atomicInc(&tickets.sort, last);
      if (ticket == last) atomicExch(&tickets.sorted, 0U);
      if (ticket < all) spin_until(&tickets.sorted, ticket / parts * parts);
      __threadfence();
    }
    __syncthreads();
    const unsigned ticket = drawn;
    if (ticket >= all) return;
    take_part(list, static_cast<int>(ticket / parts), static_cast<int>(ticket % parts));
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(&tickets.sorted, 1);
      __threadfence();  // before the next ticket, which may lead to the counter being reset
    }
  }
}

}  // namespace

void launch_copy_by_place(const Queue& queue, const PairList& list) {
  queue.launch(copy_by_place, divide_up(list.columns.clusters * kClusterSize, kSortThreads), kSortThreads,
               list);
}

void launch_sort_if_stale(const Queue& queue, const PairList& list) {
  const int blocks = divide_up(list.columns.clusters * kClusterSize, kSortThreads);
  queue.launch(sort_if_stale, std::min(blocks, kSortBlocksPerMultiprocessor * queue.multiprocessors),
               kSortThreads, list);
}

}  // namespace mdgpu::cuda
