// Shares a range of chunks of work among the threads of a parallel region. Each thread first does its own
// stretch of chunks, which is the same from step to step and so keeps its caches warm. It then takes chunks
// from the other threads' stretches.
#pragma once

#include <omp.h>

#include <atomic>
#include <vector>

#include "kernels/core/portable.h"

namespace mdgpu::cpu {

class WorkQueue {
 public:
  explicit WorkQueue(int threads) : stretches_(threads) {}

  int threads() const { return static_cast<int>(stretches_.size()); }

  // Call this before the parallel region, or before a barrier in it. `first_thread` gets the first stretch.
  void distribute(const Range& chunks, int first_thread = 0) {
    for (int k = 0; k < threads(); ++k) {
      Stretch& stretch = stretches_[(first_thread + k) % threads()];
      const Range part = chunks.part(k, threads());
      stretch.next.store(part.first, std::memory_order_relaxed);
      stretch.end = part.end;
    }
  }

  // Calls work(chunk) until no chunk is left.
  template <class Work>
  MDGPU_INLINE void take(const Work& work) {
    for (int k = 0, self = omp_get_thread_num(); k < threads(); ++k) {
      auto& [next, end] = stretches_[(self + k) % threads()];
      for (int chunk = 0; next < end && (chunk = next++) < end;) work(chunk);
    }
  }

 private:
  struct alignas(64) Stretch {
    std::atomic<int> next;
    int end;
  };

  std::vector<Stretch> stretches_;
};

}  // namespace mdgpu::cpu
