// The emulated device language gives CUDA's results, and catches faults planted in kernels.
#include <algorithm>
#include <numeric>

#include "tests/emulator/fixtures.h"

namespace {

constexpr unsigned all_lanes = ~0U;

// Runs `thread(index)` on every thread, and returns what each returned.
template <class Thread>
auto run(int blocks, int threads, Thread thread) {
  using Value = decltype(thread(0));
  const Stream stream;
  const Buffer<Value> results(blocks * threads);
  const auto kernel = +[](Thread body, Value* output) {
    output[blockIdx.x * blockDim.x + threadIdx.x] = body(static_cast<int>(threadIdx.x));
  };
  simt::launch(kernel, blocks, threads, stream, thread, results.data);
  ok(cudaGetLastError());
  return results.read(stream);
}

template <class Thread>
bool holds_everywhere(int threads, Thread thread) {
  const auto results = run(3, threads, [=](int index) { return thread(index) ? 1 : 0; });
  return std::count(results.begin(), results.end(), 0) == 0;
}

bool reverses(bool with_barrier) {
  return holds_everywhere(64, [=](int index) {
    using Values = std::array<int, 64>;
    MDGPU_SHARED(Values, values);
    values[index] = index;
    if (with_barrier) __syncthreads();
    return values[63 - index] == 63 - index;
  });
}

}  // namespace

TEST_CASE("Lanes find which others are active, and which of those have their value") {
  const unsigned seed = GENERATE(0, 1, 2);
  simt::set_seed(seed);
  const auto crowds = run(1, 32, [](int lane) {
    return lane < 4 ? 0 : __match_any_sync(__activemask(), static_cast<unsigned long long>(lane % 2) << 40);
  });
  for (int lane = 4; lane < 32; ++lane) {
    const unsigned crowd = crowds[lane], all_alike = 0x55555550U << lane % 2;
    CHECK((crowd >> lane & 1) == 1);
    CHECK((crowd & ~all_alike) == 0);
    CHECK(crowds[std::countr_zero(crowd)] == crowd);
  }
  CHECK(((crowds[4] | crowds[5]) == 0xfffffff0) == (seed == 0));
}

TEST_CASE("Warp operations give CUDA's results under any schedule") {
  simt::set_seed(GENERATE(0, 1, 2));
  CHECK(holds_everywhere(96, [](int index) {
    const int lane = index % 32;
    const long long wide = 1LL << 40;
    int wrong = __ballot_sync(all_lanes, lane % 2) != 0xaaaaaaaa;
    wrong += !__any_sync(all_lanes, lane == 7);
    wrong += __all_sync(all_lanes, lane != 7);
    wrong += __shfl_sync(all_lanes, lane * wide, 3, 16) != (lane / 16 * 16 + 3) * wide;
    wrong += __shfl_xor_sync(all_lanes, 0.5 * lane, 5) != 0.5 * (lane ^ 5);
    wrong += __shfl_down_sync(all_lanes, lane, 4, 8) != (lane % 8 < 4 ? lane + 4 : lane);
    wrong += __shfl_up_sync(all_lanes, lane, 1) != std::max(lane - 1, 0);
    wrong += __reduce_add_sync(all_lanes, -lane) != -496;
    wrong += __reduce_min_sync(all_lanes, lane - 5) != -5;
    wrong += __reduce_max_sync(all_lanes, lane - 5U) != ~0U;
    wrong += __reduce_or_sync(all_lanes, lane) != 31;
    return wrong == 0;
  }));
  // Half of a warp works on its own while the other half waits for the whole.
  CHECK(holds_everywhere(32, [](int lane) {
    const int part = lane >= 16 ? __reduce_add_sync(0xffff0000, 1) : 0;
    return __reduce_max_sync(all_lanes, part) == 16;
  }));
  // Lanes that have left, or never existed, are not waited for.
  CHECK(holds_everywhere(20, [](int lane) { return lane >= 10 || __ballot_sync(all_lanes, 1) == 0x3ff; }));
}

