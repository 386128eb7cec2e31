// Writes a count and its noun, singular or plural, for messages.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace mdgpu::io {

// As in `1 thread` and `2 threads`.
inline std::string counted(auto count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace mdgpu::io
