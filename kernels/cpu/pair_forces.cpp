// Shares the neighbour search and the pair loop among threads. Each thread sums into a force array of its
// own, but touches only the blocks near the clusters that it has handled, so only those blocks take memory.
#include <omp.h>

#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/lazy_zeros.h"
#include "kernels/cpu/pair_list.h"
#include "kernels/cpu/work_queue.h"

namespace mdgpu::cpu {
namespace {

constexpr int kChunkClusters = 16;  // in a thread's unit of work; unmeasured
// Each thread gets at least this many chunks between two stages, or some threads would idle. Unmeasured.
constexpr int kPartChunks = 4;
constexpr int kBlockClusters = kBlockPlaces / kClusterSize;

struct alignas(64) Worker {
  LoopScratch loop{};
  SearchScratch search{};
  LazyZeros<PairForce> force;
  LazyZeros<uint8_t> excluded_by;
  std::vector<uint8_t> touched;  // for each block
};

// The pair loop prefetches each list but a chunk's first.
MDGPU_INLINE void prefetch_chunk(const Chunk& chunk) {
  if (chunk.clusters.empty()) return;
  prefetch(chunk.blocks.data(), chunk.blocks.size());
  prefetch(chunk.clusters.data(), 2);
  prefetch(chunk.masks.data(), kWidestVector);
}

class CpuPairForces final : public PairForces {
 public:
  CpuPairForces(Backend& backend, int threads, const PairModel& model, Rounding rounding)
      : backend_(backend), model_(model), workers_(threads), work_queue_(threads) {
    const int types = model.lj_types, tables = model.lj_form == LjForm::with_r4 ? 2 : 1;
    for (Worker& worker : workers_) {
      worker.loop.lj_rows.resize(tables * types * kClusterSize);
      worker.loop.rounds_as_gpu = rounding == Rounding::as_gpu;
    }
  }

  void bind(const Atoms& atoms, const Columns& columns, const Exclusions& exclusions) override {
    atoms_ = atoms;
    columns_ = columns;
    model_.exclusions = exclusions;
  }

  void refresh(const Work& sort) override {
    if (!atoms_.step_state->list.stale) return;
    sort();
    count_clusters();
    search();
    backend_.lap("SearchPairs");
  }

  // The own pairs must be begun before the halo pairs, since that call refreshes the owned atoms' copies.
  void add_forces(Detail detail, PairSet set, const OverlappedWork& overlapped) override {
    const Range chunks = set == PairSet::own ? Range{0, own_chunks_} : Range{own_chunks_, all_chunks_};
    const int parts = static_cast<int>(overlapped.stages.size()) + 1;
    const int unit = kPartChunks * threads(), units = divide_up(chunks.size(), unit);
    for (int part = 0; part < parts; ++part) {
      if (part > 0) {
        backend_.lap("PairForces");
        overlapped.stages[part - 1]();
      }
      const auto [first, end] = Range{0, units}.part(part, parts);
      work_queue_.distribute({chunks.first + first * unit, std::min(chunks.end, chunks.first + end * unit)});
#pragma omp parallel num_threads(threads()) if (units > 0 && (part == 0 || first < end))
      {
        if (part == 0) refresh_blocks(clusters_of(columns_, set));
        take_chunks(detail, overlapped.poll);
        if (part == parts - 1 && units > 0) collect_blocks();
      }
    }
  }

 private:
  int threads() const { return static_cast<int>(workers_.size()); }
  PairContext context() const { return {model_, atoms_, columns_, placed_}; }

  // All threads call the next three functions together.
  void refresh_blocks(const Range& clusters) {
#pragma omp for schedule(static)
    for (int block = clusters.first / kBlockClusters; block < divide_up(clusters.end, kBlockClusters);
         ++block)
      refresh_block(block, clusters.end);
  }

  void take_chunks(Detail detail, const Work& poll) {
    StepState& step_state = *atoms_.step_state;
    const int thread = omp_get_thread_num();
    LoopScratch& loop = workers_[thread].loop;
    loop.sums = {};
    loop.takes_census = detail >= Detail::energy && backend_.profile();
    loop.census = {};
    for (int image = 0; image < kImages; ++image)
      loop.shift[image] = {step_state.cell.translation(step_state.list.image[image]).as<int32_t>(), 0};
    work_queue_.take([&](int chunk) {
      if (thread == 0 && poll) poll();
      if (chunk + 1 < all_chunks_) prefetch_chunk(chunks_[chunk + 1]);
      for (const int block : chunks_[chunk].blocks) workers_[thread].touched[block] = true;
      add_chunk_forces(context(), chunks_[chunk], detail >= Detail::virial, detail >= Detail::energy, loop);
    });
    if (detail >= Detail::virial) SumWords(loop.sums).add_to(&step_state.totals.pairs);
    if (loop.takes_census) SumWords(loop.census).add_to(backend_.profile()->census);
  }

  void collect_blocks() {
#pragma omp barrier
#pragma omp for schedule(static) nowait
    for (int block = 0; block < blocks_; ++block) collect(block);
  }

  void count_clusters() {
    if (const Bins& bins = columns_.bins; columns_.sets > 1) {
      columns_.own_clusters = Count(bins.start[bins.count()] / kClusterSize);
      columns_.clusters = Count(bins.start[2 * bins.count()] / kClusterSize);
    }
    places_ = columns_.clusters * kClusterSize;
    blocks_ = divide_up(places_, kBlockPlaces);
    own_chunks_ = divide_up(columns_.own_clusters, kChunkClusters);
    all_chunks_ = own_chunks_ + divide_up(columns_.clusters - columns_.own_clusters, kChunkClusters);
    chunks_.resize(all_chunks_);
    if (places_ + kWidestVector > std::ssize(placed_.pair_atom))
      reserve(places_ + (placed_.pair_atom.empty() ? 0 : places_ / 8));
    placed_.pair_atom[places_] = {{kGapCoordinate, 0, 0}, 0};
    placed_.padding = make_entry(places_, 0);
  }

