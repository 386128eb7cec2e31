// Amber's table of energies, which ntwe asks for.
#pragma once

#include <string>

#include "io/common/geometry.h"
#include "io/files/files.h"
#include "io/logs/energy_table.h"

namespace mdgpu::io {

// Every failed write throws Error.
class MdenWriter {
 public:
  MdenWriter(const std::string& path, Opening opening);

  // The first record of an empty file brings the labels. `box_lengths` are 0 without a box.
  void write(const EnergyTable& record, const Vector& box_lengths);
  void close() { file_.close(); }

 private:
  OutputFile file_;
  bool has_labels_;
};

}  // namespace mdgpu::io
