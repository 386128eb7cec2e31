// The names of a run's files, and the checks on its outputs before any is opened.
#pragma once

#include <optional>
#include <vector>

#include "io/common/replica.h"
#include "io/files/files.h"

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

// What a job needs to know besides the contents of its files. The program fills it in from its flags.
struct JobOptions {
  FileNames files;
  bool overwrite = false;
  bool append = false;  // Wins over `overwrite` for the files that grow.
  bool resume = false, fresh = false;
  bool check_mdin_only = false;  // The job is only to be described, and has no topology or start.
  std::optional<double> skin{};  // Å
  ExchangeKind exchange = ExchangeKind::none;
  std::optional<Replica> replica{};  // If the job is one of an ensemble.

  // Unlike --resume, this starts afresh where it finds no unfinished run of the same job.
  bool resumes_if_it_can() const { return (overwrite || append) && !resume && !fresh; }
  // Whether the replicas depend on each other, and so must step, stop and resume together.
  bool in_lockstep() const { return exchange != ExchangeKind::none; }
  // Under --replicas all share one set of names, so each output gets its replica's number.
  bool numbers_outputs() const { return replica && replica->origin.empty(); }
  Opening opening() const { return append ? Opening::append : Opening::afresh; }
};

// The name of a replica's own output. /dev/null and the like keep theirs.
std::string numbered(const std::string& output, const Replica& replica);

// The copy of the restart that a negative ntwr keeps.
std::string numbered_restart(const std::string& restart, std::int64_t step);

// The restart itself if that is NetCDF, or else a file beside it. Empty if the restart is thrown away.
std::string checkpoint_of(const std::string& restart, bool ascii_restart);

// Where a replica keeps its checkpoint before last, until all others have their latest.
std::string previous_checkpoint(const std::string& checkpoint);

struct NamedFile {
  std::string_view flag;  // Names the file in messages and in checkpoints, so it must never change.
  std::string path;
};

// What each frame of a trajectory holds. An ASCII file holds only one of the three kinds of vector.
struct FrameLayout {
  std::size_t atom_count = 0;
  bool ascii = false;
  bool coordinates = false, velocities = false, forces = false;
  bool box = false;
  bool replica = false;  // The temperature of an exchange run.
};

// A file that a run adds records to.
struct Output : NamedFile {
  std::int64_t interval = 0;  // Steps between records; 0 if they come at no steps of their own.
  std::int64_t lag = 0;       // By which the records follow the multiples of the interval.
  bool needs_energies = false;
  double record_bytes = 0;               // Roughly, for --check. A trajectory's follow from its layout.
  std::optional<FrameLayout> frames{};   // If it is a trajectory.
  std::optional<std::string> heading{};  // If it is the log of a method: the text that it opens with.

  bool is_due(std::int64_t step) const { return interval > 0 && (step - lag) % interval == 0; }
};

// All the files of a run. The schedule of its outputs, the checks on them, their offsets in a checkpoint and
// their sizes under --check follow from this.
struct FilePlan {
  std::vector<NamedFile> inputs;
  std::vector<Output> outputs;  // mdout comes first.
  bool overwrite = false, append = false;
  bool ascii_restart = false;
  bool needs_reference = false;
  std::int64_t copy_interval = 0;  // Of numbered restarts.
  std::int64_t steps = 0;
};

// The outputs, and the files that are replaced whole.
std::vector<NamedFile> list_outputs(const FileNames& files, const FilePlan& plan);

// Refuses outputs that exist (without -O; mdinfo is exempt, as in Amber), cannot be written, are being
// written, or name an input or each other. The restart may replace -c, and so a reference that is -c too.
// /dev/null may repeat. Touches no file.
// Under -A outputs may exist, but for numbered restarts; check_appendable() looks into trajectories.
void check_outputs(const FileNames& files, const FilePlan& plan);

}  // namespace mdgpu::io
