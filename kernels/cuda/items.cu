// The one GPU loop that runs any per-item kernel, one item a thread.
#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {
namespace {

// Small blocks spread a small system's few thousand items over all multiprocessors. Unmeasured.
constexpr int kItemThreads = 64;

template <class Kernel>
__global__ void __launch_bounds__(kItemThreads)
    for_each_item(const __grid_constant__ Kernel kernel, const int* guard) {
  if (is_held_back(guard)) return;
  const auto item = static_cast<int>(thread_index());
  if constexpr (Summing<Kernel>) {
    typename Kernel::Sums sums{};
    if (item < kernel.items()) kernel(item, sums);
    if (kernel.totals) add_block_sums<kItemThreads>(sums, kernel.totals);
  } else {
    if (item < kernel.items()) kernel(item);
  }
}

struct Launcher {
  const Queue& queue;

  template <class Kernel>
  void operator()(const Kernel& kernel) const {
    queue.launch(for_each_item<Kernel>, divide_up(kernel.items(), kItemThreads), kItemThreads, kernel,
                 queue.guard);
  }
};

}  // namespace

void run_items(const Queue& queue, const ItemKernel& kernel) { std::visit(Launcher{queue}, kernel); }

}  // namespace mdgpu::cuda
