// The CPU's mailbox and stopwatch.
#include <boost/align/aligned_allocator.hpp>
#include <chrono>

#include "kernels/cpu/backend.h"

namespace mdgpu::cpu {
namespace {

class CpuMailbox final : public Mailbox {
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
  explicit CpuStopwatch(int accounts) : seconds_(accounts) {}

  void lap(int account) override {
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    seconds_[account] += std::chrono::duration<double>(last_ - before).count();
  }
  std::vector<double> read() override { return seconds_; }

 private:
  std::vector<double> seconds_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

std::unique_ptr<Mailbox> make_mailbox() { return std::make_unique<CpuMailbox>(); }
std::unique_ptr<Stopwatch> make_stopwatch(int accounts) { return std::make_unique<CpuStopwatch>(accounts); }

}  // namespace mdgpu::cpu
