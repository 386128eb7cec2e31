// The CUDA runtime for the .cu files, with error checks, launches and sums over warps. Under a host compiler,
// this header gives those files the tests' CUDA emulator instead.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>

#include "kernels/cuda/backend.h"

#ifdef __CUDACC__
#define MDGPU_SHARED(Type, name) __shared__ Type name

// Waits for a counter. The blocks that raise the counter must already have started, and the caller needs a
// fence afterwards to see what they wrote.
__device__ inline void spin_until(const volatile unsigned* counter, unsigned least) {
  while (*counter < least) {
  }
}

// For memory that another process also uses. Others may see a store only after the storing thread's next
// __threadfence_system(). A flag is stored after such a fence, and needs none itself.
template <class Word>
__device__ void store_for_peer(Word* to, Word value) {
  *to = value;
}
__device__ inline void store_flag(volatile uint64_t* flag, uint64_t value) { *flag = value; }
template <class Word>
__device__ Word load_from_peer(const Word* from) {
  return *static_cast<const volatile Word*>(from);
}
#else
#include <cuda_emulator.h>
#endif

namespace mdgpu {
template <bool kMiddle>
struct Update;
}

namespace mdgpu::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears the error, or the next launch would report it too
  if (status == cudaErrorMemoryAllocation)
    throw Failure("the GPU is out of memory; use a card with more free, or a smaller system or PME grid");
  throw Failure(std::string("CUDA failed to ") + doing + " (" + cudaGetErrorString(status) + ")");
}

// Owns a stream, event or graph.
template <class Handle, cudaError_t (*Destroy)(Handle)>
struct Destroyer {
  void operator()(Handle handle) const { Destroy(handle); }
};
template <class Handle, cudaError_t (*Destroy)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, Destroy>>;

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return Event(event);
}

// No thread may wait for a whole device while another thread captures a stream on it. Freeing memory may wait
// like that, and so may cuFFT when it makes or destroys a plan. Those calls and all captures hold this lock.
inline std::mutex plans_and_captures;

struct FreePinned {
  void operator()(std::byte* memory) const {
    const std::lock_guard turn(plans_and_captures);
    cudaFreeHost(memory);
  }
};
using Pinned = std::unique_ptr<std::byte, FreePinned>;

inline Pinned make_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "pin host memory");
  return Pinned(static_cast<std::byte*>(memory));
}

// Copies and clearings that wait to be done in one kernel, ahead of the next work of their stream.
class CopyBatch {
 public:
  static constexpr int kMostCopies = 32;
  struct Copy {
    uint32_t* to;
    const uint32_t* from;  // null for zeros
    int words, first_block;
  };
  struct Copies {
    int count;
    Copy each[kMostCopies];
  };

  explicit CopyBatch(cudaStream_t stream) : stream_(stream) {}
  // Takes only whole words, and returns whether it did. Host memory must be pinned.
  bool add(void* to, const void* from, size_t bytes);
  void submit();

 private:
  cudaStream_t stream_;
  Copies copies_{};
  int blocks_ = 0;
};

// The stream that launches currently go to, with the settings that launches need.
struct Queue {
  cudaStream_t handle;
  int multiprocessors, item_threads;         // item_threads is as in Tuning
  const std::function<void(double)>* watch;  // as Backend::set_wait_callback, or null
  CopyBatch* batch;                          // or null

  // All work must get its stream from here.
  cudaStream_t stream() const {
    if (batch) batch->submit();
    return handle;
  }

  void wait() const {
    check(watch ? poll(cudaStreamQuery, stream()) : cudaStreamSynchronize(stream()), "finish its work");
  }
  void wait_for(const Event& event) const {
    check(watch ? poll(cudaEventQuery, event.get()) : cudaEventSynchronize(event.get()), "finish its work");
  }

