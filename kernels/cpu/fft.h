// A three-dimensional real Fourier transform, in two halves that threads share out: along z and y for
// each plane (one x), then along x for the rows of each y. Each piece goes through fixed FFTW plans, so
// the bits do not depend on the number of threads. FFTW's measured plans and its own threads would
// change the rounding.
#pragma once

#include <fftw3.h>

#include <memory>

#include "kernels/cpu/pme_loops.h"

namespace mdgpu::cpu {

struct FftwRelease {
  void operator()(float* array) const;
  void operator()(fftwf_plan plan) const;
};
using FftArray = std::unique_ptr<float[], FftwRelease>;

class Fft {
 public:
  // One thread's working arrays.
  struct Scratch {
    FftArray joined, joined_waves, plane, rows;
  };

  explicit Fft(const PmeLayout& layout);
  Scratch make_scratch() const;

  // Complex values from one x to the next in Scratch::rows.
  int rows_stride() const { return rows_stride_; }

  // The caller folds the overhang of the charges back beforehand, and fills that of the potential afterwards.
  void plane_forward(int x, const int32_t* charges, Scratch& scratch) const;
  void rows_forward(int y, Scratch& scratch) const;
  void rows_backward(int y, Scratch& scratch) const;
  // To symmetrise is to take the mean of mirrored waves; see stores_mirror_images.
  void plane_backward(int x, bool symmetrise, float* potential, Scratch& scratch) const;

  // Between the halves, the waves with one x and y lie in a row of this many floats.
  int row_floats() const { return 2 * depth_; }
  float* waves(int x, int y = 0) const {
    return &spectrum_[2 * (static_cast<size_t>(x) * plane_stride_ + y * depth_)];
  }

 private:
  using Plan = std::unique_ptr<std::remove_pointer_t<fftwf_plan>, FftwRelease>;

  Vec3i size_;
  ptrdiff_t grid_row_;
  int row_pairs_, depth_;  // depth_ counts the waves along z, with padding
  // Strides in complex values.
  int joined_stride_, plane_stride_, rows_stride_;
  FftArray spectrum_;              // not zeroed, so that the slabs of other ranks take no memory
  Plan forward_[3], backward_[3];  // by axis
};

}  // namespace mdgpu::cpu
