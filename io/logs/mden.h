// Amber's table of energies, which ntwe asks for.
#pragma once

#include <string>

#include "io/files/files.h"
#include "io/logs/energy_text.h"

namespace mdgpu::io {

// Every failed write throws Error.
class MdenWriter {
 public:
  MdenWriter(const std::string& path, Opening opening);

  // The first record of an empty file brings the labels. `box_lengths` are 0 without a box.
  void write(const EnergyRecord& record, const Vector& box_lengths);
  void close() { file_.close(); }

 private:
  OutputFile file_;
  bool has_labels_;
};

}  // namespace mdgpu::io