  template <class Handle>
  cudaError_t poll(cudaError_t (*query)(Handle), Handle what) const {
    const auto began = std::chrono::steady_clock::now();
    cudaError_t status = cudaSuccess;
    while ((status = query(what)) == cudaErrorNotReady)
      (*watch)(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    return status;
  }

  void record(const Event& event) const { check(cudaEventRecord(event.get(), stream()), "record an event"); }
  void follow(const Event& event) const {
    check(cudaStreamWaitEvent(stream(), event.get(), 0), "wait for an event");
  }

  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, kind, stream()), "copy memory");
  }

  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), int blocks, int threads,
              const std::type_identity_t<Parameters>&... arguments) const {
    if (blocks == 0) return;
#ifdef __CUDACC__
    kernel<<<blocks, threads, 0, stream()>>>(arguments...);
#else
    simt::launch(kernel, blocks, threads, stream(), arguments...);
#endif
    check(cudaGetLastError(), "launch a kernel");
  }
};

__device__ inline int lanes_below(unsigned lanes) { return __popc(lanes & ((1U << lane_index()) - 1)); }
__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

__device__ inline uint64_t nanoseconds() {
#ifdef __CUDA_ARCH__
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#else
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

// The sum over this lane and those below it. The whole warp must call this.
__device__ __forceinline__ int warp_prefix_sum(int value) {
  MDGPU_UNROLL
  for (int stride = 1; stride < kWarp; stride *= 2) {
    const int below = __shfl_up_sync(kAllLanes, value, stride);
    value += lane_index() >= stride ? below : 0;
  }
  return value;
}

// Returns true in one thread of the block that finishes last, which then sees what all blocks have written.
// The whole block must call this, once. The counter is 0 between kernels.
__device__ __forceinline__ bool is_last_to_finish(unsigned* finished_blocks) {
  __syncthreads();
  if (threadIdx.x > 0) return false;
  __threadfence();
  if (atomicInc(finished_blocks, gridDim.x - 1) < gridDim.x - 1) return false;
  __threadfence();
  return true;
}

// Adds every thread's sums to the totals, with one atomic for each word. The whole block must
// call this, once.
template <int MostThreads, class Sums>
__device__ __forceinline__ void add_block_sums(const Sums& sums, Sums* totals) {
  constexpr int kWords = SumWords<Sums>::kCount, kWarps = MostThreads / kWarp;
  static_assert(kWords <= kWarp);
  using Table = int64_t[kWarps][kWords];
  MDGPU_SHARED(Table, by_warp);
  const SumWords<Sums> own(sums);
  MDGPU_UNROLL
  for (int k = 0; k < kWords; ++k) {
    const int64_t sum = warp_sum(own.word[k]);
    if (lane_index() == 0) by_warp[threadIdx.x / kWarp][k] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= kWords) return;
  int64_t sum = 0;
  MDGPU_UNROLL
  for (int warp = 0; warp < kWarps; ++warp)
    if (warp == 0 || warp * kWarp < static_cast<int>(blockDim.x))
      sum = wrapping_add(sum, by_warp[warp][threadIdx.x]);
  if (sum != 0) atomic_add(reinterpret_cast<int64_t*>(totals) + threadIdx.x, sum);
}

const Queue& queue_of(Backend& backend);  // the back end must be a GPU's

// What the other .cu files provide for backend.cu. The queue is the back end's own, and outlives the objects
// that are made here.
template <bool kMiddle>
void launch_items(const Queue& queue, const Update<kMiddle>& update);
void run_tiles(const Queue& queue, const TileKernel& kernel);
size_t scan_scratch_bytes(int count);
void scan(const Queue& queue, void* scratch, size_t scratch_bytes, const int* in, int* out, int count);

inline constexpr int kClusterSize = 16;
inline constexpr int kTileBundle = 3;  // columns; 256 atoms of a bundle this wide nearly make a cube
std::unique_ptr<PairForces> make_pair_forces(Backend&, const Queue&, const Tuning&, const PairModel&);
std::unique_ptr<PmeForces> make_pme_forces(Backend&, const Queue&, const Tuning&, const PmeModel&,
                                           const std::optional<GridInboxes>&);
std::unique_ptr<TransferBuffer> make_transfer_buffer(Backend&, const Queue&, const HostGpus&);
std::unique_ptr<Stopwatch> make_stopwatch(Backend&, const Queue&, int activities, const PairLaps&);

}  // namespace mdgpu::cuda
