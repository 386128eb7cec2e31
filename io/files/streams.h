// A stream is an output name that stands for an open descriptor: stdout, /dev/stdout, /dev/fd/3,
// /proc/self/fd/3, or a link to one of these. The file behind it, such as a batch log, does not belong to the
// run, so it is only ever appended to.
#pragma once

#include <string>
#include <string_view>

#include "io/files/descriptor.h"

namespace mdgpu::io {

inline constexpr std::string_view standard_output = "stdout";  // This output name means stdout, as in Amber.

bool is_stream(const std::string& path);
// Throws Error unless the descriptor was open for writing when the program began.
Descriptor open_stream(const std::string& path);

}  // namespace mdgpu::io
