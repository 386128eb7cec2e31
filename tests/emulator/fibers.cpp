// The fiber scheduler. A warp runs as far ahead of the others as barriers allow, which exposes races.
// Blocks change over at barriers, and where one waits for another.
#include "tests/emulator/fibers.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "tests/emulator/controls.h"
#include "tests/emulator/races.h"

namespace simt {
namespace {

// Sets of lanes, and the lane that runs first.
struct Warp {
  unsigned alive, runnable, waiting, converging;
  int first_lane;
};

struct Block {
  std::array<std::array<Fiber, 32>, 32> fibers;
  std::array<Warp, 32> warps;
  int threads_alive, threads_at_barrier, barrier_line;
  uint3 index;
  std::uint64_t serial;  // Differs for every block ever run.
};

Fiber host;
std::array<Block, resident_blocks> blocks;
Block* block = blocks.data();
std::vector<unsigned> unstarted;  // The next is last.
int thread_count, warp_count, idle_turns;
std::uint64_t blocks_started;
const Work* thread_body;

template <class Visit>
void for_each_lane(int warp, unsigned lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(block->fibers[warp][std::countr_zero(lanes)]);
}

Fiber* next_in_warp(int index) {
  const Warp& warp = block->warps[index];
  return &block->fibers[index]
                       [(std::countr_zero(std::rotr(warp.runnable, warp.first_lane)) + warp.first_lane) & 31];
}

Fiber* next_in_block() {
  const int start = pick(warp_count);
  for (int tried = 0; tried < warp_count; ++tried) {
    const int index = (start + tried) % warp_count;
    if (block->warps[index].runnable == 0) continue;
    block->warps[index].first_lane = pick(32);
    return next_in_warp(index);
  }
  fail("deadlock: a barrier or warp operation in a divergent branch", current_fiber->line);
}

uint3 unflatten(unsigned index, dim3 shape) {
  return {index % shape.x, index / shape.x % shape.y, index / (shape.x * shape.y)};
}

void start_block() {
  std::swap(unstarted.back(), unstarted[unstarted.size() - 1 - pick(unstarted.size())]);
  block->index = unflatten(unstarted.back(), gridDim);
  unstarted.pop_back();
  block->serial = ++blocks_started;
  block->threads_alive = thread_count;
  for (int index = 0; index < warp_count; ++index) {
    const unsigned lanes = ~0U >> std::max(0, 32 * (index + 1) - thread_count);
    block->warps[index] = {.alive = lanes, .runnable = lanes, .waiting = 0, .converging = 0, .first_lane = 0};
  }
  idle_turns = 0;
  races::begin_block();
}

// Turns to the first place from this one on that has a block, or can be given one.
Fiber* next_in_grid(int place) {
  for (int tried = 0; tried < resident_blocks; ++tried) {
    current_place = (place + tried) % resident_blocks;
    block = &blocks[current_place];
    if (block->threads_alive == 0 && unstarted.empty()) continue;
    if (block->threads_alive == 0) start_block();
    blockIdx = block->index;
    return next_in_block();
  }
  return &host;
}

// CUDA does not promise that lanes at one line run together, so a shuffled schedule leaves some behind.
void release_active_lanes(int index) {
  Warp& warp = block->warps[index];
  const Fiber& first = block->fibers[index][std::countr_zero(warp.converging)];
  unsigned active = 1U << first.lane;
  for_each_lane(index, warp.converging, [&](const Fiber& fiber) {
    if (fiber.line == first.line && pick(8) < 7) active |= 1U << fiber.lane;
  });
  for_each_lane(index, active, [&](Fiber& fiber) { fiber.value = active; });
  warp.converging &= ~active;
  warp.runnable |= active;
}

Fiber* next_after(const Fiber& fiber) {
  const Warp& warp = block->warps[fiber.warp];
  if (warp.runnable == 0 && warp.converging != 0) release_active_lanes(fiber.warp);
  if (warp.runnable != 0) return next_in_warp(fiber.warp);
  return block->threads_alive > 0 ? next_in_block() : next_in_grid(current_place);
}

void release_barrier_if_full() {
  if (block->threads_at_barrier < block->threads_alive) return;
  for (int index = 0; index < warp_count; ++index) block->warps[index].runnable = block->warps[index].alive;
  block->threads_at_barrier = idle_turns = 0;
  races::pass_barrier();
}

void shuffle(int warp, unsigned lanes) {
  std::array<std::int64_t, 32> values;
  for_each_lane(warp, lanes, [&](const Fiber& fiber) { values[fiber.lane] = fiber.value; });
  for_each_lane(warp, lanes, [&](Fiber& fiber) {
    if ((lanes >> fiber.source_lane & 1) == 0) fail("shuffle from a lane that takes no part", fiber.line);
    fiber.value = values[fiber.source_lane];
  });
}

void match(int warp, unsigned lanes) {
  std::array<unsigned, 32> equals{};
  for_each_lane(warp, lanes, [&](const Fiber& fiber) {
    for_each_lane(warp, lanes, [&](const Fiber& other) {
      equals[fiber.lane] |= unsigned{other.value == fiber.value} << other.lane;
    });
  });
  for_each_lane(warp, lanes, [&](Fiber& fiber) { fiber.value = equals[fiber.lane]; });
}

template <class Combine>
void reduce(int warp, unsigned lanes, std::int64_t result, Combine combine) {
  for_each_lane(warp, lanes, [&](const Fiber& fiber) { result = combine(result, fiber.value); });
  for_each_lane(warp, lanes, [&](Fiber& fiber) { fiber.value = result; });
}

// Completes the operation at which `member` waits, if every living lane of its mask has come to it.
void complete_if_full(const Fiber& member) {
  Warp& warp = block->warps[member.warp];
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
    case WarpOperation::synchronise: races::synchronise_warp(member.mask); break;
    case WarpOperation::shuffle: shuffle(member.warp, lanes); break;
    case WarpOperation::match: match(member.warp, lanes); break;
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
  Warp& warp = block->warps[self.warp];
  for (;;) {
    (*thread_body)();
    warp.alive &= ~(1U << self.lane);
    warp.runnable &= warp.alive;
    --block->threads_alive;
    // As in CUDA, nobody waits for a thread that has left.
    for_each_lane(self.warp, warp.waiting, [&](const Fiber& fiber) {
      if ((warp.waiting >> fiber.lane & 1) != 0) complete_if_full(fiber);
    });
    if (block->threads_at_barrier > 0) release_barrier_if_full();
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

}  // namespace

void fail(const char* fault, int line) {
  std::fprintf(stderr, "simt: %s", fault);
  if (line != 0) std::fprintf(stderr, " (line %d, block %u, thread %u)", line, blockIdx.x, threadIdx.x);
  std::fputc('\n', stderr);
  std::abort();
}

void* copy_for_block(SharedCopies& copies, std::size_t size) {
  void*& data = copies.data[current_place];
  if (std::exchange(copies.filled_for_block[current_place], block->serial) == block->serial) return data;
  if (data == nullptr) data = operator new(size);
  races::watch(data, size);
  return std::memset(data, 0xff, size);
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
  Warp& warp = block->warps[self.warp];
  warp.waiting |= bit;
  warp.runnable &= ~bit;
  if ((mask & warp.alive & ~warp.waiting) == 0) complete_if_full(self);
  return next_after(self);
}

Fiber* converge(int line) {
  Fiber& self = *current_fiber;
  self.line = line;
  Warp& warp = block->warps[self.warp];
  warp.converging |= 1U << self.lane;
  warp.runnable &= ~(1U << self.lane);
  return next_after(self);
}

Fiber* arrive_at_barrier(int line) {
  Fiber& self = *current_fiber;
  if (block->threads_at_barrier++ > 0 && line != block->barrier_line)
    fail("threads are at different barriers", line);
  block->barrier_line = self.line = line;
  block->warps[self.warp].runnable &= ~(1U << self.lane);
  release_barrier_if_full();
  return block->threads_at_barrier == 0 ? next_in_grid(current_place + 1 + pick(resident_blocks))
                                        : next_after(self);
}

Fiber* give_way_to_other_blocks(int line) {
  if (++idle_turns > 1000) fail("deadlock: blocks wait for one that has not started", line);
  return next_in_grid(current_place + 1 + pick(resident_blocks - 1));
}

void run_grid(dim3 grid, dim3 shape, const Work& thread) {
  ++counters().kernels;
  gridDim = grid;
  blockDim = shape;
  thread_body = &thread;
  thread_count = shape.x * shape.y * shape.z;
  warp_count = (thread_count + 31) / 32;
  for (Block& resident : blocks) {
    for (int index = 0; index < thread_count; ++index) {
      Fiber& fiber = resident.fibers[index / 32][index % 32];
      fiber.warp = index / 32;
      fiber.lane = index % 32;
      fiber.index = unflatten(index, shape);
      if (fiber.context == nullptr) start_fiber(fiber);
    }
  }
  unstarted.resize(std::size_t{grid.x} * grid.y * grid.z);
  std::iota(unstarted.rbegin(), unstarted.rend(), 0U);
  current_fiber = &host;
  runs_grid = true;
  switch_to(next_in_grid(0));
  runs_grid = false;
}

}  // namespace simt
