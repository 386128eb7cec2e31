// Stand-in for CUB's exclusive prefix sum.
#pragma once

#include <cstring>
#include <numeric>

#include "tests/emulator/controls.h"
#include "tests/emulator/runtime.h"

namespace cub {

struct DeviceScan {
  // A null `scratch` asks for its size, which grows with the count as CUB's does.
  template <class Input, class Output, class Count>
  static cudaError_t ExclusiveSum(void* scratch, std::size_t& scratch_bytes, Input* input, Output* output,
                                  Count count, cudaStream_t stream = nullptr) {
    return simt::call([&] {
      const std::size_t items = count, needed = 768 + items / 256;
      if (scratch == nullptr) {
        scratch_bytes = needed;
        return;
      }
      simt::require(scratch_bytes >= needed, cudaErrorInvalidValue, "the scan's scratch space is too small");
      simt::enqueue(stream, [=] {
        simt::expect_on_device(scratch, needed);
        simt::expect_on_device(input, items * sizeof(Input));
        simt::expect_on_device(output, items * sizeof(Output));
        std::memset(scratch, 0xff, needed);
        std::exclusive_scan(input, input + items, output, std::remove_const_t<Input>{});
        simt::counters().kernels += 2;
      });
    });
  }
};

}  // namespace cub
