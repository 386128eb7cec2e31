// Stand-in for cuFFT's single-precision transforms, on FFTW. It is built under cuFFT's own soname, so that
// the production loader finds it.
#include <cufft.h>
#include <fftw3.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>

#include "tests/emulator/controls.h"
#include "tests/emulator/fibers.h"
#include "tests/emulator/runtime.h"

namespace {

using namespace simt;

// The thread that serves other processes may plan a transform while the host plans one for the CPU.
[[gnu::constructor]] void lock_planner() { fftwf_make_planner_thread_safe(); }

std::size_t product(const std::vector<int>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::size_t{1}, std::multiplies());
}

// Where a batch of arrays lies: element (b, x, y) is at b * distance + (x * embed[1] + y) * stride.
struct Layout {
  std::vector<int> shape, embed;
  int stride, distance, batch;

  bool operator==(const Layout&) const = default;

  // Of the element that comes at `index` in a packed batch.
  std::size_t offset(std::size_t index) const {
    std::size_t sum = 0, step = stride;
    for (std::size_t axis = shape.size(); axis-- > 0; step *= embed[axis]) {
      sum += index % shape[axis] * step;
      index /= shape[axis];
    }
    return sum + index * distance;
  }
  std::size_t count() const { return product(shape) * batch; }
  std::size_t extent() const { return offset(count() - 1) + 1; }
};

struct Plan {
  std::vector<int> shape;
  cufftType type;
  int batch;
  std::optional<Layout> input{}, output{};  // Of the advanced layout.
  void* work_area = nullptr;  // Makes planning and destroying obey the rules for cudaMalloc and cudaFree.
  cudaStream_t stream = nullptr;

  // The basic layout of one side: the half spectrum, or the whole array, padded to the other's size if need
  // be.
  Layout packed(bool is_half, bool in_place) const {
    std::vector<int> used = shape, embed = shape;
    const int half = shape.back() / 2 + 1;
    if (is_half) used.back() = embed.back() = half;
    if (!is_half && in_place && type != CUFFT_C2C) embed.back() = 2 * half;
    return {used, embed, 1, static_cast<int>(product(embed)), batch};
  }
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
void corrupt(cufftComplex* spectrum, const Layout& layout) {
  float largest = 0;
  for (std::size_t index = 0; index < layout.count(); ++index)
    largest = std::max(largest, std::abs(spectrum[layout.offset(index)].x));
  spectrum[layout.offset(1)].x += largest;
}

// The input of an inverse real transform holds some waves twice, as mirror images. cuFFT requires that they
// agree, and so may read either; FFTW would take their mean.
void ignore_mirror_images(cufftComplex* spectrum, const Layout& layout, int real_length) {
  const std::size_t length = layout.shape.back(), rows = product(layout.shape) / length;
  const std::size_t inner = layout.shape.size() > 1 ? layout.shape.end()[-2] : 1, outer = rows / inner;
  for (std::size_t row = 0; row < rows * layout.batch; ++row) {
    const std::size_t x = row % rows / inner, y = row % inner;
    const std::size_t mirror = row - row % rows + (outer - x) % outer * inner + (inner - y) % inner;
    if (mirror >= row) continue;
    for (const std::size_t z : {std::size_t{0}, real_length % 2 == 0 ? length - 1 : 0}) {
      const cufftComplex wave = spectrum[layout.offset(mirror * length + z)];
      spectrum[layout.offset(row * length + z)] = {wave.x, -wave.y};
    }
  }
}

// cuFFT overwrites the input of an inverse real transform.
void overwrite(cufftComplex* spectrum, const Layout& layout) {
  const int length = layout.shape.back();
  for (std::size_t first = 0; first < layout.count(); first += length) {
    cufftComplex* row = spectrum + layout.offset(first);
    for (int index = 0; index < length; ++index) std::memset(row + index * layout.stride, 0xff, sizeof *row);
  }
}

float* for_fftw(cufftReal* data) { return data; }
fftwf_complex* for_fftw(cufftComplex* data) { return reinterpret_cast<fftwf_complex*>(data); }

// `direction` is given for complex transforms only. cuFFT and FFTW agree on its sign.
template <class From, class To>
void transform(const Plan& plan, auto make_plan, From* from, To* to, auto... direction) {
  const Layout &in = *plan.input, &out = *plan.output;
  expect_on_device(plan.work_area, 1);
  expect_on_device(from, in.extent() * sizeof *from);
  expect_on_device(to, out.extent() * sizeof *to);
  if constexpr (std::is_same_v<To, cufftReal>) ignore_mirror_images(from, in, plan.shape.back());
  // Estimated plans are cheap, leave the arrays alone, and always round in the same way.
  fftwf_plan fftw = make_plan(plan.shape.size(), plan.shape.data(), plan.batch, for_fftw(from),
                              in.embed.data(), in.stride, in.distance, for_fftw(to), out.embed.data(),
                              out.stride, out.distance, direction..., FFTW_ESTIMATE);
  if (fftw == nullptr) fail("this layout of a transform is not emulated");
  fftwf_execute(fftw);
  fftwf_destroy_plan(fftw);
  ++counters().transforms;
  if constexpr (std::is_same_v<From, cufftReal>) {
    if (setting("SIMT_CORRUPT", 0) != 0) corrupt(to, out);
  } else if constexpr (std::is_same_v<To, cufftReal>) {
    if (static_cast<void*>(to) != from) overwrite(from, in);
  }
}

cufftResult execute(cufftHandle handle, cufftType type, auto make_plan, auto* from, auto* to,
                    auto... direction) {
  // Real arrays too must be aligned as complex ones.
  if ((std::bit_cast<std::uintptr_t>(from) | std::bit_cast<std::uintptr_t>(to)) % sizeof(cufftComplex) != 0)
    return CUFFT_INVALID_VALUE;
  return with_plan(handle, [&](Plan plan) {
    require(plan.type == type, cudaErrorInvalidValue, "the cuFFT plan is for another type of transform");
    const bool in_place = static_cast<void*>(from) == to;
    if (!plan.input) {
      plan.input = plan.packed(type == CUFFT_C2R, in_place);
      plan.output = plan.packed(type == CUFFT_R2C, in_place);
    }
    require(!in_place || type != CUFFT_C2C || plan.input == plan.output, cudaErrorInvalidValue,
            "a complex transform in place has two layouts");
    enqueue(plan.stream, [=] { transform(plan, make_plan, from, to, direction...); });
  });
}

// Nothing, unless the arrays fit. The first size in `embed` has no effect.
std::optional<Layout> advanced(Layout layout, const int* embed, int stride, int distance) {
  std::copy(embed + 1, embed + layout.shape.size(), layout.embed.begin() + 1);
  layout.stride = stride;
  layout.distance = distance;
  const bool fits =
      std::equal(layout.shape.begin(), layout.shape.end(), layout.embed.begin(), std::less_equal());
  return fits && stride > 0 && (distance > 0 || layout.batch == 1) ? std::optional(layout) : std::nullopt;
}

}  // namespace

