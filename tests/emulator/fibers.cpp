// The fiber scheduler. A warp runs as far ahead of the others as barriers allow, which exposes races.
#include "tests/emulator/fibers.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "tests/emulator/controls.h"

namespace simt {
namespace {

// Sets of lanes, and the lane that runs first.
struct Warp {
  unsigned alive, runnable, waiting;
  int first_lane;
};

Fiber host;
std::array<std::array<Fiber, 32>, 32> fibers;
std::array<Warp, 32> warps;
int warp_count, threads_alive, threads_at_barrier, barrier_line;
const Work* thread_body;

template <class Visit>
void for_each_lane(int warp, unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(fibers[warp][std::countr_zero(lanes)]);
}

Fiber* next_in_warp(int index) {
  const Warp& warp = warps[index];
  return &fibers[index][(std::countr_zero(std::rotr(warp.runnable, warp.first_lane)) + warp.first_lane) & 31];
}

Fiber* next_in_block() {
  if (threads_alive == 0) return &host;
  const int start = pick(warp_count);
  for (int tried = 0; tried < warp_count; ++tried) {
    const int index = (start + tried) % warp_count;
    if (warps[index].runnable == 0) continue;
    warps[index].first_lane = pick(32);
    return next_in_warp(index);
  }
  fail("deadlock: a barrier or warp operation in a divergent branch", current_fiber->line);
}

Fiber* next_after(const Fiber& fiber) {
  return warps[fiber.warp].runnable != 0 ? next_in_warp(fiber.warp) : next_in_block();
}

void release_barrier_if_full() {
  if (threads_at_barrier < threads_alive) return;
  for (int index = 0; index < warp_count; ++index) warps[index].runnable = warps[index].alive;
  threads_at_barrier = 0;
}

void shuffle(int warp, unsigned lanes) {
  std::array<std::int64_t, 32> values;
  for_each_lane(warp, lanes, [&](const Fiber& fiber) { values[fiber.lane] = fiber.value; });
  for_each_lane(warp, lanes, [&](Fiber& fiber) {
    if ((lanes >> fiber.source_lane & 1) == 0) fail("shuffle from a lane that takes no part", fiber.line);
    fiber.value = values[fiber.source_lane];
  });
}

template <class Combine>
void reduce(int warp, unsigned lanes, std::int64_t result, Combine combine) {
  for_each_lane(warp, lanes, [&](const Fiber& fiber) { result = combine(result, fiber.value); });
  for_each_lane(warp, lanes, [&](Fiber& fiber) { fiber.value = result; });
}

// Completes the operation at which `member` waits, if every living lane of its mask has come to it.
void complete_if_full(const Fiber& member) {
  Warp& warp = warps[member.warp];
  const unsigned lanes = member.mask & warp.alive;
  if ((warp.waiting & lanes) != lanes) return;
  bool same_mask = true, same_operation = true;
  for_each_lane(member.warp, lanes, [&](const Fiber& fiber) {
    same_mask &= fiber.mask == member.mask;
    same_operation &= fiber.line == member.line && fiber.operation == member.operation;
  });
  if (!same_mask) return;  // Some lanes have a narrower operation to finish first.
  if (!same_operation) fail("lanes of one mask are at different warp operations", member.line);

  switch (member.operation) {
    case WarpOperation::synchronise: break;
    case WarpOperation::shuffle: shuffle(member.warp, lanes); break;
    case WarpOperation::bit_or: reduce(member.warp, lanes, 0, std::bit_or()); break;
    case WarpOperation::add: reduce(member.warp, lanes, 0, std::plus()); break;
    case WarpOperation::minimum: reduce(member.warp, lanes, member.value, std::ranges::min); break;
    case WarpOperation::maximum: reduce(member.warp, lanes, member.value, std::ranges::max); break;
  }
  warp.waiting &= ~lanes;
  warp.runnable |= lanes;
}

// Fibers are kept from block to block, so this never returns.
void fiber_main(boost::context::detail::transfer_t from) {
  finish_switch(from, nullptr);
  const Fiber& self = *current_fiber;
  Warp& warp = warps[self.warp];
  for (;;) {
    (*thread_body)();
    warp.alive &= ~(1U << self.lane);
    warp.runnable &= warp.alive;
    --threads_alive;
    // As in CUDA, nobody waits for a thread that has left.
    for_each_lane(self.warp, warp.waiting, [&](const Fiber& fiber) {
      if ((warp.waiting >> fiber.lane & 1) != 0) complete_if_full(fiber);
    });
    if (threads_at_barrier > 0) release_barrier_if_full();
    switch_to(next_after(self));
  }
}

void start_fiber(Fiber& fiber) {
  constexpr std::size_t stack_size = 256 << 10, guard_size = 64 << 10;
  void* mapping = mmap(nullptr, guard_size + stack_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) fail("no memory for a thread's stack");
  char* stack = static_cast<char*>(mapping) + guard_size;
  if (mprotect(stack, stack_size, PROT_READ | PROT_WRITE) != 0) fail("no memory for a thread's stack");
  fiber.stack = stack;
  fiber.stack_size = stack_size - 128 * fiber.lane;  // Staggered, so that lanes use different cache sets.
  fiber.context =
      boost::context::detail::make_fcontext(stack + fiber.stack_size, fiber.stack_size, fiber_main);
}

uint3 unflatten(unsigned index, dim3 shape) {
  return {index % shape.x, index / shape.x % shape.y, index / (shape.x * shape.y)};
}

}  // namespace

void fail(const char* fault, int line) {
  std::fprintf(stderr, "simt: %s", fault);
  if (line != 0) std::fprintf(stderr, " (line %d, block %u, thread %u)", line, blockIdx.x, threadIdx.x);
  std::fputc('\n', stderr);
  std::abort();
}

Fiber* arrive_in_warp(WarpOperation operation, unsigned mask, std::int64_t value, int source_lane, int line) {
  Fiber& self = *current_fiber;
  const unsigned bit = 1U << self.lane;
  if ((mask & bit) == 0) fail("the calling lane is not in the mask", line);
  self.operation = operation;
  self.mask = mask;
  self.source_lane = source_lane;
  self.line = line;
  self.value = value;
  Warp& warp = warps[self.warp];
  warp.waiting |= bit;
  warp.runnable &= ~bit;
  if ((mask & warp.alive & ~warp.waiting) == 0) complete_if_full(self);
  return next_after(self);
}

Fiber* arrive_at_barrier(int line) {
  Fiber& self = *current_fiber;
  if (threads_at_barrier++ > 0 && line != barrier_line) fail("threads are at different barriers", line);
  barrier_line = self.line = line;
  warps[self.warp].runnable &= ~(1U << self.lane);
  release_barrier_if_full();
  return threads_at_barrier == 0 ? next_in_block() : next_after(self);
}

void run_grid(dim3 grid, dim3 block, const Work& thread) {
  ++counters().kernels;
  const int thread_count = block.x * block.y * block.z;
  gridDim = grid;
  blockDim = block;
  thread_body = &thread;
  warp_count = (thread_count + 31) / 32;
  current_fiber = &host;
  for (int index = 0; index < thread_count; ++index) {
    Fiber& fiber = fibers[index / 32][index % 32];
    fiber.warp = index / 32;
    fiber.lane = index % 32;
    fiber.index = unflatten(index, block);
    if (fiber.context == nullptr) start_fiber(fiber);
  }

  std::vector<unsigned> order(std::size_t{grid.x} * grid.y * grid.z);
  std::iota(order.begin(), order.end(), 0U);
  for (std::size_t turn = 0; turn < order.size(); ++turn) {
    std::swap(order[turn], order[turn + pick(order.size() - turn)]);
    blockIdx = unflatten(order[turn], grid);
    ++block_serial;
    threads_alive = thread_count;
    for (int index = 0; index < warp_count; ++index) {
      const unsigned lanes = ~0U >> std::max(0, 32 * (index + 1) - thread_count);
      warps[index] = {.alive = lanes, .runnable = lanes, .waiting = 0, .first_lane = 0};
    }
    switch_to(next_in_block());
  }
}

}  // namespace simt
