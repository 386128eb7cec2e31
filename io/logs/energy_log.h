// Writes mdout's energies as CSV, under the same labels. Every number reads back to the same double.
#pragma once

#include "io/files/files.h"
#include "io/logs/energy_table.h"

namespace mdgpu::io {

// Every failed write throws Error.
class EnergyLog {
 public:
  // Writes the header for tables with the terms of `layout`, unless the file has one. Throws Error if that
  // header differs, except under `keeps_columns`: a run that is resumed after some steps keeps the columns
  // that it began with, even if a later version has more terms.
  EnergyLog(const std::string& path, Opening opening, const EnergyTable& layout, bool keeps_columns);

  void write(const EnergyTable& table);
  void close() { file_.close(); }

 private:
  std::string header_;
  OutputFile file_;
  bool has_time_;
};

}  // namespace mdgpu::io
