// Compiled as for ThreadSanitizer, kernels that give the right answer here are still caught if a GPU may not.
#include "tests/emulator/fixtures.h"

namespace {

constexpr int threads = 64;

template <class Thread>
void launch(cudaStream_t stream, int blocks, int* data, Thread thread) {
  const auto kernel = +[](Thread body, int* memory) { body(memory, static_cast<int>(threadIdx.x)); };
  simt::launch(kernel, blocks, threads, stream, thread, data);
}

// Runs `thread(data, index)` on every thread, with zeros for data.
template <class Thread>
void run(int blocks, Thread thread) {
  const Stream stream;
  const Buffer<int> data(std::vector(4 * threads, 0), stream);
  launch(stream, blocks, data.data, thread);
  ok(cudaStreamSynchronize(stream));
}

// A race ends the process, so the correct form runs here and the faulty one in a child.
bool races_only_if_faulty(const std::function<void(bool)>& program) {
  program(false);
  return dies_with("data race", [&] { program(true); });
}

}  // namespace

TEST_CASE("A plain update races, and an atomic one does not") {
  simt::set_seed(GENERATE(0, 1));
  CHECK(races_only_if_faulty([](bool faulty) {
    run(2, [=](int* data, int index) {
      if (index == 0) faulty ? ++*data : atomicAdd(data, 1);
    });
  }));
  CHECK(races_only_if_faulty([](bool faulty) {
    run(1, [=](int* data, int index) {
      __atomic_fetch_add(data, 1, __ATOMIC_RELAXED);
      if (!faulty) __syncthreads();
      data[1 + index] = *data;
    });
  }));
}

TEST_CASE("Neighbouring bytes do not race") {
  CHECK(races_only_if_faulty([](bool faulty) {
    run(1, [=](int* data, int index) { reinterpret_cast<char*>(data)[faulty ? index / 2 : index] = 1; });
  }));
}

TEST_CASE("A shuffle orders no memory, and __syncwarp only that of its warp") {
  simt::set_seed(GENERATE(0, 1));
  const auto exchange = [](bool with_sync, int partner) {
    run(2, [=](int* data, int index) {
      using Values = int[threads];
      MDGPU_SHARED(Values, values);
      values[index] = index;
      with_sync ? __syncwarp() : void(__shfl_xor_sync(~0U, index, 1));
      data[blockIdx.x * threads + index] = values[index ^ partner];
    });
  };
  CHECK(races_only_if_faulty([&](bool faulty) { exchange(!faulty, 1); }));
  CHECK(races_only_if_faulty([&](bool faulty) { exchange(true, faulty ? 32 : 31); }));
}

TEST_CASE("A write races with the read of any other thread") {
  const int writer = GENERATE(0, threads - 1);
  CHECK(races_only_if_faulty([=](bool faulty) {
    run(1, [=](int* data, int index) {
      data[1 + index] = *data;
      faulty ? __syncwarp() : __syncthreads();
      if (index == writer) *data = 1;
    });
  }));
}

TEST_CASE("Blocks hand on data only with a barrier and a fence on each side of an atomic") {
  simt::set_seed(GENERATE(0, 1));
  const int omission = GENERATE(1, 2, 3, 4);
  CHECK(races_only_if_faulty([=](bool faulty) {
    run(2, [omitted = faulty ? omission : 0](int* data, int index) {
      auto* flag = reinterpret_cast<unsigned*>(data + 2 * threads);
      if (blockIdx.x == 1) {
        data[index] = 1;
        if (omitted != 1) __syncthreads();
        if (index == 0 && omitted != 2) __threadfence();
        if (index == 0) atomicAdd(flag, 1);
        return;
      }
      if (index == 0 || omitted == 4) spin_until(flag, 1);
      if (index == 0 && omitted != 3) __threadfence();
      if (omitted != 4) __syncthreads();
      data[threads + index] = data[index];
    });
  }));
}

TEST_CASE("A lane hands on its warp's data only across __syncwarp") {
  const int omission = GENERATE(1, 2);
  CHECK(races_only_if_faulty([=](bool faulty) {
    run(1, [omitted = faulty ? omission : 0](int* data, int index) {
      auto* count = reinterpret_cast<unsigned*>(data + 2 * threads);
      data[index] = 1;
      if (omitted != 1) __syncwarp();
      __threadfence();
      if (__shfl_sync(~0U, index % 32 == 0 ? atomicAdd(count, 1) : 0, 0) == 0) return;
      __threadfence();
      if (omitted != 2) __syncwarp();
      data[threads + index] = data[index ^ 32];
    });
  }));
}

TEST_CASE("Kernels on two branches of a graph race") {
  simt::set_seed(GENERATE(0, 1, 2));
  CHECK(races_only_if_faulty([](bool faulty) {
    const Stream stream, branch;
    const Buffer<int> data(std::vector(threads, 0), stream);
    const auto count = [](int* counts, int index) { ++counts[index]; };
    ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    launch(stream, 1, data.data, count);
    branch.wait_for(stream);
    launch(branch, 1, data.data, count);
    if (faulty) launch(stream, 1, data.data, count);
    stream.wait_for(branch);
    launch(stream, 1, data.data, count);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    ok(cudaStreamEndCapture(stream, &graph));
    ok(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    ok(cudaGraphLaunch(executable, stream));
    ok(cudaStreamSynchronize(stream));
  }));
}

TEST_CASE("Work on two streams races, unless an event or the host puts it in order") {
  simt::set_seed(GENERATE(0, 1));
  const bool by_host = GENERATE(false, true), with_memset = GENERATE(false, true);
  CHECK(races_only_if_faulty([=](bool faulty) {
    const Stream first, second;
    const Buffer<int> data(std::vector(threads, 0), first);
    const auto count = [](int* counts, int index) { ++counts[index]; };
    launch(first, 1, data.data, count);
    if (!faulty) by_host ? ok(cudaStreamSynchronize(first)) : second.wait_for(first);
    with_memset ? ok(cudaMemsetAsync(data.data, 0, 1, second)) : launch(second, 1, data.data, count);
    ok(cudaStreamSynchronize(first));
    ok(cudaStreamSynchronize(second));
  }));
}

TEST_CASE("A kernel may not read the host's pageable memory") {
  const std::vector<int> on_host(threads);
  CHECK(dies_with("not the device's", [&] {
    run(1, [from = on_host.data()](int* data, int index) { data[index] = from[index]; });
  }));
}
