// Numbers in the fixed columns of Amber's ASCII files.
#pragma once

#include <fmt/compile.h>

#include <cmath>
#include <iterator>
#include <string>

namespace mdgpu::io {

// Fortran's FWidth.Decimals. A number that is too wide gives up decimals: its point then overrules the format
// that reads it. Returns false if it fits at no precision.
template <std::size_t Width, int Decimals>
bool append_in_column(std::string& text, double x) {
  const std::size_t start = text.size();
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("{:{}.{}f}"), x, Width, Decimals);
  for (int decimals = Decimals - 1; text.size() > start + Width && decimals >= 0; --decimals) {
    text.replace(start, std::string::npos, fmt::format("{:#{}.{}f}", x, Width, decimals));
  }
  return text.size() == start + Width && std::isfinite(x);
}

}  // namespace mdgpu::io
