// Hints to a CPU's caches. Unless it is inlined, GCC finds that a function which only prefetches has no
// effect, and drops its calls. So every such function, here or elsewhere, must be forced inline.
#pragma once

#include <cstddef>

#include "kernels/core/portable.h"

namespace mdgpu {

inline constexpr int kCacheLine = 64;  // bytes

enum class CacheLevel { first = 3, second = 2 };  // by GCC's numbers

template <CacheLevel kLevel = CacheLevel::first, class T>
MDGPU_INLINE void prefetch([[maybe_unused]] const T* values, [[maybe_unused]] size_t count = 1) {
#ifndef __CUDA_ARCH__
  for (size_t byte = 0; byte < count * sizeof(T); byte += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const char*>(values) + byte, 0, static_cast<int>(kLevel));
#endif
}

// A cache line that another core has read takes some 100 ns to claim.
MDGPU_INLINE void prefetch_to_write([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace mdgpu
