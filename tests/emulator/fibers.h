// GPU threads as fibers. A few blocks take turns, and a thread gives way only where it must wait.
#pragma once

#include <sanitizer/common_interface_defs.h>
#include <vector_types.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstdint>

#include "tests/emulator/schedule.h"

inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;

namespace simt {

enum class WarpOperation { synchronise, shuffle, add, minimum, maximum, bit_or, match };

struct Fiber {
  boost::context::detail::fcontext_t context;
  const void* stack;
  std::size_t stack_size;
  uint3 index;
  int warp, lane;
  bool in_kernel;
  // The warp operation or barrier at which the thread waits. `value` is the operand, then the result.
  WarpOperation operation;
  unsigned mask;
  int source_lane, line;
  std::int64_t value;
};

inline constexpr int resident_blocks = 3;

inline thread_local bool runs_grid = false;
inline Fiber* current_fiber = nullptr;
inline int current_place = 0;  // Of the block, among the resident ones.

// The race checker would take the flag for host memory that a kernel reads.
[[gnu::no_sanitize_thread]] inline bool on_device() { return runs_grid; }

// A variable in shared memory. Its copies are allocated apart, so that AddressSanitizer guards each.
struct SharedCopies {
  void* data[resident_blocks];
  std::uint64_t filled_for_block[resident_blocks];
};

void* copy_for_block(SharedCopies& copies, std::size_t size);

// Reports a fault in device work, and aborts.
[[noreturn]] void fail(const char* fault, int line = 0);

void run_grid(dim3 grid, dim3 block, const Work& thread);

// These put the current thread to wait, and return the fiber to run next.
Fiber* arrive_in_warp(WarpOperation operation, unsigned mask, std::int64_t value, int source_lane, int line);
Fiber* converge(int line);
Fiber* arrive_at_barrier(int line);
Fiber* give_way_to_other_blocks(int line);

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
