// The energies that mdout prints, as CSV under the same labels. Every number reads back to the same double.
#pragma once

#include "io/files/files.h"
#include "io/logs/energy_text.h"

namespace mdgpu::io {

// Every failed write throws Error.
class EnergyLog {
 public:
  EnergyLog(const std::string& path, Opening opening, bool minimisation)
      : path_(path), file_(path, opening), minimisation_(minimisation) {}

  // Writes the header for records like this one, unless it is there. Throws Error if another one is.
  void begin(const MinimisationRecord& record);
  // Dynamics has only the record's energies.
  void write(const MinimisationRecord& record);
  void close() { file_.close(); }

 private:
  std::string path_;
  OutputFile file_;
  bool minimisation_;
  bool begun_ = false;
};

}  // namespace mdgpu::io
