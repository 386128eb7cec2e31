// Writes numbers in the fixed columns of Amber's ASCII files.
#pragma once

#include <fmt/compile.h>

#include <cmath>
#include <iterator>
#include <string>

namespace mdgpu::io {

// Appends x in Fortran's format F<Width>.<Decimals>. A number that is too wide loses decimals; it still reads
// back, because an explicit decimal point overrules the format. Returns false if it fits at no precision or
// is not finite.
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
