// PME on the CPU. Each thread spreads charges onto its own planes of the grid, and transforms those planes. A
// work queue shares out the other stages.
#include <omp.h>

#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/fft.h"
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
  CpuPmeForces(Backend& backend, int threads, const PmeModel& model, Transposer* transposer)
      : backend_(backend),
        layout_{model, round_up(model.size.z + kRowOverhang, 8)},
        size_(model.size),
        planes_(model.planes(model.slab)),
        rows_(model.rows(model.slab)),
        fft_(layout_, transposer),
        charges_(planes_.size() * layout_.plane()),
        potential_(charges_.size() + layout_.plane()),
        influence_(static_cast<size_t>(size_.x) * rows_.size() * fft_.rows_stride()),
        work_queue_(threads) {
    for (int axis = 0; axis < 3; ++axis) moduli_[axis] = spline_moduli(size_[axis], model.order);
    moduli_[2].resize(model.spectrum_depth());
    moduli_[2].resize(fft_.rows_stride());
    for (int z = 0; z < fft_.rows_stride(); ++z) share_z_.push_back(wave_share(z, size_.z));
    for (int k = 0; k < size_.x + layout_.overhang(); ++k)
      potential_planes_.push_back(
          &potential_[plane_start(planes_.holds(k % size_.x) ? k % size_.x : planes_.end)]);
    for (int thread = 0; thread < threads; ++thread) workers_.push_back({fft_.make_scratch(), {}, {}, {}});
  }

  void add_forces(Detail detail, const PmeCharges& charges) override {
    StepState& step_state = *charges.atoms.step_state;
    const PmeGeometry geometry = PmeGeometry::of(layout_.model, step_state.cell);
    const bool same_cell =
        std::exchange(influence_lengths_, step_state.cell.lengths) == step_state.cell.lengths;
    // The grid starts at the centre of the cell, but threads hold the atoms in order from its corner. So the
    // planes are handed out starting from the middle thread.
    const int threads = work_queue_.threads(), first_thread = threads / 2;
    slices_.resize(divide_up(charges.count, kBlockPoints));
#pragma omp parallel num_threads(threads)
    {
      note_slices(charges);
      const int thread = omp_get_thread_num(), running = omp_get_num_threads();
      const Range planes = planes_.part((thread + running - running / 2) % running, running);
      if (planes.size() > 0) spread(charges, planes, workers_[thread]);
      for (int x = planes.first; x < planes.end; ++x) transform_plane(x, workers_[thread].scratch);
    }
    backend_.lap("SpreadAndTransformPlanes");
    fft_.pass_to_rows();
    share_out(rows_, 0, [&](int y, Worker& worker) {
      fft_.rows_forward(y, worker.scratch);
      float* influence = &influence_[static_cast<size_t>(y - rows_.first) * size_.x * fft_.rows_stride()];
      apply_influence(layout_.model, geometry,
                      {y, fft_.rows_stride(), worker.scratch.rows.get(), moduli_[0].data(), moduli_[1].data(),
                       moduli_[2].data(), share_z_.data(), influence, same_cell},
                      detail >= Detail::virial ? &worker.sums : nullptr);
      fft_.rows_backward(y, worker.scratch);
    });
    backend_.lap("ConvolveRows");
    fft_.pass_to_planes();
    share_out(planes_, first_thread,
              [&](int x, Worker& worker) { transform_plane_back(x, geometry.is_skewed(), worker.scratch); });
    backend_.lap("TransformPlanesBack");
    share_out({0, divide_up(charges.count, kChunkPoints)}, 0, [&](int chunk, Worker& worker) {
      gather_forces(layout_, geometry, charges, potential_planes_.data(), chunk * kChunkPoints,
                    std::min(charges.count, (chunk + 1) * kChunkPoints), worker.net);
    });
    for (Worker& worker : workers_) {
      SumWords(std::exchange(worker.sums, {})).add_to(&step_state.totals.pme);
      SumWords(std::exchange(worker.net, {})).add_to(charges.net);
    }
    backend_.lap("GatherForces");
  }

 private:
  template <class Work>
  void share_out(const Range& chunks, int first_thread, const Work& work) {
    work_queue_.distribute(chunks, first_thread);
#pragma omp parallel num_threads(work_queue_.threads())
    work_queue_.take([&](int chunk) { work(chunk, workers_[omp_get_thread_num()]); });
  }

  void note_slices(const PmeCharges& charges) {
#pragma omp for schedule(static)
    for (int first = 0; first < charges.count; first += kBlockPoints) {
      uint64_t slices = 0;
      for (int k = first; k < std::min(charges.count, first + kBlockPoints); ++k)
        slices |= slice_of(charges.point[k].fraction.x);
      slices_[first / kBlockPoints] = slices;
    }
  }

  size_t plane_start(int x) const { return (x - planes_.first) * layout_.plane(); }

  void spread(const PmeCharges& charges, const Range& planes, Worker& worker) {
    worker.charge_planes.clear();
    for (int k = 0; k < size_.x + layout_.overhang(); ++k) {
      const int x = k % size_.x;
      worker.charge_planes.push_back(planes.holds(x) ? &charges_[plane_start(x)] : nullptr);
    }
    spread_charges(layout_, charges, slices_.data(), planes, worker.charge_planes.data());
  }

  // Folds the overhangs back into the plane, transforms it, and clears its charges for the next step.
  void transform_plane(int x, Fft::Scratch& scratch) {
    int32_t *const plane = &charges_[plane_start(x)], *const end = plane + size_.y * layout_.row;
    const int overhang = layout_.overhang(), depth = size_.z, row_length = layout_.row;
    for (int k = 0; k < overhang * row_length; ++k) plane[k] = wrapping_add(plane[k], end[k]);
    std::fill_n(end, overhang * row_length, 0);
    for (int32_t* row = plane; row < end; row += row_length)
      for (int z = 0; z < overhang; ++z) row[z] = wrapping_add(row[z], row[depth + z]);
    fft_.plane_forward(x, plane, scratch);
    std::fill(plane, end, 0);
  }

  void transform_plane_back(int x, bool is_skewed, Fft::Scratch& scratch) {
    float *const plane = &potential_[plane_start(x)], *const end = plane + size_.y * layout_.row;
    fft_.plane_backward(x, is_skewed, plane, scratch);
    for (float* row = plane; row < end; row += layout_.row)
      for (int z = 0; z < layout_.overhang(); ++z) row[size_.z + z] = row[z];
    std::copy_n(plane, layout_.overhang() * layout_.row, end);
  }

  Backend& backend_;
  PmeLayout layout_;
  Vec3i size_;
  Range planes_, rows_;  // of this rank
  Fft fft_;
  std::vector<int32_t> charges_;
  std::vector<float> potential_;  // with an extra plane of zeros, read in place of other ranks' planes
  std::vector<const float*> potential_planes_;  // for each x, including the overhang
  std::vector<float> moduli_[3], share_z_, influence_;
  Vec3d influence_lengths_{};     // of the cell that the influence function is for
  std::vector<uint64_t> slices_;  // for each block of points
  std::vector<Worker> workers_;
  WorkQueue work_queue_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, int threads, const PmeModel& model,
                                           Transposer* transposer) {
  return std::make_unique<CpuPmeForces>(backend, threads, model, transposer);
}

}  // namespace mdgpu::cpu
