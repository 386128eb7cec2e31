// The one GPU loop that runs any per-item kernel, with a thread for each item.
#pragma once

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

inline constexpr int kMostThreads = 256;

template <class Kernel>
__global__ void __launch_bounds__(kMostThreads) for_each_item(const __grid_constant__ Kernel kernel) {
  const auto item = static_cast<int>(thread_index());
  if constexpr (Summing<Kernel>) {
    typename Kernel::Sums sums{};
    if (item < kernel.items()) kernel(item, sums);
    if (kernel.totals) add_block_sums<kMostThreads>(sums, kernel.totals);
  } else {
    if (item < kernel.items()) kernel(item);
  }
}

template <class Kernel>
void launch_items(const Queue& queue, const Kernel& kernel) {
  queue.launch(for_each_item<Kernel>, divide_up(kernel.items(), queue.item_threads), queue.item_threads,
               kernel);
}

template <class Kernel>
void launch(Backend& backend, const Kernel& kernel) {
  launch_items(queue_of(backend), kernel);
}

}  // namespace mdgpu::cuda

namespace back_end = mdgpu::cuda;
