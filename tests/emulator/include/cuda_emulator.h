// The CUDA language for a host compiler: what nvcc would supply to a .cu file. See ../README.md.
#pragma once

#include <cuda_runtime.h>

#include "tests/emulator/faults.h"
#include "tests/emulator/intrinsics.h"

#define MDGPU_EMULATED

// The toolkit's headers already give a host compiler __global__, __device__, __forceinline__ and
// __grid_constant__. __noinline__ is empty because libstdc++ writes __attribute__((__noinline__)).
// NOLINTBEGIN(bugprone-reserved-identifier)
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __noinline__
#define __noinline__
// NOLINTEND(bugprone-reserved-identifier)

// A plain __shared__ would silently give each thread a copy of its own.
#undef __shared__

// One object for the block, refilled with NaN bytes for each block so that stale data cannot hide a race.
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration.
#define MDGPU_SHARED(Type, name)           \
  static simt::SharedCopies name##_copies; \
  Type& name = simt::shared<Type>(name##_copies)
// NOLINTEND(bugprone-macro-parentheses)

namespace simt {

template <class Type>
Type& shared(SharedCopies& copies) {
  static_assert(std::is_trivially_default_constructible_v<Type>, "shared memory is never initialised");
  static_assert(sizeof(Type) <= 48 << 10, "static shared memory is limited to 48 KiB");
  static_assert(alignof(Type) <= alignof(std::max_align_t));
  return *static_cast<Type*>(copy_for_block(copies, sizeof(Type)));
}

void launch_threads(dim3 grid, dim3 block, cudaStream_t stream, std::size_t parameter_bytes, Work thread);

// kernel<<<grid, block, 0, stream>>>(arguments...). As there, cudaGetLastError reports a failure.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
            const std::type_identity_t<Parameters>&... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...), "arguments reach a GPU as bytes");
  if (loses_launch(typeid(kernel))) return;
  std::size_t bytes = 0;
  ((bytes += -bytes % alignof(Parameters) + sizeof(Parameters)), ...);  // NOLINT(bugprone-sizeof-expression)
  const auto thread = [](void (*body)(Parameters...), Parameters... copies) {
    current_fiber->in_kernel = true;
    body(copies...);
    current_fiber->in_kernel = false;
  };
  launch_threads(grid, block, stream, bytes, [=] { thread(kernel, arguments...); });
}

}  // namespace simt
