// Writes mdout's energies as CSV, under the same labels. Every number reads back to the same double.
#pragma once

#include "io/files/files.h"
#include "io/logs/energy_table.h"

namespace mdgpu::io {

// Every failed write throws Error.
class EnergyLog {
 public:
  EnergyLog(const std::string& path, Opening opening, bool has_time, bool resumes)
      : path_(path), file_(path, opening), has_time_(has_time), resumes_(resumes) {}

  // Writes the header for tables with these terms, unless the file has it already. Throws Error if the file
  // has a different header. A run that is resumed keeps the columns that it began with, even if a later
  // version has more terms.
  void begin(const EnergyTable& table);
  void write(const EnergyTable& table);
  void close() { file_.close(); }

 private:
  std::string path_, header_;
  OutputFile file_;
  bool has_time_, resumes_;
};

}  // namespace mdgpu::io