  void search() {
    work_queue_.distribute({0, all_chunks_});
#pragma omp parallel num_threads(threads())
    {
#pragma omp for schedule(static)
      for (int place = 0; place < places_; ++place) {
        const int slot = columns_.slot_at[place];
        placed_.point[0][place] = kGapCoordinate;
        if (slot == kNoAtom) continue;
        const int type = atoms_.parameters[slot].lj_type;
        placed_.lj_type[place] = type;
        placed_.plain[place] = type == model_.plain_type() ? INT32_MIN : 0;
        for (int axis = 0; axis < 3; ++axis) placed_.point[axis][place] = atoms_.pair_atom[slot].point[axis];
      }
      work_queue_.take([&](int chunk) {
        const bool own = chunk < own_chunks_;
        const Range all = clusters_of(columns_, own ? PairSet::own : PairSet::halo);
        const int first = all.first + (own ? chunk : chunk - own_chunks_) * kChunkClusters;
        search_chunk(context(), first, std::min(all.end, first + kChunkClusters),
                     workers_[omp_get_thread_num()].search, chunks_[chunk]);
      });
    }
  }

  void reserve(int places) {
    const int padded = places + kWidestVector, blocks = divide_up(places, kBlockPlaces);
    placed_.pair_atom.resize(padded);
    placed_.cluster_move.resize(divide_up(places, kClusterSize));
    placed_.block_move.resize(blocks);
    for (auto* array :
         {&placed_.lj_type, &placed_.plain, &placed_.point[0], &placed_.point[1], &placed_.point[2]})
      array->resize(padded);
    for (Worker& worker : workers_) {
      worker.force = lazy_zeros<PairForce>(padded);
      worker.excluded_by = lazy_zeros<uint8_t>(padded);
      worker.loop.force = worker.force.get();
      worker.search.excluded_by = worker.excluded_by.get();
      worker.search.block_noted.resize(blocks);
      worker.touched.resize(blocks);
    }
  }

  // The slot to prefetch, which is that of the same place in the next block.
  int slot_ahead(int place) const { return columns_.slot_at[std::min(place + kBlockPlaces, places_ - 1)]; }

  // Copies a block's present positions by place, and finds how far its atoms have moved since the build.
  void refresh_block(int block, int end_cluster) {
    const ListState& list = atoms_.step_state->list;
    float block_move = 0;
    for (int cluster = block * kBlockClusters; cluster < std::min(end_cluster, (block + 1) * kBlockClusters);
         ++cluster) {
      float move2 = 0;
      for (int place = cluster * kClusterSize; place < (cluster + 1) * kClusterSize; ++place) {
        const int slot = columns_.slot_at[place];
        if (slot == kNoAtom) break;
        prefetch(atoms_.pair_atom + slot_ahead(place));
        prefetch_to_write(placed_.pair_atom.data() + place + kBlockPlaces);
        const PairAtom& pair_atom = placed_.pair_atom[place] = atoms_.pair_atom[slot];
        move2 = std::max(move2, list.move2(pair_atom.point, placed_.point_at(place)));
      }
      block_move = std::max(block_move, placed_.cluster_move[cluster] = sqrtf(move2));
    }
    placed_.block_move[block] = block_move;
  }

  // Adds the threads' forces on a block to the atoms, and clears the threads' arrays.
  void collect(int block) {
    const int first = block * kBlockPlaces, count = std::min(kBlockPlaces, places_ - first);
    if (std::ranges::none_of(workers_, [&](const Worker& worker) { return worker.touched[block]; })) return;
    PairForce sum[kBlockPlaces] = {};
    for (Worker& worker : workers_) {
      if (!std::exchange(worker.touched[block], false)) continue;
      PairForce* own = worker.force.get() + first;
      for (int k = 0; k < kBlockPlaces; k += kCacheLine / sizeof(PairForce))
        prefetch_to_write(own + kBlockPlaces + k);
      for (int k = 0; k < count; ++k)
        for (int axis = 0; axis < 4; ++axis)
          sum[k].axis[axis] = wrapping_add(sum[k].axis[axis], std::exchange(own[k].axis[axis], 0));
    }
    for (int k = 0; k < count; k += 2)
      for (int axis = 0; axis < 3; ++axis)
        prefetch_to_write(atoms_.force + axis * atoms_.capacity + slot_ahead(first + k));
    for (int k = 0; k < count; ++k)
      if (const int slot = columns_.slot_at[first + k]; slot != kNoAtom)
        atoms_.set_force(
            slot, atoms_.force_on(slot) + from_pair_units({sum[k].axis[0], sum[k].axis[1], sum[k].axis[2]}));
  }

  Backend& backend_;
  PairModel model_;
  Atoms atoms_{};
  Columns columns_{};
  int places_ = 0, blocks_ = 0, own_chunks_ = 0, all_chunks_ = 0;
  Placed placed_;
  std::vector<Chunk> chunks_;
  std::vector<Worker> workers_;
  WorkQueue work_queue_;
};

}  // namespace

std::unique_ptr<PairForces> make_pair_forces(Backend& backend, int threads, const PairModel& model,
                                             Rounding rounding) {
  return std::make_unique<CpuPairForces>(backend, threads, model, rounding);
}

}  // namespace mdgpu::cpu
