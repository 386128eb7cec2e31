// Everything that a run writes. Steps here count from the start of this run, however often it was resumed.
#pragma once

#include <optional>

#include "engine/output/progress.h"
#include "engine/output/state_writer.h"
#include "engine/parallel/clock.h"
#include "io/logs/energy_log.h"
#include "io/logs/mden.h"

namespace mdgpu {

class Reporter {
 public:
  // Opens the outputs, and writes mdout up to the results. Those of a resumed job must have been trimmed.
  Reporter(const Job& job, const DeviceReport& device_report, Clock::time_point launched);

  // For dynamics that is not resumed.
  void report_start(const io::EnergyRecord& energies, const std::optional<io::ReplicaStamp>& replica);
  // Writes what is due, which may be nothing.
  void report(int64_t step, const Snapshot& snapshot);
  // The part of that for mden, DUMPAVE and the trajectories. A single point is due in all of them.
  void write_records(int64_t step, const Snapshot& snapshot);

  // These three need a snapshot with the state and the memory. Only a minimisation has an `end`.
  void write_checkpoint(int64_t step, const Snapshot& snapshot) {
    states_.write_checkpoint(step, snapshot, save_averages());
  }
  void finish(int64_t step, const Snapshot& snapshot, const StepState& step_state,
              std::optional<io::MinimisationEnd> end, const std::vector<std::string>& notes);
  // These two leave out the closing lines, which workflows take for success.
  void stop_early(int64_t step, const Snapshot& snapshot, std::string_view reason,
                  const std::vector<std::string>& notes);
  void report_failure(const std::string& message) noexcept;

  std::optional<int64_t> last_checkpoint() const { return states_.last_checkpoint(); }

 private:
  void note(const std::string& text) { mdout_.append(io::format_note(text)); }
  void warn(const std::string& text);
  void write_preamble(const DeviceReport& device_report);
  void pass_averages(io::Archive& archive);
  std::vector<double> save_averages();
  void record(int64_t step, const io::EnergyRecord& energies);
  void print_latest(const std::optional<io::ReplicaStamp>& replica);
  void report_energies(int64_t step, const Snapshot& snapshot);
  void report_progress(int64_t step);
  void write_info(int64_t step);
  void close_files(int64_t step, const Snapshot& snapshot, bool with_copy);
  io::Timings timings(int64_t step) const;

  const Job& job_;
  const OutputSettings& output_;
  io::Opening opening_;
  io::OutputFile mdout_;
  std::optional<io::MdenWriter> table_;
  std::optional<io::OutputFile> dump_, exchange_log_;
  std::optional<io::EnergyLog> energy_log_;
  Progress progress_;
  StateWriter states_;
  io::EnergyStatistics statistics_, window_;
  io::MinimisationRecord latest_;  // of which dynamics has only the energies
  Vec3i grid_;
  bool has_info_ = false;
  double setup_seconds_;
  Clock::time_point began_, last_info_;
  int64_t first_step_ = job_.checkpoint.step, last_info_step_ = first_step_;
};

}  // namespace mdgpu
