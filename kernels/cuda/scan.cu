// Prefix sums. CUB is slow to compile, so it has this file to itself.
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

size_t scan_scratch_bytes(int count) {
  size_t bytes = 0;
  check(cub::DeviceScan::ExclusiveSum(nullptr, bytes, static_cast<const int*>(nullptr),
                                      static_cast<int*>(nullptr), count),
        "plan a prefix sum");
  return bytes;
}

void scan(const Queue& queue, void* scratch, size_t scratch_bytes, const int* in, int* out, int count) {
  check(cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, in, out, count, queue.stream()),
        "launch a prefix sum");
}

}  // namespace mdgpu::cuda
