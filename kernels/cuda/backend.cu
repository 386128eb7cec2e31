// The CUDA back end: device memory, streams and graphs. Steps are recorded once as CUDA graphs, and replayed.
#include <cstring>
#include <map>

#include "kernels/cuda/fft.h"

namespace mdgpu::cuda {
namespace {

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

// Transfers of up to this size go through pinned memory, so that the host need not wait for them.
constexpr size_t kStagingBytes = 1 << 20;

__global__ void do_nothing() {}

Stream make_stream(bool urgent) {
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "report stream priorities");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least),
        "create a stream");
  return Stream(stream);
}

class GpuBackend final : public Backend {
 public:
  GpuBackend(const Tuning& tuning, int multiprocessors)
      : Backend(true),
        tuning_(tuning),
        queue_{main_.get(), multiprocessors, tuning.item_threads, nullptr, &batch_} {}

  void* allocate(size_t bytes) override {
    void* memory = nullptr;
    if (bytes == 0) return memory;
    check(cudaMalloc(&memory, bytes), "allocate memory");
    clear(memory, bytes);
    return memory;
  }

  void release(void* memory) noexcept override {
    try {
      batch_.submit();
    } catch (const Failure&) {  // The card has failed, which its next call reports.
    }
    cudaStreamSynchronize(main_.get());  // CUDA does not promise that freeing waits for the memory's users
    const std::lock_guard turn(plans_and_captures);
    cudaFree(memory);
  }

  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    std::byte* staged = stage(bytes);
    if (!staged) return transfer(to, from, bytes, cudaMemcpyHostToDevice);
    std::memcpy(staged, from, bytes);
    queue_copy(to, staged, bytes, cudaMemcpyHostToDevice);
  }

  void queue_download(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    std::byte* staged = stage(bytes);
    if (!staged) return transfer(to, from, bytes, cudaMemcpyDeviceToHost);
    queue_copy(staged, from, bytes, cudaMemcpyDeviceToHost);
    downloads_.push_back({to, staged, bytes});
  }

  void copy(void* to, const void* from, size_t bytes) override {
    queue_copy(to, from, bytes, cudaMemcpyDeviceToDevice);
  }

  void clear(void* memory, size_t bytes) override {
    if (bytes > 0 && !add_to_batch(memory, nullptr, bytes))
      check(cudaMemsetAsync(memory, 0, bytes, queue_.stream()), "clear memory");
  }

  void allow_copy_batches(bool allowed) override { batches_allowed_ = allowed; }

  size_t free_bytes() const override {
    size_t free = 0, total = 0;
    check(cudaMemGetInfo(&free, &total), "report its free memory");
    return free;
  }

  void wait() override {
    if (queue_.handle != main_.get()) return queue_.wait();
    const std::vector<Download> downloads = std::exchange(downloads_, {});
    queue_.wait();
    for (const auto& [to, staged, bytes] : downloads) std::memcpy(to, staged, bytes);
    staged_bytes_ = 0;
  }

  void set_wait_callback(const std::function<void(double)>& watch) override {
    watch_ = watch;
    queue_.watch = &watch_;
  }

  const Queue& queue() const { return queue_; }
  void run_tiles(const TileKernel& kernel) override { cuda::run_tiles(queue_, kernel); }

  void prepare_prefix_sums(int count) override {
    const size_t bytes = scan_scratch_bytes(count);
    if (bytes <= scan_scratch_.size()) return;
    forget_recordings();
    scan_scratch_ = Buffer<char>(*this, bytes);
  }

  void prefix_sums(const int* in, int* out, int count) override {
    scan(queue_, scan_scratch_.data(), scan_scratch_.size(), in, out, count);
  }

  // A stream waits for an event as it was last recorded, so one event serves every fork and join here.
  void side_by_side(const Work& bulk, const Work& second, const Work& third,
                    const Work& after_both) override {
    if (profile() || tuning_.overlap == Tuning::kOneStream)
      return Backend::side_by_side(bulk, second, third, after_both);
    const Queue aside[] = {queue_for(second_.get()), queue_for(third_.get())};
    queue_.record(event_);
    for (const Queue& queue : aside) queue.follow(event_);
    if (tuning_.overlap == Tuning::kPmeEarly) divert(aside[1], third);
    bulk();
    divert(aside[0], second);
    if (tuning_.overlap != Tuning::kPmeEarly) divert(aside[1], third);
    if (after_both) {
      aside[0].record(event_);
      aside[1].follow(event_);
      divert(aside[1], after_both);
    }
    for (const Queue& queue : aside) {
      queue.record(event_);
      queue_.follow(event_);
    }
  }

  void fork(const Work& work) override {
    if (profile() || tuning_.overlap == Tuning::kOneStream) return work();
    if (forks_ == fork_streams_.size()) fork_streams_.push_back(make_stream(true));
    const Queue aside = queue_for(fork_streams_[forks_++].get());
    queue_.record(event_);
    aside.follow(event_);
    divert(aside, work);
  }

  void join() override {
    for (; forks_ > 0; --forks_) {
      queue_for(fork_streams_[forks_ - 1].get()).record(event_);
      queue_.follow(event_);
    }
  }

  void repeat(int key, int64_t times, const Work& work) override {
    while (times > 0) {
      const int repetitions = uses_graphs() && times >= tuning_.graph_steps ? tuning_.graph_steps : 1;
      times -= repetitions;
      if (!uses_graphs()) {
        work();
        continue;
      }
      Executable& executable = recordings_[{key, repetitions}];
      if (!executable) executable = record(repetitions, work);
      check(cudaGraphLaunch(executable.get(), queue_.stream()), "launch a graph; try --no-graphs");
    }
  }

  void forget_recordings() override { recordings_.clear(); }  // CUDA lets running graphs finish

  void retune(const Tuning& tuning) override {
    wait();
    forget_recordings();
    tuning_ = tuning;
    queue_.item_threads = tuning.item_threads;
    second_ = make_stream(tuning.overlap != Tuning::kEqual);
    third_ = make_stream(tuning.overlap != Tuning::kEqual);
  }

  bool uses_graphs() const override { return graphs_allowed_ && tuning_.graph_steps > 0; }
  void allow_graphs(bool allowed) override { graphs_allowed_ = allowed; }

  int cluster_size() const override { return kClusterSize; }
  int bundle_width(int atoms) const override {
    return tuning_.spreading_for(atoms) == Tuning::kTiled ? kTileBundle : 1;
  }
  // On an H100, 3 Å was 5% faster for DHFR, but slightly slower for 377,000 atoms.
  double default_skin() const override { return 2.0; }

  std::unique_ptr<PairForces> make_pair_forces(const PairModel& model) override {
    return cuda::make_pair_forces(*this, queue_, tuning_, model);
  }
  std::unique_ptr<PmeForces> make_pme_forces(const PmeModel& model,
                                             const std::optional<GridInboxes>& inboxes) override {
    return cuda::make_pme_forces(*this, queue_, tuning_, model, inboxes);
  }
  std::unique_ptr<TransferBuffer> make_transfer_buffer(const HostGpus& neighbours) override {
    return cuda::make_transfer_buffer(*this, queue_, neighbours);
  }
  std::unique_ptr<Stopwatch> make_stopwatch(int activities, const PairLaps& pairs) override {
    return cuda::make_stopwatch(*this, queue_, activities, pairs);
  }

 private:
  struct Download {
    void* to;
    const std::byte* staged;
    size_t bytes;
  };

  bool is_on_main_stream() const { return queue_.handle == main_.get() && !is_recording_; }

  bool add_to_batch(void* to, const void* from, size_t bytes) {
    return batches_allowed_ && bytes > 0 && is_on_main_stream() && batch_.add(to, from, bytes);
  }

  void queue_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    if (!add_to_batch(to, from, bytes)) queue_.copy(to, from, bytes, kind);
  }

  // Returns pinned memory that is the caller's until the next wait for the main stream, or null. A graph must
  // not use it.
  std::byte* stage(size_t bytes) {
    if (bytes > kStagingBytes || !is_on_main_stream()) return nullptr;
    if (staged_bytes_ + bytes > kStagingBytes) wait();
    return staging_.get() +
           std::exchange(staged_bytes_, staged_bytes_ + round_up(static_cast<int>(bytes), 16));
  }

  void transfer(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const {
    if (queue_.watch) queue_.wait();  // or a copy with pageable memory would block without calling the watch
    queue_.copy(to, from, bytes, kind);
    queue_.wait();
  }

  Queue queue_for(cudaStream_t stream) const {
    return {stream, queue_.multiprocessors, queue_.item_threads, queue_.watch, nullptr};
  }

  // Queues the work on another stream.
  void divert(const Queue& queue, const Work& work) {
    const Queue usual = std::exchange(queue_, queue);
    work();
    queue_ = usual;
  }

  Executable record(int repetitions, const Work& work) {
    constexpr const char* kDoing = "record a graph; try --no-graphs";
    const std::lock_guard turn(plans_and_captures);
    // The capture is relaxed because cuFFT may load its kernels or query the device at its first call. That
    // mode also leaves other threads free to allocate and to wait, and none of our streams synchronises with
    // the default stream.
    check(cudaStreamBeginCapture(queue_.stream(), cudaStreamCaptureModeRelaxed), kDoing);
    cudaGraph_t recording = nullptr;
    const Queue usual = queue_;
    try {
      is_recording_ = true;
      for (int k = 0; k < repetitions; ++k) work();
      is_recording_ = false;
    } catch (...) {
      // Other replicas go on, so the capture must end while the lock is held.
      queue_ = usual;  // The work may have been diverted to another stream.
      forks_ = 0;
      is_recording_ = false;
      if (cudaStreamEndCapture(main_.get(), &recording) == cudaSuccess) cudaGraphDestroy(recording);
      cudaGetLastError();
      throw;
    }
    check(cudaStreamEndCapture(main_.get(), &recording), kDoing);
    const Graph graph(recording);
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiateWithFlags(&executable, graph.get(), cudaGraphInstantiateFlagUseNodePriority),
          "instantiate a graph; try --no-graphs");
    return Executable(executable);
  }

  Tuning tuning_;
  bool graphs_allowed_ = true, batches_allowed_ = false, is_recording_ = false;
  Stream main_ = make_stream(false);
  Stream second_ = make_stream(tuning_.overlap != Tuning::kEqual);
  Stream third_ = make_stream(tuning_.overlap != Tuning::kEqual);
  std::vector<Stream> fork_streams_;
  size_t forks_ = 0;  // those that have yet to join
  Event event_ = make_event();
  CopyBatch batch_{main_.get()};
  Queue queue_;
  std::function<void(double)> watch_;
  std::map<std::pair<int, int>, Executable> recordings_;  // by key and number of repetitions
  Pinned staging_ = make_pinned(kStagingBytes);
  size_t staged_bytes_ = 0;
  std::vector<Download> downloads_;  // queued, and not yet delivered
  Buffer<char> scan_scratch_;
};

}  // namespace

const Queue& queue_of(Backend& backend) { return static_cast<GpuBackend&>(backend).queue(); }

void make_current(int device) noexcept { cudaSetDevice(device); }

std::unique_ptr<Backend> make_backend(int device, const Tuning& tuning) {
  [[maybe_unused]] const FftLibrary is_present;
  check(cudaSetDevice(device), "open the GPU");
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(do_nothing)),
        "load kernels for this GPU, which the build's CMAKE_CUDA_ARCHITECTURES may lack");
  int multiprocessors = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device), "describe the GPU");
  auto backend = std::make_unique<GpuBackend>(tuning, multiprocessors);
  backend->release(backend->allocate(1));  // A full card must fail while another can still be chosen.
  return backend;
}

}  // namespace mdgpu::cuda
