// The GPU's transfer buffer, which other processes reach through CUDA IPC or through pinned memory, and the
// GPU's stopwatch.
#include <algorithm>
#include <bit>
#include <map>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {
namespace {

using Handle = std::array<char, CUDA_IPC_HANDLE_SIZE>;
using Pinned = Owned<void*, cudaFreeHost>;
using Mapping = Owned<void*, cudaIpcCloseMemHandle>;

// CUDA exports memory in whole blocks of this size, including any other allocations in the block.
constexpr size_t kIpcBlock = 2 << 20;

class GpuTransferBuffer final : public TransferBuffer {
 public:
  GpuTransferBuffer(Backend& backend, const Queue& queue) : backend_(backend), queue_(queue) {}

  void reserve(size_t out_bytes, size_t in_bytes) override {
    // An exported outbox must outlive the peers' mappings of it.
    if (out_bytes > out_.device.size() && exported_) retired_.push_back(std::move(out_.device));
    if (grow(out_, out_bytes)) exported_ = false;
    grow(in_, in_bytes);
  }

  Boxes boxes() override { return {out_.device.data(), in_.device.data()}; }
  Boxes host_boxes() override { return {out_.on_host(), in_.on_host()}; }

  void stage_out(size_t offset, size_t bytes) override {
    queue_.copy(out_.on_host() + offset, out_.device.data() + offset, bytes, cudaMemcpyDeviceToHost);
    queue_.record(staged_);
  }

  void wait_until_staged() override { queue_.wait_for(staged_); }

  void stage_in(size_t offset, size_t bytes) override {
    queue_.copy(in_.device.data() + offset, in_.on_host() + offset, bytes, cudaMemcpyHostToDevice);
  }

  Address publish() override {
    if (!published_) {
      published_ = make_event(cudaEventDisableTiming | cudaEventInterprocess);
      cudaIpcEventHandle_t handle{};
      check(cudaIpcGetEventHandle(&handle, published_.get()), "export an event");
      address_.event = std::bit_cast<Handle>(handle);
    }
    if (!std::exchange(exported_, true)) {
      cudaIpcMemHandle_t handle{};
      check(cudaIpcGetMemHandle(&handle, out_.device.data()), "export memory");
      address_.memory = std::bit_cast<Handle>(handle);
    }
    queue_.record(published_);
    return address_;
  }

  void fetch(const Address& from, size_t from_offset, size_t to_offset, size_t bytes) override {
    Mapping& mapping = mappings_[from.memory];
    if (void* memory = nullptr; !mapping) {
      check(cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(from.memory),
                                 cudaIpcMemLazyEnablePeerAccess),
            "map a peer's memory");
      mapping.reset(memory);
    }
    Event& published = peer_events_[from.event];
    if (cudaEvent_t event = nullptr; !published) {
      check(cudaIpcOpenEventHandle(&event, std::bit_cast<cudaIpcEventHandle_t>(from.event)),
            "open a peer's event");
      published.reset(event);
    }
    queue_.follow(published);
    queue_.copy(in_.device.data() + to_offset, static_cast<std::byte*>(mapping.get()) + from_offset, bytes,
                cudaMemcpyDeviceToDevice);
  }

  void disconnect() override {
    queue_.wait();
    mappings_.clear();
    peer_events_.clear();
  }

 private:
  struct Box {
    Buffer<std::byte> device;
    Pinned host;  // allocated when it is first needed

    std::byte* on_host() {
      if (void* memory = nullptr; !host && device.size() > 0) {
        check(cudaHostAlloc(&memory, device.size(), cudaHostAllocDefault), "pin host memory");
        host.reset(memory);
      }
      return static_cast<std::byte*>(host.get());
    }
  };

  bool grow(Box& box, size_t bytes) {
    if (bytes <= box.device.size() && box.device.data()) return false;
    queue_.wait();
    box = {Buffer<std::byte>(backend_, (bytes + bytes / 4 + kIpcBlock) / kIpcBlock * kIpcBlock), {}};
    return true;
  }

  Backend& backend_;
  const Queue& queue_;
  Box out_, in_;
  Event staged_ = make_event(), published_;
  Address address_{};
  bool exported_ = false;
  std::vector<Buffer<std::byte>> retired_;
  std::map<Handle, Mapping> mappings_;
  std::map<Handle, Event> peer_events_;
};

__device__ uint64_t nanoseconds() {
#ifdef __CUDA_ARCH__
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#else
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

__global__ void book_lap(unsigned long long* latest, unsigned long long* activity) {
  const uint64_t now = nanoseconds(), before = atomicMax(latest, now);
  if (activity && now > before) atomicAdd(activity, now - before);
}

// Laps are timed by kernels, since replaying a graph would overwrite the times of events.
class GpuStopwatch final : public Stopwatch {
 public:
  GpuStopwatch(Backend& backend, const Queue& queue, int activities)
      : queue_(queue), latest_(backend, 1), activities_(backend, activities) {
    queue_.launch(book_lap, 1, 1, latest_.data(), nullptr);
  }

  void lap(int activity) override {
    queue_.launch(book_lap, 1, 1, latest_.data(), activities_.data() + activity);
  }

  std::vector<double> read() override {
    std::vector<double> seconds;
    for (const auto time : activities_.download()) seconds.push_back(static_cast<double>(time) * 1e-9);
    return seconds;
  }

 private:
  const Queue& queue_;
  Buffer<unsigned long long> latest_, activities_;  // ns
};

}  // namespace

std::unique_ptr<TransferBuffer> make_transfer_buffer(Backend& backend, const Queue& queue) {
  return std::make_unique<GpuTransferBuffer>(backend, queue);
}

std::unique_ptr<Stopwatch> make_stopwatch(Backend& backend, const Queue& queue, int activities) {
  return std::make_unique<GpuStopwatch>(backend, queue, activities);
}

}  // namespace mdgpu::cuda
