// PME on the CPU. Each thread spreads onto, and transforms, a slab of planes of its own.
#include <omp.h>

#include <algorithm>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/fft.h"
#include "kernels/cpu/pair_list.h"

namespace mdgpu::cpu {
namespace {

struct Worker {
  Fft::Scratch scratch;
  std::vector<int32_t> waste;  // a plane for the shares that other threads spread
  std::vector<int32_t*> charge_planes;
};

class CpuMeshForces final : public MeshForces {
 public:
  CpuMeshForces(int threads, const MeshModel& model, const Atoms& atoms)
      : layout_{model, round_up(model.size.z + kRowOverhang, 8)},
        size_(model.size),
        atoms_(atoms),
        fft_(layout_),
        charges_(size_.x * layout_.plane()),
        potential_(charges_.size()),
        influence_(static_cast<size_t>(size_.x) * size_.y * fft_.rows_stride()) {
    for (int axis = 0; axis < 3; ++axis) moduli_[axis] = spline_moduli(size_[axis], model.order);
    moduli_[2].resize(model.spectrum_depth());
    moduli_[2].resize(fft_.rows_stride());
    for (int z = 0; z < fft_.rows_stride(); ++z) share_z_.push_back(wave_share(z, size_.z));
    for (int x = 0; x < size_.x + layout_.overhang(); ++x)
      potential_planes_.push_back(&potential_[x % size_.x * layout_.plane()]);
    for (int thread = 0; thread < threads; ++thread)
      workers_.push_back({fft_.make_scratch(), std::vector<int32_t>(layout_.plane()), {}});
  }

  void add_forces(Detail detail) override {
    Control& control = *atoms_.control;
    const MeshGeometry geometry = MeshGeometry::of(layout_.model, control.cell);
    const bool same_cell = std::exchange(influence_lengths_, control.cell.lengths) == control.cell.lengths;
#pragma omp parallel num_threads(static_cast <int>(workers_.size()))
    {
      const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
      const auto share = [&](int64_t total, int k) { return static_cast<int>(total * k / threads); };
      const int first_x = share(size_.x, thread), end_x = share(size_.x, thread + 1);
      Worker& worker = workers_[thread];
      if (first_x < end_x) spread(first_x, end_x, worker);
      for (int x = first_x; x < end_x; ++x) transform_plane(x, worker.scratch);
#pragma omp barrier
      MeshSums sums{};
#pragma omp for schedule(static)
      for (int y = 0; y < size_.y; ++y) {
        fft_.rows_forward(y, worker.scratch);
        float* influence = &influence_[static_cast<size_t>(y) * size_.x * fft_.rows_stride()];
        apply_influence(layout_.model, geometry,
                        {y, fft_.rows_stride(), worker.scratch.rows.get(), moduli_[0].data(),
                         moduli_[1].data(), moduli_[2].data(), share_z_.data(), influence, same_cell},
                        detail >= Detail::virial ? &sums : nullptr);
        fft_.rows_backward(y, worker.scratch);
      }
      SumWords(sums).add_to(&control.totals.mesh);
      for (int x = first_x; x < end_x; ++x) transform_plane_back(x, worker.scratch);
#pragma omp barrier
      GatherSums net{};
      gather_forces(layout_, geometry, atoms_, potential_planes_.data(), share(atoms_.owned, thread),
                    share(atoms_.owned, thread + 1), net);
      SumWords(net).add_to(&control.totals.gather);
    }
  }

 private:
  void spread(int first_x, int end_x, Worker& worker) {
    worker.charge_planes.clear();
    for (int k = 0; k < size_.x + layout_.overhang(); ++k) {
      const int x = k % size_.x;
      worker.charge_planes.push_back(x >= first_x && x < end_x ? &charges_[x * layout_.plane()]
                                                               : worker.waste.data());
    }
    spread_charges(layout_, atoms_, first_x, end_x, worker.charge_planes.data());
  }

  // Folds the overhangs back, and leaves the charges clear for the next step.
  void transform_plane(int x, Fft::Scratch& scratch) {
    int32_t *const plane = &charges_[x * layout_.plane()], *const end = plane + size_.y * layout_.row;
    const int overhang = layout_.overhang(), depth = size_.z, row_length = layout_.row;
    for (int k = 0; k < overhang * row_length; ++k) plane[k] = wrapping_add(plane[k], end[k]);
    std::fill_n(end, overhang * row_length, 0);
    for (int32_t* row = plane; row < end; row += row_length)
      for (int z = 0; z < overhang; ++z) row[z] = wrapping_add(row[z], row[depth + z]);
    fft_.plane_forward(x, plane, scratch);
    std::fill(plane, end, 0);
  }

  void transform_plane_back(int x, Fft::Scratch& scratch) {
    float *const plane = &potential_[x * layout_.plane()], *const end = plane + size_.y * layout_.row;
    fft_.plane_backward(x, plane, scratch);
    for (float* row = plane; row < end; row += layout_.row)
      for (int z = 0; z < layout_.overhang(); ++z) row[size_.z + z] = row[z];
    std::copy_n(plane, layout_.overhang() * layout_.row, end);
  }

  MeshLayout layout_;
  Vec3i size_;
  Atoms atoms_;
  Fft fft_;
  std::vector<int32_t> charges_;
  std::vector<float> potential_;
  std::vector<const float*> potential_planes_;  // for each x and overhang
  std::vector<float> moduli_[3], share_z_, influence_;
  Vec3d influence_lengths_{};  // of the cell that the influence function is for
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<MeshForces> make_mesh_forces(int threads, const MeshModel& model, const Atoms& atoms) {
  return std::make_unique<CpuMeshForces>(threads, model, atoms);
}

}  // namespace mdgpu::cpu
