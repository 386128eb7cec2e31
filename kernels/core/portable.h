// Macros, atomics and small functions that let the same code compile for both the host and a GPU.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <type_traits>

#ifdef __CUDACC__
#define MDGPU_INLINE __host__ __device__ __forceinline__
#else
// Inlining is forced, so that a formula is compiled for the instruction set of the SIMD loop that calls it.
#define MDGPU_INLINE [[gnu::always_inline]] inline
#endif

// Evaluates the first expression on a GPU and the second on the host. Under the tests' CUDA emulator one
// compiled function serves both, so the choice is made at run time.
#if defined(__CUDA_ARCH__)
#define MDGPU_DEVICE_OR_HOST(device, host) (device)
#elif defined(MDGPU_EMULATED)
#define MDGPU_DEVICE_OR_HOST(device, host) (simt::on_device() ? (device) : (host))
#else
#define MDGPU_DEVICE_OR_HOST(device, host) (host)
#endif

// Full unrolling keeps small arrays in registers.
#if defined(__CUDA_ARCH__)
#define MDGPU_UNROLL _Pragma("unroll")
#define MDGPU_NO_UNROLL _Pragma("unroll 1")
#elif defined(__CUDACC__) || __SANITIZE_ADDRESS__ || __SANITIZE_THREAD__  // or these take minutes to compile
#define MDGPU_UNROLL
#define MDGPU_NO_UNROLL
#else
#define MDGPU_UNROLL _Pragma("GCC unroll 32")
#define MDGPU_NO_UNROLL
#endif

namespace mdgpu {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

inline constexpr double kPi = std::numbers::pi;

// Integer sums wrap, so that only the total has to be in range, whatever the order of its terms.
template <class T>
MDGPU_INLINE T wrapping_add(T a, T b) {
  using Unsigned = std::make_unsigned_t<T>;
  return static_cast<T>(static_cast<Unsigned>(a) + static_cast<Unsigned>(b));
}

// Returns the earlier value.
template <class T>
MDGPU_INLINE T atomic_add(T* target, T value) {
  using Word [[maybe_unused]] = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
  return MDGPU_DEVICE_OR_HOST(
      static_cast<T>(atomicAdd(reinterpret_cast<Word*>(target), static_cast<Word>(value))),
      __atomic_fetch_add(target, value, __ATOMIC_RELAXED));
}

inline void host_atomic_max(uint64_t* target, uint64_t value) {
  uint64_t seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(target, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

MDGPU_INLINE void atomic_max(uint64_t* target, uint64_t value) {
  MDGPU_DEVICE_OR_HOST(static_cast<void>(atomicMax(reinterpret_cast<unsigned long long*>(target), value)),
                       host_atomic_max(target, value));
}

// Any number of items may raise one flag at once.
MDGPU_INLINE void raise_flag(int* flag) {
  MDGPU_DEVICE_OR_HOST(static_cast<void>(atomicOr(flag, 1)), __atomic_store_n(flag, 1, __ATOMIC_RELAXED));
}

// a × b + c, rounded once where that is faster: on a GPU and in SIMD. So the host and a GPU may differ.
template <class T>
MDGPU_INLINE T fused(const T& a, const T& b, const T& c) {
  if constexpr (std::is_floating_point_v<T>)
    return MDGPU_DEVICE_OR_HOST(std::fma(a, b, c), a * b + c);
  else if constexpr (std::is_integral_v<T>)
    return a * b + c;
  else
    return mul_add(a, b, c);
}

// The scalar forms of the functions that the formulas use; cpu/simd.h has the SIMD forms.
MDGPU_INLINE float mul_add(float a, float b, float c) { return fmaf(a, b, c); }
MDGPU_INLINE float exponential(float x) { return expf(x); }
MDGPU_INLINE float larger(float a, float b) { return fmaxf(a, b); }
MDGPU_INLINE float smaller(float a, float b) { return fminf(a, b); }
MDGPU_INLINE double larger(double a, double b) { return a > b ? a : b; }  // fmax is a call on the host
MDGPU_INLINE double smaller(double a, double b) { return a < b ? a : b; }
MDGPU_INLINE float inverse_sqrt(float x) { return MDGPU_DEVICE_OR_HOST(rsqrtf(x), 1 / sqrtf(x)); }
MDGPU_INLINE double inverse_sqrt(double x) { return MDGPU_DEVICE_OR_HOST(rsqrt(x), 1 / sqrt(x)); }
template <class T>
MDGPU_INLINE T quotient(const T& a, const T& b) {
  return a / b;
}
// A GPU's fast division is accurate to 2 units in the last place.
MDGPU_INLINE float quotient(float a, float b) { return MDGPU_DEVICE_OR_HOST(__fdividef(a, b), a / b); }
template <std::floating_point T>
MDGPU_INLINE T either(bool condition, T yes, T no) {
  return condition ? yes : no;
}
template <std::floating_point T>
MDGPU_INLINE T only_if(bool condition, T value) {
  return condition ? value : 0;
}
using std::acos;
using std::log;
using std::sqrt;

MDGPU_INLINE void sin_cos_of_turns(float turns, float& sine, float& cosine) {
  MDGPU_DEVICE_OR_HOST(sincospif(2 * turns, &sine, &cosine),
                       sincosf(static_cast<float>(2 * kPi) * turns, &sine, &cosine));
}

template <class T>
MDGPU_INLINE T square(T x) {
  return x * x;
}

// Division that rounds down; the divisor is positive.
template <class T>
MDGPU_INLINE T floor_divide(T value, T divisor) {
  const T quotient = value / divisor;
  return quotient - (quotient * divisor > value);
}

MDGPU_INLINE constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
MDGPU_INLINE constexpr int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

// A number of items, which may change between replays of a recorded kernel. A GPU then reads the present
// number from its own memory, and the host sees only the upper limit for which it launches the kernel. So
// a kernel's items() may add counts, but must not subtract them.
struct Count {
  int most;
  const int* present;  // null if the number is `most`

  Count() = default;
  MDGPU_INLINE explicit Count(int limit, const int* on_device = nullptr) : most(limit), present(on_device) {}
  MDGPU_INLINE operator int() const { return MDGPU_DEVICE_OR_HOST(present ? *present : most, most); }
};

struct Range {
  int first, end;

  MDGPU_INLINE int size() const { return end - first; }
  MDGPU_INLINE bool holds(int k) const { return k >= first && k < end; }
  // One of `parts` nearly equal parts of the range.
  MDGPU_INLINE Range part(int index, int parts) const {
    const int64_t whole = size();
    return {first + static_cast<int>(whole * index / parts),
            first + static_cast<int>(whole * (index + 1) / parts)};
  }
};

}  // namespace mdgpu
