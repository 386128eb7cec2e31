// The CPU back end: host memory, prefix sums, a stopwatch, and the factories for its other parts.
#include "kernels/cpu/backend.h"

#include <hwy/targets.h>
#include <omp.h>

#include <boost/align/aligned_allocator.hpp>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <new>
#include <numeric>

#include "kernels/cpu/pair_list.h"
#include "kernels/cpu/work_queue.h"

namespace mdgpu::cpu {
namespace {

// Below this many bytes, waking the threads would take longer than the work. Unmeasured.
constexpr size_t kSharedBytes = 1 << 18;

class CpuTransferBuffer final : public TransferBuffer {
 public:
  void reserve(size_t out_bytes, size_t in_bytes) override {
    if (out_bytes > out_.size()) out_.resize(out_bytes);
    if (in_bytes > in_.size()) in_.resize(in_bytes);
  }
  Boxes boxes() override { return {out_.data(), in_.data()}; }
  Boxes host_boxes() override { return boxes(); }

 private:
  std::vector<std::byte, boost::alignment::aligned_allocator<std::byte, 64>> out_, in_;
};

class CpuStopwatch final : public Stopwatch {
 public:
  explicit CpuStopwatch(int activities) : seconds_(activities) {}

  void lap(int activity) override {
    if (activity == kNoLap) return;
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    seconds_[activity] += std::chrono::duration<double>(last_ - before).count();
  }
  std::vector<double> read() override { return seconds_; }

 private:
  std::vector<double> seconds_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Rounding rounding)
      : Backend(false), threads_(threads), rounding_(rounding), work_queue_(threads), subtotals_(threads) {}

  void* allocate(size_t bytes) override {
    void* memory = std::calloc(bytes + 1, 1);
    if (!memory) throw std::bad_alloc();
    return memory;
  }
  void release(void* memory) noexcept override { std::free(memory); }
  void upload(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void queue_download(void* to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, size_t bytes) override {
    in_pieces(bytes, [&](size_t at, size_t size) {
      std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, size);
    });
  }
  void clear(void* memory, size_t bytes) override {
    in_pieces(bytes, [&](size_t at, size_t size) { std::memset(static_cast<char*>(memory) + at, 0, size); });
  }

  WorkQueue& work_queue() { return work_queue_; }
  void run_tiles(const TileKernel& kernel) override { cpu::run_tiles(kernel, threads_, thread_sums_); }
  void prefix_sums(const int* in, int* out, int count) override {
#pragma omp parallel num_threads(threads_) if (count * sizeof(int) > kSharedBytes)
    {
      const int thread = omp_get_thread_num();
      const auto [first, end] = Range{0, count}.part(thread, omp_get_num_threads());
      subtotals_[thread] = std::reduce(in + first, in + end);
#pragma omp barrier
      std::exclusive_scan(in + first, in + end, out + first,
                          std::reduce(subtotals_.data(), &subtotals_[thread]));
    }
  }

  void repeat(int /*key*/, int64_t times, const Work& work) override {
    for (int64_t k = 0; k < times; ++k) work();
  }

  int cluster_size() const override { return kClusterSize; }
  // For DHFR at 4 fs on a Zen 3 core, the time of a step is flat for skins from 2 to 3 Å.
  double default_skin() const override { return 2.5; }
  std::unique_ptr<PairForces> make_pair_forces(const PairModel& model) override {
    return cpu::make_pair_forces(*this, threads_, model, rounding_);
  }
  std::unique_ptr<PmeForces> make_pme_forces(const PmeModel& model,
                                             const std::optional<GridInboxes>& /*inboxes*/) override {
    return cpu::make_pme_forces(*this, threads_, model);
  }
  std::unique_ptr<TransferBuffer> make_transfer_buffer(const HostGpus& /*neighbours*/) override {
    return std::make_unique<CpuTransferBuffer>();
  }
  std::unique_ptr<Stopwatch> make_stopwatch(int activities, const PairLaps& /*pairs*/) override {
    return std::make_unique<CpuStopwatch>(activities);
  }

 private:
  // Calls work(offset, bytes) for each thread's piece.
  template <class Work>
  void in_pieces(size_t bytes, const Work& work) const {
#pragma omp parallel num_threads(threads_) if (bytes > kSharedBytes)
    {
      const auto start = [&](size_t thread) { return bytes * thread / omp_get_num_threads(); };
      const size_t first = start(omp_get_thread_num()), end = start(omp_get_thread_num() + 1);
      if (first < end) work(first, end - first);
    }
  }

  int threads_;
  Rounding rounding_;
  WorkQueue work_queue_;
  std::vector<int> subtotals_;  // of each thread's part of a prefix sum
  std::vector<int64_t> thread_sums_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, Rounding rounding) {
  return std::make_unique<CpuBackend>(threads, rounding);
}

WorkQueue& work_queue_of(Backend& backend) { return static_cast<CpuBackend&>(backend).work_queue(); }

int default_threads() { return omp_get_max_threads(); }

// Highway 1.0.3 forgets what DisableTargets asked as soon as anything calls SupportedTargets. Each replica's
// thread comes here, but only the first call may act.
void limit_to_avx2() {
  [[maybe_unused]] static const bool is_done = [] {
    // Better instruction sets have lower bits.
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~(HWY_AVX2 - 1));
    return true;
  }();
}

std::string instruction_set() {
  const auto usable = hwy::SupportedTargets() & HWY_TARGETS;
  const auto best = usable & -usable;  // the lowest bit
  const std::string name = hwy::TargetName(best);
  return name.starts_with("AVX3") ? "AVX-512" : name;
}

}  // namespace mdgpu::cpu
