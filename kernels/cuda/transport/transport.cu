// The GPU's transfer buffer, whose inbox other processes map through CUDA IPC or as shared host memory, and
// the GPU's stopwatch.
#include <algorithm>
#include <bit>
#include <cstring>
#include <list>
#include <map>
#include <optional>

#include "kernels/cuda/transport/kernels.h"
#include "kernels/cuda/transport/shared_memory.h"

namespace mdgpu::cuda {
namespace {

// CUDA exports memory in whole blocks of this size, including any other allocations in the block.
constexpr size_t kIpcBlock = 2 << 20;
constexpr size_t kOutboxBlock = 128 << 10;  // so that small outboxes need not grow

// Laps are timed by kernels, since replaying a graph would overwrite the times of events.
class GpuStopwatch final : public Stopwatch {
 public:
  GpuStopwatch(Backend& backend, const Queue& queue, int activities, const PairLaps& pairs)
      : queue_(queue), latest_(backend, 1), activities_(backend, activities), pairs_(pairs) {
    queue_.launch(take_lap, 1, 1, LapTimes{latest_.data(), activities_.data(), {}}, 0);
  }

  LapTimes times() const { return {latest_.data(), activities_.data(), pairs_}; }

  void lap(int activity) override {
    if (activity != kNoLap) queue_.launch(take_lap, 1, 1, times(), activity);
  }

  std::vector<double> read() override {
    std::vector<double> seconds;
    for (const auto time : activities_.download()) seconds.push_back(static_cast<double>(time) * 1e-9);
    return seconds;
  }

 private:
  const Queue& queue_;
  Buffer<unsigned long long> latest_, activities_;  // ns
  PairLaps pairs_;
};

// An inbox starts with a header, which has a flag for each neighbour.
class GpuTransferBuffer final : public TransferBuffer {
 public:
  GpuTransferBuffer(Backend& backend, const Queue& queue, const HostGpus& neighbours)
      : backend_(backend),
        queue_(queue),
        neighbours_(neighbours),
        header_(round_up(neighbours.count * static_cast<int>(sizeof(uint64_t)), 256)),
        links_(backend, 2 * neighbours.count),
        counts_(backend, 2 * neighbours.count + 1),
        on_device_(backend, std::vector{on_host()}) {}

  void reserve(size_t out_bytes, size_t in_bytes) override {
    const auto grow = [&](size_t bytes, size_t block) {
      backend_.forget_recordings();
      Buffer<std::byte> box(backend_, (bytes + bytes / 4 + block) / block * block);
      backend_.wait();  // until the flags are zero, and the old box is idle
      return box;
    };
    if (out_bytes > outbox_.size()) {
      outbox_ = grow(out_bytes, kOutboxBlock);
      staged_out_.reset();
    }
    if (!inboxes_.empty() && header_ + in_bytes <= inbox().device.size()) return;
    Buffer<std::byte> larger = grow(header_ + in_bytes, kIpcBlock);
    if (!inboxes_.empty() && !inbox().handle && !inbox().shared) inboxes_.pop_back();
    inboxes_.emplace_back().device = std::move(larger);
    staged_in_.reset();
  }

  Boxes boxes() override { return {outbox_.data(), inbox().device.data() + header_}; }

  Boxes host_boxes() override {
    if (!staged_out_) staged_out_ = make_pinned(outbox_.size() + 1);
    if (!staged_in_) staged_in_ = make_pinned(inbox().device.size());
    return {staged_out_.get(), staged_in_.get()};
  }

  void stage_out(size_t offset, size_t bytes) override {
    queue_.copy(host_boxes().out + offset, boxes().out + offset, bytes, cudaMemcpyDeviceToHost);
    queue_.record(staged_);
  }

  void wait_until_staged() override { queue_.wait_for(staged_); }

  void stage_in(size_t offset, size_t bytes) override {
    queue_.copy(boxes().in + offset, host_boxes().in + offset, bytes, cudaMemcpyHostToDevice);
  }

  Address publish(Way way) override {
    Inbox& own = inbox();
    if (way == Way::shared_memory) {
      const SharedMemory& shared = own.shared ? *own.shared : own.shared.emplace(own.device.size());
      Address address{};
      std::memcpy(address.data(), &shared.name(), sizeof(SharedMemory::Name));
      return address;
    }
    if (own.handle) return *own.handle;
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, own.device.data()), "export memory");
    return own.handle.emplace(std::bit_cast<Address>(handle));
  }

  void map(Way way, const Address& inbox) override { mapping_of(way, inbox); }

