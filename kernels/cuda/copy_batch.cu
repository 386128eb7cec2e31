// Does a batch of copies in one kernel. The kernel reads and writes pinned host memory directly, which
// unified addressing allows.
#include <algorithm>

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {
namespace {

constexpr int kCopyThreads = 256, kBlockWords = 4 * kCopyThreads;

// Each copy has blocks of its own, so that reads from the host overlap.
__global__ void __launch_bounds__(kCopyThreads)
    copy_in_batch(const __grid_constant__ CopyBatch::Copies copies) {
  int index = copies.count - 1;
  while (copies.each[index].first_block > static_cast<int>(blockIdx.x)) --index;
  const auto [to, from, words, first_block] = copies.each[index];
  const int first = (static_cast<int>(blockIdx.x) - first_block) * kBlockWords;
  for (int k = first + static_cast<int>(threadIdx.x); k < min(words, first + kBlockWords); k += kCopyThreads)
    to[k] = from ? from[k] : 0;
}

bool overlap(const uint32_t* a, int a_words, const uint32_t* b, int b_words) {
  return a && b && std::less{}(a, b + b_words) && std::less{}(b, a + a_words);
}

}  // namespace

bool CopyBatch::add(void* to, const void* from, size_t bytes) {
  constexpr size_t kWord = sizeof(uint32_t), kMostBytes = 1 << 30;
  if (bytes > kMostBytes ||
      (bytes | reinterpret_cast<size_t>(to) | reinterpret_cast<size_t>(from)) % kWord != 0)
    return false;
  Copy copy{static_cast<uint32_t*>(to), static_cast<const uint32_t*>(from), static_cast<int>(bytes / kWord),
            0};
  const auto must_precede = [&](const Copy& earlier) {
    return overlap(earlier.to, earlier.words, copy.to, copy.words) ||
           overlap(earlier.to, earlier.words, copy.from, copy.words) ||
           overlap(earlier.from, earlier.words, copy.to, copy.words);
  };
  if (copies_.count == kMostCopies || std::any_of(copies_.each, copies_.each + copies_.count, must_precede))
    submit();
  copy.first_block = std::exchange(blocks_, blocks_ + divide_up(copy.words, kBlockWords));
  copies_.each[copies_.count++] = copy;
  return true;
}

void CopyBatch::submit() {
  if (copies_.count == 0) return;
  const Queue plain{stream_, 0, 0, nullptr, nullptr};
  plain.launch(copy_in_batch, std::exchange(blocks_, 0), kCopyThreads, std::exchange(copies_, {}));
}

}  // namespace mdgpu::cuda