cufftResult cufftGetProperty(libraryPropertyType part, int* value) {
  *value = part == MAJOR_VERSION ? CUFFT_VER_MAJOR : part == MINOR_VERSION ? 98 : 76;
  return CUFFT_SUCCESS;
}

cufftResult cufftPlanMany(cufftHandle* handle, int rank, int* shape, int* in_embed, int in_stride,
                          int in_distance, int* out_embed, int out_stride, int out_distance, cufftType type,
                          int batch) {
  if (rank < 1 || rank > 3 || batch < 1 || *std::min_element(shape, shape + rank) < 1)
    return CUFFT_INVALID_SIZE;
  if (type != CUFFT_R2C && type != CUFFT_C2R && type != CUFFT_C2C) return CUFFT_NOT_SUPPORTED;
  Plan plan{{shape, shape + rank}, type, batch};
  if (in_embed != nullptr && out_embed != nullptr) {  // Otherwise all strides and distances are ignored.
    plan.input = advanced(plan.packed(type == CUFFT_C2R, false), in_embed, in_stride, in_distance);
    plan.output = advanced(plan.packed(type == CUFFT_R2C, false), out_embed, out_stride, out_distance);
    if (!plan.input || !plan.output) return CUFFT_INVALID_VALUE;
  }
  const std::size_t waves = plan.packed(type != CUFFT_C2C, false).count();
  const cudaError_t error = cudaMalloc(&plan.work_area, waves * sizeof(cufftComplex));
  if (error != cudaSuccess)
    return error == cudaErrorMemoryAllocation ? CUFFT_ALLOC_FAILED : CUFFT_INTERNAL_ERROR;
  call([&] {
    *handle = ++global<Plans>().last_handle;
    global<Plans>().by_handle.emplace(*handle, plan);
  });
  return CUFFT_SUCCESS;
}

cufftResult cufftPlan3d(cufftHandle* handle, int x, int y, int z, cufftType type) {
  std::array shape{x, y, z};
  return cufftPlanMany(handle, 3, shape.data(), nullptr, 0, 0, nullptr, 0, 0, type, 1);
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return with_plan(handle, [&](Plan& plan) { plan.stream = stream; });
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal* grid, cufftComplex* spectrum) {
  return execute(handle, CUFFT_R2C, fftwf_plan_many_dft_r2c, grid, spectrum);
}

cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* spectrum, cufftReal* grid) {
  return execute(handle, CUFFT_C2R, fftwf_plan_many_dft_c2r, spectrum, grid);
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* from, cufftComplex* to, int direction) {
  if (direction != CUFFT_FORWARD && direction != CUFFT_INVERSE) return CUFFT_INVALID_VALUE;
  return execute(handle, CUFFT_C2C, fftwf_plan_many_dft, from, to, direction);
}

cufftResult cufftDestroy(cufftHandle handle) {
  return with_plan(handle, [&](const Plan& plan) {
    const cudaError_t error = cudaFree(plan.work_area);
    require(error == cudaSuccess, error);
    global<Plans>().by_handle.erase(handle);
  });
}
