// Makes a vector of a function's results, one for each element of a range.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

namespace mdgpu {

auto mapped(const auto& range, const auto& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(range)))>> results(std::size(range));
  std::ranges::transform(range, results.begin(), function);
  return results;
}

// 0, 1, and so on up to count - 1.
inline std::vector<int> first_indices(int count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

}  // namespace mdgpu
