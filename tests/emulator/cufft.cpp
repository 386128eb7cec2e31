// Stand-in for cuFFT's three-dimensional real transforms, on FFTW. It is built under cuFFT's own soname,
// so that the production loader finds it.
#include <cufft.h>
#include <fftw3.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace {

using namespace simt;

struct Plan {
  int x, y, z;
  cufftType type;
  void* work_area = nullptr;  // Makes planning and destroying obey the rules for cudaMalloc and cudaFree.
  cudaStream_t stream = nullptr;

  std::size_t real_count() const { return std::size_t{1} * x * y * z; }
  std::size_t complex_count() const { return std::size_t{1} * x * y * (z / 2 + 1); }
};

struct Plans {
  std::map<cufftHandle, Plan> by_handle;
  cufftHandle last_handle = 0;
};

cufftResult with_plan(cufftHandle handle, const std::function<void(Plan&)>& body) {
  bool found = false;
  const cudaError_t error = call([&] {
    auto& plans = global<Plans>().by_handle;
    found = plans.contains(handle);
    if (found) body(plans.at(handle));
  });
  if (!found) return CUFFT_INVALID_PLAN;
  return error == cudaSuccess ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

// Like a failing card: the longest wave gets the amplitude of the strongest.
void corrupt(cufftComplex* spectrum, std::size_t count) {
  float largest = 0;
  for (std::size_t index = 0; index < count; ++index)
    largest = std::max(largest, std::abs(spectrum[index].x));
  spectrum[1].x += largest;
}

void transform(const Plan& plan, cufftReal* grid, cufftComplex* spectrum) {
  expect_on_device(plan.work_area, 1);
  expect_on_device(grid, plan.real_count() * sizeof *grid);
  expect_on_device(spectrum, plan.complex_count() * sizeof *spectrum);
  auto* waves = reinterpret_cast<fftwf_complex*>(spectrum);
  // Estimated plans are cheap, leave the arrays alone, and always round in the same way.
  fftwf_plan fftw = plan.type == CUFFT_R2C
                        ? fftwf_plan_dft_r2c_3d(plan.x, plan.y, plan.z, grid, waves, FFTW_ESTIMATE)
                        : fftwf_plan_dft_c2r_3d(plan.x, plan.y, plan.z, waves, grid, FFTW_ESTIMATE);
  fftwf_execute(fftw);
  fftwf_destroy_plan(fftw);
  ++counters().transforms;
  if (plan.type == CUFFT_R2C) {
    if (setting("SIMT_CORRUPT", 0) != 0) corrupt(spectrum, plan.complex_count());
  } else if (static_cast<void*>(grid) != spectrum) {
    std::memset(spectrum, 0xff, plan.complex_count() * sizeof *spectrum);  // cuFFT overwrites this input.
  }
}

cufftResult execute(cufftHandle handle, cufftType type, cufftReal* grid, cufftComplex* spectrum) {
  return with_plan(handle, [&](const Plan& plan) {
    require(plan.type == type, cudaErrorInvalidValue, "the cuFFT plan is for the other direction");
    const auto work = [=] { transform(plan, grid, spectrum); };
    enqueue(plan.stream, work, "cuFFT does not promise to work in a conditional body");
  });
}

}  // namespace

cufftResult cufftPlan3d(cufftHandle* handle, int x, int y, int z, cufftType type) {
  if (x < 1 || y < 1 || z < 1) return CUFFT_INVALID_SIZE;
  if (type != CUFFT_R2C && type != CUFFT_C2R) return CUFFT_NOT_SUPPORTED;
  Plan plan{x, y, z, type};
  const cudaError_t error = cudaMalloc(&plan.work_area, plan.complex_count() * sizeof(cufftComplex));
  if (error != cudaSuccess)
    return error == cudaErrorMemoryAllocation ? CUFFT_ALLOC_FAILED : CUFFT_INTERNAL_ERROR;
  call([&] {
    *handle = ++global<Plans>().last_handle;
    global<Plans>().by_handle.emplace(*handle, plan);
  });
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return with_plan(handle, [&](Plan& plan) { plan.stream = stream; });
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal* grid, cufftComplex* spectrum) {
  return execute(handle, CUFFT_R2C, grid, spectrum);
}

cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* spectrum, cufftReal* grid) {
  return execute(handle, CUFFT_C2R, grid, spectrum);
}

cufftResult cufftDestroy(cufftHandle handle) {
  return with_plan(handle, [&](const Plan& plan) {
    const cudaError_t error = cudaFree(plan.work_area);
    require(error == cudaSuccess, error);
    global<Plans>().by_handle.erase(handle);
  });
}
