// PME on the CPU. Each thread spreads charges onto its own planes of the grid, and transforms those planes. A
// work queue shares out the other stages.
#include <omp.h>

#include <algorithm>
#include <cstring>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/fft.h"
#include "kernels/cpu/lazy_zeros.h"
#include "kernels/cpu/pair_list.h"
#include "kernels/cpu/work_queue.h"

namespace mdgpu::cpu {
namespace {

constexpr int kChunkPoints = 4 * kBlockPoints;

struct alignas(64) Worker {
  Fft::Scratch scratch;
  std::vector<int32_t*> charge_planes;
  PmeSums sums;
  GatherSums net;
};

class CpuPmeForces final : public PmeForces {
 public:
  CpuPmeForces(Backend& backend, int threads, const PmeModel& model)
      : backend_(backend),
        layout_{model, round_up(model.size.z + kRowOverhang, 8)},
        size_(model.size),
        planes_(model.planes(model.own_slabs)),
        rows_(model.rows(model.own_slabs)),
        fft_(layout_),
        influence_(static_cast<size_t>(size_.x) * rows_.size() * fft_.rows_stride()),
        work_queue_(threads) {
    for (int axis = 0; axis < 3; ++axis) moduli_[axis] = spline_moduli(size_[axis], model.order);
    moduli_[2].resize(model.spectrum_depth());
    moduli_[2].resize(fft_.rows_stride());
    for (int z = 0; z < fft_.rows_stride(); ++z) share_z_.push_back(wave_share(z, size_.z));
    for (int k = 0; k < size_.x + layout_.overhang(); ++k)
      potential_planes_.push_back(&potential_[row_start(k % size_.x, 0)]);
    for (int thread = 0; thread < threads; ++thread) workers_.push_back({fft_.make_scratch(), {}, {}, {}});
  }

  void spread(const Atoms& atoms, const Range& planes) override {
    slices_.resize(divide_up(atoms.owned, kBlockPoints));
#pragma omp parallel num_threads(work_queue_.threads())
    {
      note_slices(atoms);
      if (const Range part = part_for_thread(planes); part.size() > 0)
        spread_part(atoms, part, workers_[omp_get_thread_num()]);
    }
  }

  void transform_planes() override {
#pragma omp parallel num_threads(work_queue_.threads())
    for (auto [x, end] = part_for_thread(planes_); x < end; ++x) {
      for (int y = 0; y < size_.y; ++y) fold_overhang(x, y);
      fft_.plane_forward(x, &charges_[row_start(x, 0)], workers_[omp_get_thread_num()].scratch);
      std::fill_n(&charges_[row_start(x, 0)], size_.y * layout_.row, 0);
    }
    backend_.lap("SpreadAndTransformPlanes");
  }

  void convolve_rows(Detail detail, StepState* step_state) override {
    const Cell& cell = step_state->cell;
    const PmeGeometry geometry = PmeGeometry::of(layout_.model, cell);
    const bool same_cell = std::exchange(influence_lengths_, cell.lengths) == cell.lengths;
    share_out(rows_, 0, [&](int y, Worker& worker) {
      fft_.rows_forward(y, worker.scratch);
      float* influence = &influence_[static_cast<size_t>(y - rows_.first) * size_.x * fft_.rows_stride()];
      apply_influence(layout_.model, geometry,
                      {y, fft_.rows_stride(), worker.scratch.rows.get(), moduli_[0].data(), moduli_[1].data(),
                       moduli_[2].data(), share_z_.data(), influence, same_cell},
                      detail >= Detail::virial ? &worker.sums : nullptr);
      fft_.rows_backward(y, worker.scratch);
    });
    for (Worker& worker : workers_) SumWords(std::exchange(worker.sums, {})).add_to(&step_state->totals.pme);
    backend_.lap("ConvolveRows");
  }