TEST_CASE("Conversions round to even and saturate") {
  CHECK(__float2int_rn(2.5F) == 2);
  CHECK(__float2int_rn(-3.5F) == -4);
  CHECK(__float2int_rn(3e9F) == std::numeric_limits<int>::max());
  CHECK(__float2int_rn(NAN) == 0);
  CHECK(__float2ll_rn(-1e30F) == std::numeric_limits<long long>::min());
}

TEST_CASE("A seed shuffles the order of atomics, repeatably") {
  const auto order = [](unsigned seed) {
    simt::set_seed(seed);
    const Stream stream;
    const Buffer<int> counter({0}, stream);
    ok(cudaStreamSynchronize(stream));
    return run(4, 64, [next = counter.data](int) { return atomicAdd(next, 1); });
  };
  std::vector<int> turns(256);
  std::iota(turns.begin(), turns.end(), 0);
  CHECK(order(0) == turns);
  CHECK(order(1) == order(1));
  CHECK(order(1) != order(2));
  CHECK(std::is_permutation(turns.begin(), turns.end(), order(1).begin()));
}

TEST_CASE("A missing barrier gives wrong results") {
  simt::set_seed(GENERATE(0, 1, 2));
  CHECK(reverses(true));
  CHECK_FALSE(reverses(false));
}

TEST_CASE("Blocks take turns, each with shared memory of its own") {
  simt::set_seed(GENERATE(0, 1, 2));
  const Stream stream;
  const Buffer<unsigned> arrivals({0}, stream);
  const auto meet = [count = arrivals.data](int index) {
    MDGPU_SHARED(unsigned, own);
    if (index == 0) {
      own = blockIdx.x;
      atomicAdd(count, 1);
      spin_until(count, gridDim.x);
    }
    __syncthreads();
    return own;
  };
  // CUDA does not promise that all blocks of a grid are on the card at once.
  CHECK(dies_with("has not started", [&] { run(simt::resident_blocks + 1, 2, meet); }));
  CHECK(run(3, 2, meet) == std::vector<unsigned>{0, 0, 1, 1, 2, 2});
}

TEST_CASE("Divergent shuffles and barriers are caught") {
  CHECK(dies_with("takes no part", [] {
    run(1, 32, [](int lane) { return lane < 16 ? __shfl_xor_sync(all_lanes, lane, 16) : 0; });
  }));
  const auto uneven = [](int lane) {  // Outside CHECK, where all would be on one line.
    if (lane < 16) lane = __shfl_xor_sync(all_lanes, lane, 1);
    return __shfl_xor_sync(all_lanes, lane, 2);
  };
  CHECK(dies_with("different warp operations", [&] { run(1, 32, uneven); }));
  CHECK(dies_with("deadlock", [] {
    run(1, 32, [](int lane) {
      if (lane < 16) __syncwarp();
      __syncthreads();
      return 0;
    });
  }));
}

TEST_CASE("Stray memory accesses are caught") {
  CHECK(dies_with("out of bounds", [] {
    const Buffer<int> input(32);
    run(1, 32, [data = input.data](int lane) { return data[lane + 1]; });
  }));
  CHECK(dies_with("use after free", [] {
    const int* data = Buffer<int>(32).data;
    run(1, 32, [=](int lane) { return data[lane]; });
  }));
  CHECK(dies_with("the host touched device memory", [] {
    const Buffer<int> buffer(32);
    *static_cast<volatile int*>(buffer.data) = 1;
  }));
}

TEST_CASE("Invalid launches set the last error") {
  const Stream stream;
  const auto empty = +[] {};
  simt::launch(empty, 0, 32, stream);
  CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
  simt::launch(empty, 1, dim3(64, 32), stream);
  CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
  using Large = std::array<char, 4097>;
  const auto large = +[](Large) {};
  simt::launch(large, 1, 1, stream, Large{});
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(cudaGetLastError() == cudaSuccess);
}
