// The one loop that runs any per-item kernel on the host's cores.
#pragma once

#include <algorithm>

#include "kernels/bonded/bonded.h"
#include "kernels/cpu/backend.h"
#include "kernels/cpu/work_queue.h"

namespace mdgpu::cpu {

inline constexpr int kChunk = 128;  // items; enough to hide the cost of handing out a chunk

template <class Kernel, class Do>
void for_each_item(const Kernel& kernel, int chunk, int /*chunks*/, const Do& run) {
  for (int item = chunk * kChunk, end = std::min(kernel.items(), item + kChunk); item < end; ++item)
    run(item);
}

// Each chunk takes the same fraction of every kind of bonded term. The terms are in the order of their atoms,
// so a thread finds the atoms in its cache, and seldom adds to a force that another thread is adding to.
template <class Do>
void for_each_item(const BondedForces& kernel, int chunk, int chunks, const Do& run) {
  [&]<class... Terms>(const TermSpans<Terms...>& terms) {
    const int counts[] = {terms.TermSpan<Terms>::padded_count()...};
    for (int first = 0; const int count : counts) {
      const Range part = Range{first, first + count}.part(chunk, chunks);
      for (int item = part.first; item < part.end; ++item) run(item);
      first += count;
    }
  }(kernel.terms);
}

template <class Kernel>
void take_items(const Kernel& shared, int chunks, WorkQueue& work_queue) {
  const Kernel kernel = shared;  // a private copy can stay in registers
  const auto for_all = [&](const auto& run) {
    work_queue.take([&](int chunk) { for_each_item(kernel, chunk, chunks, run); });
  };
  if constexpr (Summing<Kernel>) {
    typename Kernel::Sums sums{};
    for_all([&](int item) { kernel(item, sums); });
    if (kernel.totals) SumWords(sums).add_to(kernel.totals);
  } else if constexpr (Sending<Kernel>) {
    auto* const words = reinterpret_cast<uint64_t*>(kernel.outbox.start);
    for_all([&](int item) { kernel(item, [&](int index, uint64_t word) { words[index] = word; }); });
  } else {
    for_all(kernel);
  }
}

template <class Kernel>
void launch(Backend& backend, const Kernel& kernel) {
  WorkQueue& work_queue = work_queue_of(backend);
  const int chunks = divide_up(kernel.items(), kChunk);
  work_queue.distribute({0, chunks});
#pragma omp parallel num_threads(work_queue.threads()) if (chunks > 1)
  take_items(kernel, chunks, work_queue);
}

}  // namespace mdgpu::cpu

namespace back_end = mdgpu::cpu;
