// Writes trajectories of coordinates, velocities and forces, in Amber's NetCDF or ASCII format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/common/geometry.h"
#include "io/files/run_files.h"

namespace mdgpu::io {

// Returns the size of one frame in bytes.
std::int64_t frame_size(const FrameLayout& layout);

// Throws Error if the file holds anything but frames of this layout, in which case -A cannot append to it.
// Changes no file.
void check_appendable(const std::string& path, const FrameLayout& layout);

// A writer takes only the arrays that its layout names, and only their first atom_count vectors.
struct Frame {
  double time = 0;                       // ps
  std::span<const Vector> positions{};   // Å
  std::span<const Vector> velocities{};  // Å per 1/20.455 ps, as in a restart
  std::span<const Vector> forces{};      // kcal/mol/Å
  Box box{};
  ReplicaStamp replica{};
};

// Whether every number is above -1000 and below 10000, and so keeps its three decimals in an ASCII frame.
// Numbers outside that range are written with fewer, and from about a million up they are refused.
bool fits_ascii_frame(std::span<const Vector> values);

// A NetCDF file is valid at every moment, since a frame is counted only once all of it is written.
// Every failed write throws Error.
class TrajectoryWriter {
 public:
  // When appending, the writer keeps every whole frame and drops a partial frame that a crash has left.
  TrajectoryWriter(const std::string& path, const FrameLayout& layout, std::string_view title,
                   Opening opening);

  void write_frame(const Frame& frame);
  void close() { file_.close(); }

 private:
  std::span<const Vector> written_part(std::span<const Vector> values) const;
  void encode_ascii(const Frame& frame);
  void encode_netcdf(const Frame& frame);

  std::string path_;
  OutputFile file_;
  FrameLayout layout_;
  std::uint32_t frame_count_ = 0;
  std::string frame_;  // Kept to spare an allocation per frame.
};

}  // namespace mdgpu::io
