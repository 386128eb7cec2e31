// The means by which GPUs push messages into each other's memory, and the stopwatch that they keep.
//
// A sender stores its data, fences at system scope, and then stores its count of messages in a flag at the
// receiver. The receiver waits for that flag in one block, so the rest of the card stays free.
//
// CUDA cannot see the order that the flags make, and may run a graph's branches one after another. So all
// ranks must agree on an order of their exchanges, and queue each wait after their own sends for that
// exchange and for all earlier ones.
#pragma once

#include <algorithm>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

inline constexpr int kMessageThreads = 256;

// Each block fences at system scope, which is slow, so a few blocks loop over the work. One runs even if
// there is nothing to send, since there may be something to wait for.
inline int sending_blocks(const Queue& queue, int threads) {
  return std::clamp(divide_up(threads, kMessageThreads), 1, 4 * queue.multiprocessors);
}

// The stopwatch, in the GPU's memory and in ns.
struct LapTimes {
  unsigned long long *latest, *by_activity;
  PairLaps pairs;

  __device__ void lap(int activity) const {
    if (activity == Stopwatch::kNoLap) return;
    if (pairs.times) {
      const uint64_t last = load_from_peer(&pairs.times->last);
      if (last == 0) return;
      charge(pairs.before, load_from_peer(&pairs.times->first));
      charge(pairs.during, last);
    }
    charge(activity, nanoseconds());
  }

  __device__ void charge(int activity, uint64_t until) const {
    if (const uint64_t before = atomicMax(latest, until); before > 0 && until > before)
      atomicAdd(by_activity + activity, until - before);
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

  __device__ void await_all(Laps laps) const {
    times.lap(laps.before);
    for (int neighbour = 0; neighbour < neighbours; ++neighbour) await_flag(neighbour);
    __threadfence_system();
    times.lap(laps.waiting);
  }
};

template <class Word>
struct Destination {
  Word* words;
  bool is_pushed;

  __device__ void store(int k, Word word) const {
    is_pushed ? store_for_peer(words + k, word) : static_cast<void>(words[k] = word);
  }
};

// Serves a kernel that fills an outbox. Every thread of the kernel must call `finish`.
class Sender {
 public:
  __device__ explicit Sender(const Outbox& outbox) : outbox_(outbox), links_(*outbox.links) {}

  // Where a word of the outbox goes: to its receiver's inbox, if it is pushed.
  template <class Word>
  __device__ Destination<Word> destination(int64_t index) const {
    Word* const own = reinterpret_cast<Word*>(outbox_.start) + index;
    const auto* const at = reinterpret_cast<const uint32_t*>(own);
    for (const Link* link = links_.sends; link < links_.sends + links_.neighbours; ++link)
      if (at >= link->from && at < link->from + link->words)
        return {reinterpret_cast<Word*>(link->to + (at - link->from)), true};
    return {own, false};
  }

  // A word of a peer's inbox, for a channel whose senders place their words themselves.
  __device__ Destination<uint32_t> in_inbox_of(int neighbour, int64_t index) const {
    return {links_.sends[neighbour].to + index, true};
  }

  // The last block raises the flags, and stays alone on the card if it is to wait.
  __device__ void finish() const {
    __threadfence_system();
    if (!is_last_to_finish(links_.finished_blocks)) return;
    __threadfence_system();
    for (int neighbour = 0; neighbour < links_.neighbours; ++neighbour) links_.raise_flag(neighbour);
    outbox_.awaits ? links_.await_all(outbox_.laps) : links_.times.lap(outbox_.laps.before);
  }

 private:
  const Outbox& outbox_;
  const Links& links_;
};

}  // namespace mdgpu::cuda
