// The one GPU loop that runs any per-item kernel, with a thread for each item.
#pragma once

#include "kernels/cuda/transport/messages.h"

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

template <Sending Kernel>
__global__ void __launch_bounds__(kMessageThreads) send_items(const __grid_constant__ Kernel kernel) {
  const Sender sender(kernel.outbox);
  const auto store = [&](int index, uint64_t word) { sender.destination<uint64_t>(index).store(0, word); };
  for (int item = static_cast<int>(thread_index()), items = kernel.items(); item < items;
       item += static_cast<int>(gridDim.x) * kMessageThreads)
    kernel(item, store);
  sender.finish();
}

template <class Kernel>
void launch_items(const Queue& queue, const Kernel& kernel) {
  if constexpr (Sending<Kernel>)
    queue.launch(send_items<Kernel>, sending_blocks(queue, kernel.items()), kMessageThreads, kernel);
  else
    queue.launch(for_each_item<Kernel>, divide_up(kernel.items(), queue.item_threads), queue.item_threads,
                 kernel);
}

template <class Kernel>
void launch(Backend& backend, const Kernel& kernel) {
  launch_items(queue_of(backend), kernel);
}

}  // namespace mdgpu::cuda

namespace back_end = mdgpu::cuda;
