// Writes mden, Amber's table of energies, every ntwe steps.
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

  // Writes the labels too, if the file is empty. `box_lengths` are in Å, and 0 without a box.
  void write(const EnergyTable& record, const Vector& box_lengths);
  void close() { file_.close(); }

 private:
  OutputFile file_;
  bool has_labels_;
};

}  // namespace mdgpu::io
