// The two halves of a three-dimensional real transform, as threads share them out: planes of one x, and the
// rows of one y. Each goes through fixed FFTW plans, so the bits do not depend on the number of threads;
// FFTW's measured plans and its own threads would change the rounding.
#pragma once

#include <fftw3.h>

#include <memory>

#include "kernels/cpu/mesh_loops.h"

namespace mdgpu::cpu {

struct FftwRelease {
  void operator()(float* array) const { fftwf_free(array); }
  void operator()(fftwf_plan plan) const { fftwf_destroy_plan(plan); }
};
using FftArray = std::unique_ptr<float[], FftwRelease>;

// Zeroed, and aligned as the plans assume.
FftArray make_fft_array(size_t size);

class Fft {
 public:
  // What one thread works in.
  struct Scratch {
    FftArray joined, joined_waves, plane, rows;
  };

  explicit Fft(const MeshLayout& layout);
  Scratch make_scratch() const;

  // Complex values from one x to the next in Scratch::rows.
  int rows_stride() const { return rows_stride_; }

  // The charges have no overhang left; the potential gets none.
  void plane_forward(int x, const int32_t* charges, Scratch& scratch) const;
  void rows_forward(int y, Scratch& scratch) const;
  void rows_backward(int y, Scratch& scratch) const;
  void plane_backward(int x, float* potential, Scratch& scratch) const;

 private:
  using Plan = std::unique_ptr<std::remove_pointer_t<fftwf_plan>, FftwRelease>;

  Vec3i size_;
  ptrdiff_t grid_row_;
  int row_pairs_, depth_;  // the second counts the waves along z, with padding
  // Strides in complex values.
  int joined_stride_, plane_stride_, rows_stride_;
  FftArray spectrum_;
  Plan forward_[3], backward_[3];  // by axis
};

}  // namespace mdgpu::cpu
