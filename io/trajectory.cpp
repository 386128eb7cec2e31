// Trajectories of coordinates or forces in Amber's NetCDF convention.
//
// The library lays out the header, and frames are appended here: in this container a frame is just its
// variables' big-endian values, in order. The library would count a frame that it had failed to write.
#include "io/trajectory.h"

#include <endian.h>

#include <bit>
#include <stdexcept>

#include "io/netcdf_image.h"

namespace mdgpu::io {
namespace {

constexpr int frame_count_offset = 4;  // After the magic number.

void append(std::string& bytes, std::uint32_t word) {
  word = htobe32(word);
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void append_float(std::string& bytes, double value) {
  append(bytes, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

void append_double(std::string& bytes, double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  append(bytes, bits >> 32);
  append(bytes, bits & 0xFFFFFFFF);
}

}  // namespace

TrajectoryWriter::TrajectoryWriter(const std::string& path, FrameContent content, std::string_view title,
                                   std::size_t atom_count)
    : file_(path), atom_count_(atom_count) {
  const bool forces = content == FrameContent::forces;
  NetcdfBuilder header(path, "AMBER", title, atom_count, true);
  header.add_dimension("frame", NC_UNLIMITED);
  header.add_variable("time", NC_FLOAT, {"frame"}, "picosecond");
  header.add_variable(forces ? "forces" : "coordinates", NC_FLOAT, {"frame", "atom", "spatial"},
                      forces ? "kilocalorie/mole/angstrom" : "angstrom");
  header.add_variable("cell_lengths", NC_DOUBLE, {"frame", "cell_spatial"}, "angstrom");
  header.add_variable("cell_angles", NC_DOUBLE, {"frame", "cell_angular"}, "degree");
  file_.append(header.finish());
}

void TrajectoryWriter::write_frame(double time, std::span<const Vector> values, const Box& box) {
  if (values.size() != atom_count_) throw std::logic_error("a frame needs one vector per atom");
  frame_.clear();
  append_float(frame_, time);
  for (const Vector& vector : values) {
    for (const double x : vector) append_float(frame_, x);
  }
  for (const double length : box.lengths) append_double(frame_, length);
  for (const double angle : box.angles) append_double(frame_, angle);
  file_.append(frame_);

  std::string count;
  append(count, ++frame_count_);
  file_.overwrite(frame_count_offset, count);
}

}  // namespace mdgpu::io
