// The names of a run's files, and the checks on its outputs before any is opened.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mdgpu::io {

// The files of one run, with Amber's default names.
struct FileNames {
  std::string mdin = "mdin";             // -i
  std::string topology = "prmtop";       // -p
  std::string coordinates = "inpcrd";    // -c
  std::string reference = "refc";        // -ref
  std::string mdout = "mdout";           // -o
  std::string restart = "restrt";        // -r
  std::string trajectory = "mdcrd";      // -x
  std::string forces = "mdfrc";          // -frc
  std::string mdinfo = "mdinfo";         // -inf
  std::string velocities = "mdvel";      // -v
  std::string energies = "mden";         // -e
  std::string energy_log{};              // --energy-log; empty if there is none
  std::string exchange_log = "rem.log";  // -remlog
};

// The copy of the restart that a negative ntwr keeps.
std::string numbered_restart(const std::string& restart, std::int64_t step);

// The restart itself if that is NetCDF, or else a file beside it. Empty if the restart is thrown away.
std::string checkpoint_of(const std::string& restart, bool ascii_restart);

// Where a replica keeps its checkpoint before last, until all others have their latest.
std::string previous_checkpoint(const std::string& checkpoint);

// From plan_outputs().
struct OutputPlan {
  bool overwrite = false;   // -O
  bool trajectory = false;  // ntwx > 0
  bool forces = false;      // ntwf > 0
  bool velocities = false;  // ntwv > 0
  bool energies = false;    // ntwe > 0
  bool append = false;      // -A
  bool ascii = false;       // ioutfm = 0
  std::string disang{};     // Empty if there is none, as is the next.
  std::string dumpave{};
  std::int64_t copy_interval = 0;  // Of numbered restarts.
  std::int64_t steps = 0;
  bool ascii_restart = false;    // ntxo = 1
  bool exchange_log = false;     // For the first replica of an exchange run.
  bool needs_reference = false;  // ntr = 1
};

struct NamedFile {
  std::string_view flag;
  std::string path;
};

// The outputs that a run adds to, mdout first. Those that it does not write have no path. A checkpoint has
// its marks in this order.
using GrowingFiles = std::vector<NamedFile>;
GrowingFiles growing_files(const FileNames& files, const OutputPlan& plan);

std::vector<NamedFile> list_inputs(const FileNames& files, const OutputPlan& plan);
std::vector<NamedFile> list_outputs(const FileNames& files, const OutputPlan& plan);

// Refuses outputs that exist (without -O; mdinfo is exempt, as in Amber), cannot be written, are being
// written, or name an input or each other. The restart may replace -c, and so a reference that is -c too.
// /dev/null may repeat. Touches no file.
// Under -A outputs may exist, but for numbered restarts; check_appendable() looks into trajectories.
void check_outputs(const FileNames& files, const OutputPlan& plan);

}  // namespace mdgpu::io
