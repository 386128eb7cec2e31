// Fourier transforms through cuFFT. It is loaded at run time, so that mdgpu starts without it.
#pragma once

#include <cufft.h>

#include <optional>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

struct FftLibrary {
  FftLibrary();  // throws Failure
  std::string version() const;

  decltype(&cufftGetProperty) get_property;
  decltype(&cufftPlan3d) plan;
  decltype(&cufftPlanMany) plan_many;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftExecR2C) to_waves;
  decltype(&cufftExecC2R) from_waves;
  decltype(&cufftExecC2C) between_waves;
  decltype(&cufftDestroy) destroy;
};

// No transform is normalised.
class FftPlan {
 public:
  FftPlan() = default;
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan();

  // Real transforms, in one direction: along all three axes, or along y and z only.
  void plan_grid(const Vec3i& size, cufftType type);
  void plan_planes(const Vec3i& size, cufftType type);
  void to_waves(const Queue& queue, float* grid, cufftComplex* waves) const;
  void from_waves(const Queue& queue, cufftComplex* waves, float* grid) const;

  // Complex transforms of interleaved lines: successive values of a line are `stride` apart in memory.
  void plan_lines(int length, int stride, int lines);
  void run(const Queue& queue, cufftComplex* from, cufftComplex* to, int direction) const;

 private:
  template <class Function, class... Arguments>
  void make(Function function, Arguments... arguments);
  template <class Function, class... Arguments>
  void execute(const Queue& queue, Function function, Arguments... arguments) const;

  FftLibrary library_;
  std::optional<cufftHandle> handle_;
};

}  // namespace mdgpu::cuda
