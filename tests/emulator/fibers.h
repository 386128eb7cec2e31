// GPU threads as fibers. One block runs at a time, and a thread gives way only where it must wait.
#pragma once

#include <sanitizer/common_interface_defs.h>
#include <vector_types.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstdint>

#include "tests/emulator/schedule.h"

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;

namespace simt {

enum class WarpOperation { synchronise, shuffle, add, minimum, maximum, bit_or };

struct Fiber {
  boost::context::detail::fcontext_t context;
  const void* stack;
  std::size_t stack_size;
  uint3 index;
  int warp, lane;
  // The warp operation or barrier at which the thread waits. `value` is the operand, then the result.
  WarpOperation operation;
  unsigned mask;
  int source_lane, line;
  std::int64_t value;
};

inline Fiber* current_fiber = nullptr;
inline std::uint64_t block_serial = 0;  // Differs for every block ever run.

// Reports a fault in device work, and aborts.
[[noreturn]] void fail(const char* fault, int line = 0);

void run_grid(dim3 grid, dim3 block, const Work& thread);

// These put the current thread to wait, and return the fiber to run next.
Fiber* arrive_in_warp(WarpOperation operation, unsigned mask, std::int64_t value, int source_lane, int line);
Fiber* arrive_at_barrier(int line);

inline void finish_switch(boost::context::detail::transfer_t from, [[maybe_unused]] void* fake_stack) {
  auto* previous = static_cast<Fiber*>(from.data);
  previous->context = from.fctx;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(fake_stack, &previous->stack, &previous->stack_size);
#endif
}

// Inlined into the kernel, because the processor mispredicts every function return that follows a switch.
[[gnu::always_inline]] inline void switch_to(Fiber* next) {
  Fiber* self = current_fiber;
  if (next == self) return;
  current_fiber = next;
  threadIdx = next->index;
  void* fake_stack = nullptr;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(&fake_stack, next->stack, next->stack_size);
#endif
  const auto from = boost::context::detail::jump_fcontext(next->context, self);
  finish_switch(from, fake_stack);
}

}  // namespace simt
