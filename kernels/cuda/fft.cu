// Loads cuFFT and runs its plans.
#include <dlfcn.h>

#include <array>
#include <climits>
#include <cstdlib>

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

// The search takes in the run path of the program or Python module, which cmake/Install.cmake sets.
// The library is never unloaded, because it has handlers to run when the process ends.
void* load(int major) {
  return dlopen(("libcufft.so." + std::to_string(major)).c_str(), RTLD_NOW | RTLD_LOCAL);
}

std::string explain_absence(const std::string& loader_error) {
  const std::string cufft = std::to_string(CUFFT_VER_MAJOR), cuda = std::to_string(CUDART_VERSION / 1000);
  std::string text = "cuFFT " + cufft + " does not load (" + loader_error + ")";
  for (const int other : {CUFFT_VER_MAJOR - 2, CUFFT_VER_MAJOR - 1, CUFFT_VER_MAJOR + 1})
    if (load(other)) text += ", and the cuFFT " + std::to_string(other) + " here is for another CUDA";
  const std::string release = cuda + '.' + std::to_string(CUDART_VERSION % 1000 / 10);
  return text + "; for an mdgpu from pip run `pip install 'cuda-toolkit[cufft]==" + release +
         ".*'`, for one from conda `conda install libcufft=" + cufft + "`, or else load a module of CUDA " +
         cuda + ", which must put cuFFT on LD_LIBRARY_PATH";
}

}  // namespace

FftLibrary::FftLibrary() {
  void* library = load(CUFFT_VER_MAJOR);
  if (!library) throw Failure(explain_absence(dlerror()));
  find(library, "cufftGetProperty", get_property);
  find(library, "cufftPlan3d", plan);
  find(library, "cufftPlanMany", plan_many);
  find(library, "cufftSetStream", set_stream);
  find(library, "cufftExecR2C", to_waves);
  find(library, "cufftExecC2R", from_waves);
  find(library, "cufftExecC2C", between_waves);
  find(library, "cufftDestroy", destroy);
}

// The path follows the number, since a host may have several copies.
std::string FftLibrary::version() const {
  std::string text;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number = 0;
    check_fft(get_property(part, &number), "give its version");
    text.append(text.empty() ? "" : ".").append(std::to_string(number));
  }
  Dl_info origin{};
  std::array<char, PATH_MAX> file{};
  if (dladdr(reinterpret_cast<void*>(get_property), &origin) != 0 && realpath(origin.dli_fname, file.data()))
    text.append(", from ").append(file.data());
  return text;
}

FftPlan::~FftPlan() {
  const std::lock_guard turn(plans_and_captures);
  if (handle_) library_.destroy(*handle_);
}

template <class Function, class... Arguments>
void FftPlan::make(Function function, Arguments... arguments) {
  const std::lock_guard turn(plans_and_captures);
  cufftHandle handle{};
  check_fft(function(&handle, arguments...), "make a plan");
  handle_ = handle;
}

template <class Function, class... Arguments>
void FftPlan::execute(const Queue& queue, Function function, Arguments... arguments) const {
  check_fft(library_.set_stream(handle_.value(), queue.stream()), "take a stream");
  check_fft(function(handle_.value(), arguments...), "launch a transform");
}

void FftPlan::plan_grid(const Vec3i& size, cufftType type) {
  make(library_.plan, size.x, size.y, size.z, type);
}

// Without an embedding, cuFFT takes the planes to be packed.
void FftPlan::plan_planes(const Vec3i& size, cufftType type) {
  int plane[] = {size.y, size.z};
  make(library_.plan_many, 2, plane, nullptr, 1, 0, nullptr, 1, 0, type, size.x);
}

void FftPlan::plan_lines(int length, int stride, int lines) {
  make(library_.plan_many, 1, &length, &length, stride, 1, &length, stride, 1, CUFFT_C2C, lines);
}

void FftPlan::to_waves(const Queue& queue, float* grid, cufftComplex* waves) const {
  execute(queue, library_.to_waves, grid, waves);
}

void FftPlan::from_waves(const Queue& queue, cufftComplex* waves, float* grid) const {
  execute(queue, library_.from_waves, waves, grid);
}

void FftPlan::run(const Queue& queue, cufftComplex* from, cufftComplex* to, int direction) const {
  execute(queue, library_.between_waves, from, to, direction);
}

}  // namespace mdgpu::cuda
