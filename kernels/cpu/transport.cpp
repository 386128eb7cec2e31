// The CPU's transfer buffer and stopwatch.
#include <boost/align/aligned_allocator.hpp>
#include <chrono>

#include "kernels/cpu/backend.h"

namespace mdgpu::cpu {
namespace {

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
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    seconds_[activity] += std::chrono::duration<double>(last_ - before).count();
  }
  std::vector<double> read() override { return seconds_; }

 private:
  std::vector<double> seconds_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

std::unique_ptr<TransferBuffer> make_transfer_buffer() { return std::make_unique<CpuTransferBuffer>(); }
std::unique_ptr<Stopwatch> make_stopwatch(int activities) {
  return std::make_unique<CpuStopwatch>(activities);
}

}  // namespace mdgpu::cpu
