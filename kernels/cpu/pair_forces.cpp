// Shares the pair search and the pair loop among threads. Each thread sums into forces of its own, of which
// it touches, and so takes memory for, only the blocks near the clusters that it has had.
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/pair_list.h"

namespace mdgpu::cpu {
namespace {

constexpr int kChunkClusters = 16;

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

struct alignas(64) Worker {
  SearchScratch search;
  LoopScratch loop{};
  std::unique_ptr<PairForce, Free> force;
  std::vector<uint8_t> touched;  // for each block
  alignas(64) std::atomic<int> next_chunk;
};

class CpuPairForces final : public PairForces {
 public:
  CpuPairForces(int threads, const PairModel& model, const Atoms& atoms, const Columns& columns)
      : model_(model),
        atoms_(atoms),
        columns_(columns),
        places_(columns.clusters * kClusterSize),
        blocks_(divide_up(places_, kBlockPlaces)),
        chunks_(divide_up(columns.clusters, kChunkClusters)),
        workers_(threads) {
    const int padded = places_ + kWidestVector;
    placed_.site.resize(padded);
    placed_.cluster_move.resize(columns.clusters);
    placed_.block_move.resize(blocks_);
    for (auto* array :
         {&placed_.lj_type, &placed_.plain, &placed_.point[0], &placed_.point[1], &placed_.point[2]})
      array->resize(padded);
    for (int type = 0; type < model.lj_types; ++type) {
      const LennardJones* row = model.lj + type * model.lj_types;
      type_has_lj_.push_back(std::any_of(row, row + model.lj_types, [](const LennardJones& lj) {
        return lj.repulsion != 0 || lj.attraction != 0;
      }));
    }
    for (Worker& worker : workers_) {
      worker.force.reset(static_cast<PairForce*>(std::calloc(padded, sizeof(PairForce))));
      if (!worker.force) throw std::bad_alloc();
      worker.loop.force = worker.force.get();
      worker.loop.lj_rows.resize(model.lj_types * kClusterSize);
      worker.search.excluded_by.resize(padded);
      worker.search.block_noted.resize(blocks_);
      worker.touched.resize(blocks_);
    }
  }

  void search() override {
    deal_chunks();
#pragma omp parallel num_threads(threads())
    {
#pragma omp for schedule(static)
      for (int place = 0; place < places_; ++place) {
        const int slot = columns_.slot_at[place];
        if (slot == kNoAtom) continue;
        const int type = atoms_.label[slot].lj_type;
        placed_.lj_type[place] = type;
        placed_.plain[place] = type_has_lj_[type] ? 0 : INT32_MIN;
        for (int axis = 0; axis < 3; ++axis) placed_.point[axis][place] = atoms_.site[slot].point[axis];
      }
      for_each_chunk([&](int chunk, Worker& worker) {
        const int end = std::min(columns_.clusters, (chunk + 1) * kChunkClusters);
        search_chunk(context(), chunk * kChunkClusters, end, worker.search, chunks_[chunk]);
      });
    }
  }

  void add_forces(Detail detail) override {
    Control& control = *atoms_.control;
    deal_chunks();
#pragma omp parallel num_threads(threads())
    {
      LoopScratch& loop = workers_[omp_get_thread_num()].loop;
      loop.sums = {};
      loop.shift[kDistantImage] = {kDistantShift, 0};
      for (int image = 0; image < kImages; ++image)
        loop.shift[image] = {control.cell.translation(control.list.image[image]).as<int32_t>(), 0};
#pragma omp for schedule(static)
      for (int block = 0; block < blocks_; ++block) refresh(block);

      for_each_chunk([&](int chunk, Worker& worker) {
        for (const int block : chunks_[chunk].blocks) worker.touched[block] = true;
        add_chunk_forces(context(), chunks_[chunk], detail >= Detail::virial, detail >= Detail::energy, loop);
      });
      if (detail >= Detail::virial) SumWords(loop.sums).add_to(&control.totals.pairs);
#pragma omp barrier
#pragma omp for schedule(static) nowait
      for (int block = 0; block < blocks_; ++block) collect(block);
    }
  }

 private:
  int threads() const { return static_cast<int>(workers_.size()); }
  PairContext context() const { return {model_, atoms_, columns_, placed_}; }
  int first_chunk(int thread) const { return static_cast<int>(chunks_.size() * thread / threads()); }

  void deal_chunks() {
    for (int thread = 0; thread < threads(); ++thread) workers_[thread].next_chunk = first_chunk(thread);
  }

  // A thread does its own stretch of space first, which keeps its caches warm, and then helps the others.
  template <class Work>
  void for_each_chunk(const Work& work) {
    const int self = omp_get_thread_num();
    for (int k = 0; k < threads(); ++k) {
      const int owner = (self + k) % threads(), end = first_chunk(owner + 1);
      std::atomic<int>& next = workers_[owner].next_chunk;
      for (int chunk = 0; next < end && (chunk = next++) < end;) work(chunk, workers_[self]);
    }
  }

  void refresh(int block) {
    constexpr int kClusters = kBlockPlaces / kClusterSize;
    const ListState& list = atoms_.control->list;
    float block_move = 0;
    for (int cluster = block * kClusters; cluster < std::min(columns_.clusters, (block + 1) * kClusters);
         ++cluster) {
      float move2 = 0;
      for (int place = cluster * kClusterSize; place < (cluster + 1) * kClusterSize; ++place) {
        const int slot = columns_.slot_at[place];
        if (slot == kNoAtom) break;
        const Site& site = placed_.site[place] = atoms_.site[slot];
        move2 = std::max(move2, list.move2(site.point, placed_.point_at(place)));
      }
      block_move = std::max(block_move, placed_.cluster_move[cluster] = sqrtf(move2));
    }
    placed_.block_move[block] = block_move;
  }

  void collect(int block) {
    const int first = block * kBlockPlaces, count = std::min(kBlockPlaces, places_ - first);
    PairForce sum[kBlockPlaces] = {};
    for (Worker& worker : workers_) {
      if (!std::exchange(worker.touched[block], false)) continue;
      PairForce* own = worker.force.get() + first;
      for (int k = 0; k < count; ++k)
        for (int axis = 0; axis < 4; ++axis)
          sum[k].axis[axis] = wrapping_add(sum[k].axis[axis], std::exchange(own[k].axis[axis], 0));
    }
    for (int k = 0; k < count; ++k)
      if (const int slot = columns_.slot_at[first + k]; slot != kNoAtom)
        atoms_.set_force(
            slot, atoms_.force_on(slot) + from_pair_units({sum[k].axis[0], sum[k].axis[1], sum[k].axis[2]}));
  }

  PairModel model_;
  Atoms atoms_;
  Columns columns_;
  int places_, blocks_;
  std::vector<bool> type_has_lj_;
  Placed placed_;
  std::vector<Chunk> chunks_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<PairForces> make_pair_forces(int threads, const PairModel& model, const Atoms& atoms,
                                             const Columns& columns) {
  return std::make_unique<CpuPairForces>(threads, model, atoms, columns);
}

}  // namespace mdgpu::cpu
