// Deals a range of lots out to the threads of a parallel region. Each does a stretch of its own first, the
// same from step to step, which keeps its caches warm. Then it helps the others.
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

  // Before the region, or before a barrier in it. Thread `first_thread` gets the first stretch.
  void distribute(const Range& chunks, int first_thread = 0) {
    for (int k = 0; k < threads(); ++k) {
      Stretch& stretch = stretches_[(first_thread + k) % threads()];
      const Range part = chunks.part(k, threads());
      stretch.next.store(part.first, std::memory_order_relaxed);
      stretch.end = part.end;
    }
  }

  // Calls work(lot) until none is left.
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
