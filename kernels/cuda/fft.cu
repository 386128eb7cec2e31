// Loads cuFFT and runs its plans.
#include <dlfcn.h>

#include "kernels/cuda/fft.h"

namespace mdgpu::cuda {
namespace {

void check_fft(cufftResult status, const char* doing) {
  if (status == CUFFT_ALLOC_FAILED) check(cudaErrorMemoryAllocation, doing);
  if (status != CUFFT_SUCCESS)
    throw Failure(std::string("cuFFT failed to ") + doing + " (cufftResult " + std::to_string(status) + ")");
}

template <class Function>
void find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (!function) throw Failure(std::string("cuFFT lacks ") + name);
}

}  // namespace

// The library stays loaded: it has handlers to run when the process ends.
FftLibrary::FftLibrary() {
  void* library = dlopen(("libcufft.so." + std::to_string(CUFFT_VER_MAJOR)).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Failure(std::string("cuFFT is not on LD_LIBRARY_PATH (") + dlerror() + ")");
  find(library, "cufftPlan3d", plan);
  find(library, "cufftSetStream", set_stream);
  find(library, "cufftExecR2C", to_waves);
  find(library, "cufftExecC2R", from_waves);
  find(library, "cufftDestroy", destroy);
}

FftPlan::FftPlan(const Vec3i& size, cufftType type) : type_(type) {
  check_fft(library_.plan(&handle_, size.x, size.y, size.z, type), "make a plan");
}

FftPlan::~FftPlan() { library_.destroy(handle_); }

void FftPlan::run(const Queue& queue, float* grid, cufftComplex* waves) const {
  check_fft(library_.set_stream(handle_, queue.stream), "take a stream");
  check_fft(type_ == CUFFT_R2C ? library_.to_waves(handle_, grid, waves)
                               : library_.from_waves(handle_, waves, grid),
            "launch a transform");
}

}  // namespace mdgpu::cuda
