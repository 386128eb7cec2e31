// PME on the CPU. Threads share out whole planes and rows, and each goes through one fixed FFTW plan, so the
// bits do not depend on their number. FFTW's measured plans and its own threads would change the rounding.
#include <fftw3.h>
#include <omp.h>

#include <algorithm>
#include <new>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/mesh_loops.h"
#include "kernels/cpu/pair_list.h"

namespace mdgpu::cpu {
namespace {

struct FftwRelease {
  void operator()(float* array) const { fftwf_free(array); }
  void operator()(fftwf_plan plan) const { fftwf_destroy_plan(plan); }
};
using Plan = std::unique_ptr<std::remove_pointer_t<fftwf_plan>, FftwRelease>;
using Array = std::unique_ptr<float[], FftwRelease>;

// Zeroed, and aligned as FFTW's plans assume.
Array make_array(size_t size) {
  Array array(fftwf_alloc_real(size));
  if (!array) throw std::bad_alloc();
  std::fill_n(array.get(), size, 0.0F);
  return array;
}

fftwf_complex* as_complex(float* values) { return reinterpret_cast<fftwf_complex*>(values); }

class CpuMeshForces final : public MeshForces {
 public:
  CpuMeshForces(int threads, const MeshModel& model, const Atoms& atoms)
      : layout_{model, round_up(model.size.z + kRowOverhang, 8)},
        size_(model.size),
        atoms_(atoms),
        wave_row_(round_up(model.spectrum_depth(), 4)),
        // The extra cache line keeps successive planes out of each other's cache sets.
        wave_plane_(2 * (static_cast<size_t>(size_.y) * wave_row_ + 8)),
        scratch_row_(round_up(model.spectrum_depth(), kWidestVector)),
        charges_(size_.x * layout_.plane()),
        potential_(make_array(charges_.size())),
        spectrum_(make_array(size_.x * wave_plane_)) {
    for (int axis = 0; axis < 3; ++axis) moduli_[axis] = spline_moduli(size_[axis], model.order);
    moduli_[2].resize(model.spectrum_depth());
    moduli_[2].resize(scratch_row_);
    for (int z = 0; z < scratch_row_; ++z) share_z_.push_back(wave_share(z, size_.z));
    for (int thread = 0; thread < threads; ++thread)
      scratch_.push_back(make_array(2 * size_.x * scratch_row_));
    make_plans();
  }

  void add_forces(Detail detail) override {
    Totals& totals = atoms_.control->totals;
    const MeshGeometry geometry = MeshGeometry::of(layout_.model, atoms_.control->cell);
#pragma omp parallel num_threads(static_cast <int>(scratch_.size()))
    {
      const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
      const int first_x = size_.x * thread / threads, end_x = size_.x * (thread + 1) / threads;
      if (first_x < end_x) spread_charges(layout_, atoms_, first_x, end_x, charges_.data());
      for (int x = first_x; x < end_x; ++x) transform_plane(x);
#pragma omp barrier
      MeshSums sums{};
#pragma omp for schedule(static)
      for (int y = 0; y < size_.y; ++y)
        convolve_rows(y, geometry, scratch_[thread].get(), detail >= Detail::virial ? &sums : nullptr);
      SumWords(sums).add_to(&totals.mesh);
      for (int x = first_x; x < end_x; ++x) transform_plane_back(x);
#pragma omp barrier
      GatherSums net{};
      const auto share = [&](int64_t k) { return static_cast<int>(atoms_.owned * k / threads); };
      gather_forces(layout_, geometry, atoms_, potential_.get(), share(thread), share(thread + 1), net);
      SumWords(net).add_to(&totals.gather);
    }
  }

 private:
  void make_plans() {
    const int plane[] = {size_.y, size_.z}, real[] = {size_.y, layout_.row}, waves[] = {size_.y, wave_row_};
    const int depth = layout_.model.spectrum_depth(), stride = static_cast<int>(wave_plane_ / 2);
    fftwf_complex *spectrum = as_complex(spectrum_.get()), *scratch = as_complex(scratch_[0].get());
    plane_forward_.reset(fftwf_plan_many_dft_r2c(2, plane, 1, potential_.get(), real, 1, 0, spectrum, waves,
                                                 1, 0, FFTW_ESTIMATE));
    plane_backward_.reset(fftwf_plan_many_dft_c2r(2, plane, 1, spectrum, waves, 1, 0, potential_.get(), real,
                                                  1, 0, FFTW_ESTIMATE));
    rows_forward_.reset(fftwf_plan_many_dft(1, &size_.x, depth, spectrum, nullptr, stride, 1, scratch,
                                            nullptr, scratch_row_, 1, FFTW_FORWARD, FFTW_ESTIMATE));
    rows_backward_.reset(fftwf_plan_many_dft(1, &size_.x, depth, scratch, nullptr, scratch_row_, 1, spectrum,
                                             nullptr, stride, 1, FFTW_BACKWARD, FFTW_ESTIMATE));
  }

  // Folds each row's overhang back, leaves the integers clear for the next step, and transforms in y and z.
  void transform_plane(int x) {
    float* plane = potential_.get() + x * layout_.plane();
    const int depth = size_.z, row = layout_.row, overhang = layout_.model.order - 1;
    for (int y = 0; y < size_.y; ++y) {
      int32_t* charges = &charges_[x * layout_.plane() + y * row];
      for (int z = 0; z < overhang; ++z) charges[z] = wrapping_add(charges[z], charges[depth + z]);
      for (int z = 0; z < depth; ++z)
        plane[y * row + z] = static_cast<float>(charges[z]) * (1 / kGridChargeScale);
    }
    std::fill_n(&charges_[x * layout_.plane()], layout_.plane(), 0);
    fftwf_execute_dft_r2c(plane_forward_.get(), plane, as_complex(&spectrum_[x * wave_plane_]));
  }

  void convolve_rows(int y, const MeshGeometry& geometry, float* scratch, MeshSums* sums) {
    fftwf_complex* waves = as_complex(spectrum_.get()) + y * wave_row_;
    fftwf_execute_dft(rows_forward_.get(), waves, as_complex(scratch));
    apply_influence(
        layout_.model, geometry,
        {y, scratch_row_, scratch, moduli_[0].data(), moduli_[1].data(), moduli_[2].data(), share_z_.data()},
        sums);
    fftwf_execute_dft(rows_backward_.get(), as_complex(scratch), waves);
  }

  void transform_plane_back(int x) {
    float* plane = potential_.get() + x * layout_.plane();
    fftwf_execute_dft_c2r(plane_backward_.get(), as_complex(&spectrum_[x * wave_plane_]), plane);
    for (float* row = plane; row < plane + layout_.plane(); row += layout_.row)
      for (int z = 0; z < layout_.model.order - 1; ++z) row[size_.z + z] = row[z];
  }

  MeshLayout layout_;
  Vec3i size_;
  Atoms atoms_;
  int wave_row_;       // complex values from one y to the next
  size_t wave_plane_;  // floats from one x to the next
  int scratch_row_;
  std::vector<int32_t> charges_;
  Array potential_, spectrum_;  // the first also holds the charges as floats
  std::vector<Array> scratch_;  // for each thread
  std::vector<float> moduli_[3], share_z_;
  Plan plane_forward_, plane_backward_, rows_forward_, rows_backward_;
};

}  // namespace

std::unique_ptr<MeshForces> make_mesh_forces(int threads, const MeshModel& model, const Atoms& atoms) {
  return std::make_unique<CpuMeshForces>(threads, model, atoms);
}

}  // namespace mdgpu::cpu
