// Records how long a growing output file was at a checkpoint, and truncates it to that length on resuming.
#pragma once

#include <cstdint>
#include <string>

namespace mdgpu::io {

struct OutputOffset {
  std::int64_t size = -1;    // In bytes; negative if the file is absent or not a regular file.
  std::uint32_t digest = 0;  // A hash of the last few thousand bytes.

  bool operator==(const OutputOffset&) const = default;
};

// Flushes the file to disk first, so that the offset stays valid after a power loss. Throws Error.
OutputOffset offset_of_file(const std::string& path);

// Whether the file reaches the offset, with the same bytes before it as when the offset was recorded.
bool reaches(const std::string& path, const OutputOffset& offset);

// Truncates the file at the offset. A NetCDF header is updated first, so that it never counts a frame that is
// gone. Throws Error.
void cut_back(const std::string& path, const OutputOffset& offset);

}  // namespace mdgpu::io
