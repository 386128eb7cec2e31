// Three-dimensional real transforms through cuFFT. It is loaded at run time, so that mdgpu starts without it.
#pragma once

#include <cufft.h>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

struct FftLibrary {
  FftLibrary();  // throws Failure

  decltype(&cufftPlan3d) plan;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftExecR2C) to_waves;
  decltype(&cufftExecC2R) from_waves;
  decltype(&cufftDestroy) destroy;
};

// One direction of a transform. Neither is normalised.
class FftPlan {
 public:
  FftPlan(const Vec3i& size, cufftType type);
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan();

  void run(const Queue& queue, float* grid, cufftComplex* waves) const;

 private:
  FftLibrary library_;
  cufftType type_;
  cufftHandle handle_{};
};

}  // namespace mdgpu::cuda
