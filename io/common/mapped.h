// Makes a vector of a function's results, one for each element of a range.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace mdgpu {

auto mapped(const auto& range, const auto& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(range)))>> results(std::size(range));
  std::ranges::transform(range, results.begin(), function);
  return results;
}

}  // namespace mdgpu
