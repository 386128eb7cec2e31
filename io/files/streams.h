// Names of outputs that stand for a descriptor: stdout, /dev/stdout, /dev/fd/3, /proc/self/fd/3, or a link to
// one. What lies behind it, such as a batch log, is not the run's own. So it is only ever added to.
#pragma once

#include <string>
#include <string_view>

#include "io/files/descriptor.h"

namespace mdgpu::io {

inline constexpr std::string_view standard_output = "stdout";  // As the name of an output, as in Amber.

bool is_stream(const std::string& path);
// Throws Error unless the descriptor was open for writing when the program began.
Descriptor open_stream(const std::string& path);

}  // namespace mdgpu::io
