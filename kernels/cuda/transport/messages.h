// The kernels by which GPUs push messages into each other's memory, and the stopwatch that they keep.
//
// A sender stores its data, fences at system scope, and then stores its count of messages in a flag at the
// receiver. The receiver waits for that flag in a kernel of one block, so the rest of the card stays free.
//
// CUDA cannot see the order that the flags make, and may run a graph's branches one after another. So all
// ranks must agree on an order of their exchanges, and queue each wait after their own sends for that
// exchange and for all earlier ones.
#pragma once

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

inline constexpr int kMessageThreads = 256;

// An all-reduce needs two inboxes, which it uses in turn: a rank may send its next words while a neighbour is
// still reading the last. Other messages are separated by a reply or an all-reduce, and need only one.
inline constexpr int kInboxes = 2;
inline constexpr int kReducedWords = TransferBuffer::kReductionBytes / 2 / sizeof(uint64_t);  // at a time

__device__ inline uint64_t nanoseconds() {
#ifdef __CUDA_ARCH__
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#else
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

// The stopwatch, in the GPU's memory and in ns.
struct LapTimes {
  unsigned long long *latest, *by_activity;

  __device__ void lap(int activity) const {
    if (activity == Stopwatch::kNoLap) return;
    const uint64_t now = nanoseconds(), before = atomicMax(latest, now);
    if (before > 0 && now > before) atomicAdd(by_activity + activity, now - before);
  }
};

// One message to or from a neighbour. A message that arrives in shared host memory has still to be copied.
struct Link {
  const uint32_t* from;
  uint32_t* to;
  int64_t words;    // 0 if there is no message
  uint64_t* flag;   // at the receiver
  uint64_t* count;  // of the messages so far, as this end has counted them
};

struct Links {
  const Link *sends, *receives;  // for each neighbour
  int neighbours;
  unsigned* finished_blocks;  // 0 between kernels
  uint64_t* silent;           // as in HostGpus
  uint64_t patience;          // ns
  LapTimes times;

  __device__ void raise_flag(int neighbour) const {
    if (const Link& link = sends[neighbour]; link.words > 0) store_flag(link.flag, ++*link.count);
  }

  // The caller needs a fence afterwards to see the message.
  __device__ void await_flag(int neighbour) const {
    const Link& link = receives[neighbour];
    if (link.words == 0 || load_from_peer(silent) != 0) return;
    const uint64_t expected = ++*link.count, began = nanoseconds();
    while (load_from_peer(link.flag) < expected) {
      if (nanoseconds() - began > patience) return atomic_max(silent, neighbour + 1);
      __nanosleep(100);
    }
  }
};

static __global__ void take_lap(LapTimes times, int activity) { times.lap(activity); }

static __global__ void __launch_bounds__(kMessageThreads) push_messages(Links links, int activity) {
  if (thread_index() == 0) links.times.lap(activity);
  for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) {
    const Link link = links.sends[neighbour];
    for (int64_t k = thread_index(); k < link.words; k += gridDim.x * kMessageThreads)
      store_for_peer(link.to + k, link.from[k]);
  }
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x > 0 || atomicInc(links.finished_blocks, gridDim.x - 1) < gridDim.x - 1) return;
  __threadfence_system();
  for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) links.raise_flag(neighbour);
}

static __global__ void __launch_bounds__(kWarp) await_messages(Links links, Laps laps) {
  if (threadIdx.x == 0) links.times.lap(laps.before);
  for (int neighbour = lane_index(); neighbour < links.neighbours; neighbour += kWarp)
    links.await_flag(neighbour);
  __threadfence_system();
  __syncwarp();
  if (threadIdx.x == 0) links.times.lap(laps.waiting);
}

static __global__ void __launch_bounds__(kMessageThreads) copy_messages(Links links) {
  for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) {
    const Link link = links.receives[neighbour];
    if (link.from == link.to) continue;
    for (int64_t k = thread_index(); k < link.words; k += gridDim.x * kMessageThreads)
      link.to[k] = load_from_peer(link.from + k);
  }
}

// The words of an all-reduce: first those that are summed, and then those whose maxima are taken.
struct Reduction {
  uint64_t *sums, *maxima;
  int sum_count, count;

  __device__ uint64_t& word(int k) const { return k < sum_count ? sums[k] : maxima[k - sum_count]; }
};

// Every rank pushes its words to all the others, and reduces what it receives. `rounds` counts the turns of
// the inboxes.
static __global__ void __launch_bounds__(kMessageThreads)
    reduce_over_ranks(Links links, Reduction reduction, uint64_t* rounds, Laps laps) {
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread == 0) links.times.lap(laps.before);
  uint64_t round = *rounds;
  for (int first = 0; first < reduction.count; first += kReducedWords, ++round) {
    const int end = min(first + kReducedWords, reduction.count);
    const int offset = static_cast<int>(round % kInboxes) * kReducedWords - first;
    for (int k = first + thread; k < end; k += kMessageThreads)
      for (int neighbour = 0; neighbour < links.neighbours; ++neighbour)
        if (const Link& link = links.sends[neighbour]; link.words > 0)
          store_for_peer(reinterpret_cast<uint64_t*>(link.to) + (offset + k), reduction.word(k));
    __threadfence_system();
    __syncthreads();
    // One thread raises all the flags, since the lanes of a warp need not go on while one of them spins.
    if (thread == 0)
      for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) links.raise_flag(neighbour);
    __syncthreads();
    for (int neighbour = thread; neighbour < links.neighbours; neighbour += kMessageThreads)
      links.await_flag(neighbour);
    __threadfence_system();
    __syncthreads();
    for (int k = first + thread; k < end; k += kMessageThreads) {
      uint64_t word = reduction.word(k);
      for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) {
        const Link& link = links.receives[neighbour];
        if (link.words == 0) continue;
        const uint64_t theirs = load_from_peer(reinterpret_cast<const uint64_t*>(link.from) + (offset + k));
        word = k < reduction.sum_count ? word + theirs : theirs > word ? theirs : word;
      }
      reduction.word(k) = word;
    }
  }
  if (thread > 0) return;
  *rounds = round;
  links.times.lap(laps.waiting);
}

}  // namespace mdgpu::cuda
