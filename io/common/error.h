// How the readers and writers tell the user that something is wrong.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mdgpu::io {

// An error that the user can mend. Each line of the text reads `file:line: cause; remedy`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  // `where` is a file, `file:line` or a flag.
  template <typename... Values>
  Error(std::string_view where, fmt::format_string<Values...> text, Values&&... values)
      : std::runtime_error(std::string(where) + ": " + fmt::format(text, std::forward<Values>(values)...)) {}
};

// The text of any failure, in the user's terms.
inline std::string explain(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error)
             ? "out of memory; ask for more, or use a smaller system or PME grid"
             : error.what();
}

// Messages about oddities that change no physics, worded like errors. The file readers append to the list.
using Warnings = std::vector<std::string>;

}  // namespace mdgpu::io
