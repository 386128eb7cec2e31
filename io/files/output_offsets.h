// How far a growing output had come at a checkpoint, and the way back to that point.
#pragma once

#include <cstdint>
#include <string>

namespace mdgpu::io {

struct OutputOffset {
  std::int64_t size = -1;    // Below 0 for what is absent or not a regular file.
  std::uint32_t digest = 0;  // Of the last few thousand bytes.

  bool operator==(const OutputOffset&) const = default;
};

// Flushes the file to disk first, so that the mark holds after a loss of power. Throws Error.
OutputOffset offset_of_file(const std::string& path);

// Whether the file still holds what it held at the mark.
bool reaches(const std::string& path, const OutputOffset& offset);

// Drops all that follows the mark. A NetCDF header never counts a frame that is gone. Throws Error.
void cut_back(const std::string& path, const OutputOffset& offset);

}  // namespace mdgpu::io
