// PME on the CPU. Each thread spreads charges onto its own planes of the grid, and transforms those planes. A
// work queue shares out the other stages.
#include <omp.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/fft.h"
#include "kernels/cpu/lazy_zeros.h"
#include "kernels/cpu/work_queue.h"

namespace mdgpu::cpu {
namespace {

// A thread gathers forces for this many atoms at a time, and packs this many planes at a time. Unmeasured.
constexpr int kChunkPoints = 4 * kBlockPoints, kPlanesInTurn = 4;

struct alignas(64) Worker {
  std::vector<int32_t*> charge_planes;
  PmeSums sums;
  GatherSums net;
};

class CpuPmeForces final : public PmeForces {
 public:
  CpuPmeForces(Backend& backend, int threads, const PmeModel& model)
      : backend_(backend),
        layout_{model, round_up(model.size.z + kRowOverhang, kRowMultiple)},
        size_(model.size),
        planes_(model.planes()),
        rows_(model.rows()),
        convolution_(make_convolution(layout_, threads)),
        workers_(threads),
        work_queue_(threads) {
    for (int k = 0; k < size_.x + layout_.overhang(); ++k)
      potential_planes_.push_back(&potential_[row_start(k % size_.x, 0)]);
  }

  void spread(const PmeCharges& charges, const Range& planes) override {
    slices_.resize(divide_up(charges.count, kBlockPoints));
#pragma omp parallel num_threads(work_queue_.threads())
    {
      note_slices(charges);
      if (const Range part = part_for_thread(planes); part.size() > 0)
        spread_part(charges, part, workers_[omp_get_thread_num()]);
    }
  }

  void transform_planes(const Cell* cell) override {
    convolution_->set_cell(*cell);
#pragma omp parallel num_threads(work_queue_.threads())
    for (auto [x, end] = part_for_thread(planes_); x < end; ++x) {
      for (int y = 0; y < size_.y; ++y) fold_overhang(x, y);
      convolution_->transform_plane(x, &charges_[row_start(x, 0)], omp_get_thread_num());
      std::fill_n(&charges_[row_start(x, 0)], size_.y * layout_.row, 0);
    }
    backend_.lap("SpreadAndTransformPlanes");
  }

  void convolve_rows(const Cell* /*cell*/, PmeSums* sums) override {
    share_out({0, static_cast<int>(rows_.size())}, 0, [&](int k, Worker& worker) {
      convolution_->convolve_row(rows_[k], sums ? &worker.sums : nullptr, omp_get_thread_num());
    });
    if (sums)
      for (Worker& worker : workers_) SumWords(std::exchange(worker.sums, {})).add_to(sums);
    backend_.lap("ConvolveRows");
  }

  void transform_planes_back() override {
    share_out(planes_, work_queue_.threads() / 2, [&](int x, Worker& /*worker*/) {
      convolution_->transform_plane_back(x, &potential_[row_start(x, 0)], omp_get_thread_num());
      for (int y = 0; y < size_.y; ++y) fill_overhang(x, y);
    });
    backend_.lap("TransformPlanesBack");
  }

  void gather(const Atoms& atoms) override {
    const PmeGeometry geometry = PmeGeometry::of(layout_.model, atoms.step_state->cell);
    share_out({0, divide_up(atoms.owned, kChunkPoints)}, 0, [&](int chunk, Worker& worker) {
      gather_forces(layout_, geometry, atoms, potential_planes_.data(), chunk * kChunkPoints,
                    std::min<int>(atoms.owned, (chunk + 1) * kChunkPoints), worker.net);
    });
    for (Worker& worker : workers_)
      SumWords(std::exchange(worker.net, {})).add_to(&atoms.step_state->totals.gather);
    backend_.lap("GatherForces");
  }

  PmePotential potential() const override {
    return {&potential_[0], size_, layout_.model.order, static_cast<int>(layout_.plane()), layout_.row};
  }

  void pack(GridValues values, const GridPieces& pieces, const Outbox& outbox) override {
    auto* const message = reinterpret_cast<int32_t*>(outbox.start);
    for_each_run(pieces, message, [&](int x, int y, const GridBox& box, int32_t* words) {
      if (values == GridValues::waves)
        return convolution_->pack_waves(x, y, box.size.z / 2, reinterpret_cast<float*>(words));
      y = wrap_once(y, size_.y);
      if (values == GridValues::potential)
        return in_two_parts(&potential_[row_start(x, y)], box, words,
                            [](float* grid, int32_t* to, int count) { std::memcpy(to, grid, 4 * count); });
      fold_overhang(x, y);
      in_two_parts(&charges_[row_start(x, y)], box, words, [](int32_t* grid, int32_t* to, int count) {
        for (int k = 0; k < count; ++k) to[k] = std::exchange(grid[k], 0);
      });
    });
  }