  void transform_planes_back(const StepState* step_state) override {
    const bool is_skewed = PmeGeometry::of(layout_.model, step_state->cell).is_skewed();
    share_out(planes_, work_queue_.threads() / 2, [&](int x, Worker& worker) {
      fft_.plane_backward(x, is_skewed, &potential_[row_start(x, 0)], worker.scratch);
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

  // Pieces may overlap, so the threads finish one before they start the next.
  void move(GridMove move, const GridPieces& pieces, int32_t* message) override {
#pragma omp parallel num_threads(work_queue_.threads())
    for (int k = 0; k < pieces.count; ++k) {
      const GridBox box = pieces.piece[k].box;
#pragma omp for schedule(static)
      for (int row = 0; row < box.size.x * box.size.y; ++row)
        move_row(move, box.first.x + row / box.size.y, wrap_once(box.first.y + row % box.size.y, size_.y),
                 box, message + pieces.piece[k].offset + static_cast<size_t>(row) * box.size.z);
    }
    backend_.lap("MoveGridPieces");
  }

  int words_in_row_of_waves() const override { return fft_.row_floats(); }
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

  void note_slices(const Atoms& atoms) {
    const int count = atoms.owned;
#pragma omp for schedule(static)
    for (int first = 0; first < count; first += kBlockPoints) {
      uint64_t slices = 0;
      for (int k = first; k < std::min(count, first + kBlockPoints); ++k)
        slices |= slice_of(atoms.pme_point[k].fraction.x);
      slices_[first / kBlockPoints] = slices;
    }
  }

  size_t row_start(int x, int y) const { return x * layout_.plane() + static_cast<size_t>(y) * layout_.row; }

  void spread_part(const Atoms& atoms, const Range& planes, Worker& worker) {
    const int first = planes.first % size_.x;
    worker.charge_planes.clear();
    for (int k = 0; k < size_.x + layout_.overhang(); ++k) {
      const bool is_wanted = (k + size_.x - first) % size_.x < planes.size();
      worker.charge_planes.push_back(is_wanted ? &charges_[row_start(k % size_.x, 0)] : nullptr);
    }
    spread_charges(layout_, atoms, slices_.data(), {first, first + planes.size()},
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

  void move_row(GridMove move, int x, int y, const GridBox& box, int32_t* words) {
    // A row of the box is one run of the grid, or two if it wraps.
    const auto each_run = [&](auto* row, const auto& use) {
      const int before_edge = std::min(box.size.z, size_.z - box.first.z);
      use(row + box.first.z, words, before_edge);
      use(row, words + before_edge, box.size.z - before_edge);
    };
    const auto pack = [](const auto* grid, int32_t* to, int count) { std::memcpy(to, grid, 4 * count); };
    const auto unpack = [](auto* grid, const int32_t* from, int count) {
      std::memcpy(grid, from, 4 * count);
    };
    switch (move) {
      case GridMove::take_charges:
        fold_overhang(x, y);
        return each_run(&charges_[row_start(x, y)], [&](int32_t* grid, int32_t* to, int count) {
          pack(grid, to, count);
          std::fill_n(grid, count, 0);
        });
      case GridMove::add_charges:
        return each_run(&charges_[row_start(x, y)], [](int32_t* grid, const int32_t* from, int count) {
          for (int k = 0; k < count; ++k) grid[k] = wrapping_add(grid[k], from[k]);
        });
      case GridMove::pack_waves: return pack(fft_.waves(x, y), words, box.size.z);
      case GridMove::unpack_waves: return unpack(fft_.waves(x, y), words, box.size.z);
      case GridMove::pack_potential: return each_run(&potential_[row_start(x, y)], pack);
      case GridMove::unpack_potential:
        each_run(&potential_[row_start(x, y)], unpack);
        return fill_overhang(x, y);
    }
  }

  Backend& backend_;
  PmeLayout layout_;
  Vec3i size_;
  Range planes_, rows_;  // of this rank
  Fft fft_;
  LazyZeros<int32_t> charges_ = lazy_zeros<int32_t>(size_.x * layout_.plane());
  LazyZeros<float> potential_ = lazy_zeros<float>(size_.x * layout_.plane());
  std::vector<const float*> potential_planes_;  // for each x, including the overhang
  std::vector<float> moduli_[3], share_z_, influence_;
  Vec3d influence_lengths_{};     // of the cell that the influence function is for
  std::vector<uint64_t> slices_;  // for each block of points
  std::vector<Worker> workers_;
  WorkQueue work_queue_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, int threads, const PmeModel& model) {
  return std::make_unique<CpuPmeForces>(backend, threads, model);
}

}  // namespace mdgpu::cpu
