// A three-dimensional real Fourier transform, in two halves that threads share out: along z and y for
// each plane (one x), then along x for the rows of each y. Each piece goes through fixed FFTW plans, so
// the bits do not depend on the number of threads. FFTW's measured plans and its own threads would
// change the rounding.
#pragma once

#include <fftw3.h>

#include <memory>

#include "kernels/core/transport.h"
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

  Fft(const PmeLayout& layout, Transposer* transposer);
  Scratch make_scratch() const;

  // Complex values from one x to the next in Scratch::rows.
  int rows_stride() const { return rows_stride_; }

  // The caller folds the overhang of the charges back beforehand, and fills that of the potential afterwards.
  void plane_forward(int x, const int32_t* charges, Scratch& scratch) const;
  void rows_forward(int y, Scratch& scratch) const;
  void rows_backward(int y, Scratch& scratch) const;
  // To symmetrise is to take the mean of mirrored waves; see stores_mirror_images.
  void plane_backward(int x, bool symmetrise, float* potential, Scratch& scratch) const;

  // One thread must call these between the halves. They do nothing unless several ranks share the grid.
  void pass_to_rows() const;
  void pass_to_planes() const;

 private:
  using Plan = std::unique_ptr<std::remove_pointer_t<fftwf_plan>, FftwRelease>;

  float* plane_waves(int x) const;
  // Calls copy(waves in the plane, offset in the transposer's box, number of floats) for each plane and
  // each slab of rows.
  template <class Copy>
  void for_each_piece(const Copy& copy) const;

  PmeModel model_;
  Transposer* transposer_;
  Vec3i size_;
  ptrdiff_t grid_row_;
  int row_pairs_, depth_;  // depth_ counts the waves along z, with padding
  // Strides in complex values.
  int joined_stride_, plane_stride_, rows_stride_;
  FftArray spectrum_;  // of this slab's planes
  Transposer::Boxes boxes_{};
  float *rows_in_, *rows_out_;     // for each x, this slab's rows
  Plan forward_[3], backward_[3];  // by axis
};

}  // namespace mdgpu::cpu