  void unpack(GridValues values, const GridPieces& pieces, const int32_t* inbox) override {
    for_each_run(pieces, inbox, [&](int x, int y, const GridBox& box, const int32_t* words) {
      if (values == GridValues::waves)
        return convolution_->unpack_waves(x, y, box.size.z / 2, reinterpret_cast<const float*>(words));
      y = wrap_once(y, size_.y);
      if (values == GridValues::charges)
        return in_two_parts(&charges_[row_start(x, y)], box, words,
                            [](int32_t* grid, const int32_t* from, int count) {
                              for (int k = 0; k < count; ++k) grid[k] = wrapping_add(grid[k], from[k]);
                            });
      in_two_parts(&potential_[row_start(x, y)], box, words,
                   [](float* grid, const int32_t* from, int count) { std::memcpy(grid, from, 4 * count); });
      fill_overhang(x, y);
    });
  }

  void clear_charges() override { charges_ = lazy_zeros<int32_t>(size_.x * layout_.plane()); }

 private:
  template <class Work>
  void share_out(const Range& chunks, int first_thread, const Work& work) {
    work_queue_.distribute(chunks, first_thread);
#pragma omp parallel num_threads(work_queue_.threads())
    work_queue_.take([&](int chunk) { work(chunk, workers_[omp_get_thread_num()]); });
  }

  // The whole grid starts at the centre of the cell, but threads hold the atoms in order from its corner. So
  // its planes are handed out starting from the middle thread.
  Range part_for_thread(const Range& planes) const {
    const int running = omp_get_num_threads(), first = planes.size() == size_.x ? running / 2 : 0;
    return planes.part((omp_get_thread_num() + running - first) % running, running);
  }

  // Records which slices of the cell each block of charges lies in; see slice_of.
  void note_slices(const PmeCharges& charges) {
    const int count = charges.count;
#pragma omp for schedule(static)
    for (int first = 0; first < count; first += kBlockPoints) {
      uint64_t slices = 0;
      for (int k = first; k < std::min(count, first + kBlockPoints); ++k)
        slices |= slice_of(charges.points[k].fraction.x);
      slices_[first / kBlockPoints] = slices;
    }
  }

  size_t row_start(int x, int y) const { return x * layout_.plane() + static_cast<size_t>(y) * layout_.row; }

  void spread_part(const PmeCharges& charges, const Range& planes, Worker& worker) {
    const int first = planes.first % size_.x;
    worker.charge_planes.clear();
    for (int k = 0; k < size_.x + layout_.overhang(); ++k) {
      const bool is_wanted = (k + size_.x - first) % size_.x < planes.size();
      worker.charge_planes.push_back(is_wanted ? &charges_[row_start(k % size_.x, 0)] : nullptr);
    }
    spread_charges(layout_, charges, slices_.data(), {first, first + planes.size()},
                   worker.charge_planes.data());
  }

  // Moves the charges that belong to a row out of the overhang.
  void fold_overhang(int x, int y) {
    int32_t* const row = &charges_[row_start(x, y)];
    if (y < layout_.overhang()) move_charges(&charges_[row_start(x, size_.y + y)], layout_.row, row);
    move_charges(row + size_.z, layout_.overhang(), row);
  }

  static void move_charges(int32_t* from, int count, int32_t* to) {
    for (int k = 0; k < count; ++k) to[k] = wrapping_add(to[k], std::exchange(from[k], 0));
  }

  // Copies a row of the potential into the overhang.
  void fill_overhang(int x, int y) {
    float* const row = &potential_[row_start(x, y)];
    for (int z = 0; z < layout_.overhang(); ++z) row[size_.z + z] = row[z];
    if (y < layout_.overhang()) std::copy_n(row, layout_.row, &potential_[row_start(x, size_.y + y)]);
  }

  // Pieces may overlap, so each plane is left to one thread.
  template <class Word, class Use>
  void for_each_run(const GridPieces& pieces, Word* message, const Use& use) {
#pragma omp parallel num_threads(work_queue_.threads())
    for (const auto& [box, rank, first_run, offset, origin] : std::span(pieces.piece, pieces.count))
      for (int i = 0; i < box.size.x; ++i) {
        if ((box.first.x + i) / kPlanesInTurn % omp_get_num_threads() != omp_get_thread_num()) continue;
        for (int j = 0; j < box.size.y; ++j)
          use(box.first.x + i, box.first.y + j, box,
              message + offset + (int64_t{i} * box.size.y + j) * box.size.z);
      }
    backend_.lap("MoveGridPieces");
  }

  // A run of a box may wrap round the edge of the grid.
  void in_two_parts(auto* row, const GridBox& box, auto* words, const auto& use) const {
    const int before_edge = std::min(box.size.z, size_.z - box.first.z);
    use(row + box.first.z, words, before_edge);
    use(row, words + before_edge, box.size.z - before_edge);
  }

  Backend& backend_;
  PmeLayout layout_;
  Vec3i size_;
  Range planes_;           // of this rank
  std::vector<int> rows_;  // likewise
  std::unique_ptr<Convolution> convolution_;
  LazyZeros<int32_t> charges_ = lazy_zeros<int32_t>(size_.x * layout_.plane());
  LazyZeros<float> potential_ = lazy_zeros<float>(size_.x * layout_.plane());
  std::vector<const float*> potential_planes_;  // for each x, including the overhang
  std::vector<uint64_t> slices_;                // for each block of points
  std::vector<Worker> workers_;
  WorkQueue work_queue_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, int threads, const PmeModel& model) {
  return std::make_unique<CpuPmeForces>(backend, threads, model);
}

}  // namespace mdgpu::cpu