  void connect(std::span<const Push> sends, std::span<const Push> receives) override {
    const auto words = [](std::byte* start) { return reinterpret_cast<uint32_t*>(start); };
    const auto flags = [](std::byte* header) { return reinterpret_cast<uint64_t*>(header); };
    std::vector<Link> links(links_.size());
    for (const Push& push : sends) {
      std::byte* theirs = mapping_of(push.way, push.to);
      links[push.neighbour] = {words(boxes().out + push.offset), words(theirs + header_ + push.to_offset),
                               static_cast<int64_t>(push.bytes / 4), flags(theirs) + neighbours_.own,
                               counts_.data() + push.neighbour};
    }
    for (const Push& push : receives) {
      std::byte* own = push.way == Way::peer ? inbox().device.data() : inbox().shared.value().on_device();
      const int index = neighbours_.count + push.neighbour;
      links[index] = {words(own + header_ + push.offset), words(boxes().in + push.offset),
                      static_cast<int64_t>(push.bytes / 4), flags(own) + push.neighbour,
                      counts_.data() + index};
    }
    links_.upload(links);
  }

  const Links* links() const override { return on_device_.data(); }

  void push(const Outbox& outbox) override {
    queue_.launch(push_messages, queue_.multiprocessors, kMessageThreads, outbox);
    backend_.lap("PushMessages");
  }

  void await(Laps laps) override {
    queue_.launch(await_messages, 1, 1, on_host(), laps);
    backend_.lap("AwaitMessages");
  }

  void copy_in() override {
    queue_.launch(copy_messages, queue_.multiprocessors, kMessageThreads, on_host());
    backend_.lap("CopyMessages");
  }

  void all_reduce(std::span<uint64_t> sums, std::span<uint64_t> maxima, const TransferBuffer* beside,
                  Laps laps) override {
    const Reduction reduction{sums.data(), maxima.data(), static_cast<int>(sums.size()),
                              static_cast<int>(sums.size() + maxima.size())};
    if (reduction.count == 0) return;
    queue_.launch(reduce_over_ranks, 1, kMessageThreads, on_host(), reduction,
                  counts_.data() + 2 * neighbours_.count, beside ? beside->links() : nullptr, laps);
    backend_.lap("AllReduce");
  }

  void disconnect() override {
    backend_.wait();
    peer_mappings_.clear();
    shared_mappings_.clear();
  }

 private:
  struct Inbox {
    Buffer<std::byte> device;
    std::optional<Address> handle;       // once it has been exported
    std::optional<SharedMemory> shared;  // its twin in host memory, once that has been published
  };

  Inbox& inbox() { return inboxes_.back(); }

  Links on_host() const {
    return {links_.data(),
            links_.data() + neighbours_.count,
            neighbours_.count,
            finished_blocks_.data(),
            neighbours_.silent,
            static_cast<uint64_t>(std::min(neighbours_.patience * 1e9, 1e18)),
            static_cast<const GpuStopwatch*>(neighbours_.stopwatch)->times()};
  }

  std::byte* mapping_of(Way way, const Address& inbox) {
    if (way == Way::shared_memory) {
      SharedMemory::Name name{};
      std::memcpy(&name, inbox.data(), sizeof name);
      return shared_mappings_.try_emplace(inbox, name).first->second.on_device();
    }
    auto& mapping = peer_mappings_[inbox];
    if (void* memory = nullptr; !mapping) {
      check(cudaIpcOpenMemHandle(&memory, std::bit_cast<cudaIpcMemHandle_t>(inbox),
                                 cudaIpcMemLazyEnablePeerAccess),
            "map a peer's memory; try --halo mpi");
      mapping.reset(memory);
    }
    return static_cast<std::byte*>(mapping.get());
  }

  Backend& backend_;
  const Queue& queue_;
  HostGpus neighbours_;
  size_t header_;  // bytes
  Buffer<std::byte> outbox_;
  std::list<Inbox> inboxes_;  // The last is in use. Earlier ones must outlive the neighbours' mappings.
  Pinned staged_out_, staged_in_;
  Event staged_ = make_event();
  Buffer<Link> links_;       // the sends, and then the receives
  Buffer<uint64_t> counts_;  // of each link, and then the rounds of all-reduces
  Buffer<unsigned> finished_blocks_{backend_, 1};
  Buffer<Links> on_device_;
  std::map<Address, Owned<void*, cudaIpcCloseMemHandle>> peer_mappings_;
  std::map<Address, SharedMemory> shared_mappings_;
};

}  // namespace

std::unique_ptr<TransferBuffer> make_transfer_buffer(Backend& backend, const Queue& queue,
                                                     const HostGpus& neighbours) {
  return std::make_unique<GpuTransferBuffer>(backend, queue, neighbours);
}

std::unique_ptr<Stopwatch> make_stopwatch(Backend& backend, const Queue& queue, int activities,
                                          const PairLaps& pairs) {
  return std::make_unique<GpuStopwatch>(backend, queue, activities, pairs);
}

}  // namespace mdgpu::cuda
