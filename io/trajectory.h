// Trajectories of coordinates or forces in Amber's NetCDF convention.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/files.h"
#include "io/geometry.h"

namespace mdgpu::io {

enum class FrameContent { coordinates, forces };

// The file is valid at every moment, since a frame is counted only once all of it is written.
// Every failed write throws Error.
class TrajectoryWriter {
 public:
  TrajectoryWriter(const std::string& path, FrameContent content, std::string_view title,
                   std::size_t atom_count);

  // Time in ps, and one vector per atom in Å or kcal/mol/Å.
  void write_frame(double time, std::span<const Vector> values, const Box& box);
  void close() { file_.close(); }

 private:
  OutputFile file_;
  std::size_t atom_count_;
  std::uint32_t frame_count_ = 0;
  std::string frame_;  // Kept to spare an allocation per frame.
};

}  // namespace mdgpu::io
