// Reads the frames of a trajectory in Amber's NetCDF or ASCII format, one at a time.
#pragma once

#include <fstream>

#include "io/coordinates/restart.h"

namespace mdgpu::io {

// Every function throws Error.
class FrameReader {
 public:
  // An ASCII frame may give only the box's lengths, which then get `usual_angles`.
  FrameReader(std::string path, int atom_count, const Vector& usual_angles);

  // Returns the positions and any box, or nothing after the last frame.
  std::optional<Restart> next();

 private:
  std::optional<Restart> next_netcdf() const;
  std::optional<Restart> next_ascii();
  void read_ahead();
  std::vector<double> take_numbers();

  std::string path_;
  std::size_t atom_count_;
  Vector usual_angles_;
  bool is_netcdf_;
  std::size_t frames_read_ = 0;
  std::ifstream text_;
  std::string line_;  // The next line of an ASCII file that is not blank; empty at its end.
  std::int64_t line_number_ = 0;
};

}  // namespace mdgpu::io
