// The kernels that only move messages or take laps. messages.h has the rules that they follow.
#pragma once

#include "kernels/cuda/transport/messages.h"

namespace mdgpu::cuda {

// An all-reduce needs two inboxes, which it uses in turn: a rank may send its next words while a neighbour is
// still reading the last. Other messages are separated by a reply or an all-reduce, and need only one.
inline constexpr int kInboxes = 2;
inline constexpr int kReducedWords = TransferBuffer::kReductionBytes / 2 / sizeof(uint64_t);  // at a time

static __global__ void take_lap(LapTimes times, int activity) { times.lap(activity); }

static __global__ void __launch_bounds__(kMessageThreads) push_messages(Outbox outbox) {
  const Links& links = *outbox.links;
  for (int neighbour = 0; neighbour < links.neighbours; ++neighbour) {
    const Link link = links.sends[neighbour];
    for (int64_t k = thread_index(); k < link.words; k += gridDim.x * kMessageThreads)
      store_for_peer(link.to + k, link.from[k]);
  }
  Sender(outbox).finish();
}

static __global__ void await_messages(Links links, Laps laps) { links.await_all(laps); }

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
// the inboxes. The messages of `beside`, if given, are awaited too.
static __global__ void __launch_bounds__(kMessageThreads)
    reduce_over_ranks(Links links, Reduction reduction, uint64_t* rounds, const Links* beside, Laps laps) {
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
    for (int neighbour = thread; neighbour < links.neighbours; neighbour += kMessageThreads) {
      links.await_flag(neighbour);
      if (beside && first == 0) beside->await_flag(neighbour);
    }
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
