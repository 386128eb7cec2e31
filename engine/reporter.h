// Everything that a run writes, and when. Steps here count from the start of this run.
#pragma once

#include <chrono>
#include <optional>

#include "engine/job.h"
#include "engine/simulation.h"
#include "io/trajectory.h"

namespace mdgpu {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point then) {
  return std::chrono::duration<double>(Clock::now() - then).count();
}

class Reporter {
 public:
  // Opens the outputs, and writes mdout up to the results.
  Reporter(const Job& job, io::RunSetup setup, Clock::time_point launched);

  int64_t next_output(int64_t step) const;
  Request request(int64_t step) const;

  void report_start(const io::EnergyRecord& energies, bool print);
  // Writes what is due, which may be nothing.
  void report(int64_t step, Simulation& simulation);
  void finish(Simulation& simulation);
  // These two leave out the closing lines, which workflows take for success.
  void stop_early(int64_t step, Simulation& simulation);
  void report_failure(const std::string& message) noexcept;

 private:
  void note(const std::string& text) { mdout_.append(io::format_note(text)); }
  void record(int64_t step, const io::EnergyRecord& energies);
  void close_files(int64_t step, Simulation& simulation);
  void write_restart(int64_t step, const State& state);
  Wrap wrap(bool wanted) const;
  io::Timings timings(int64_t step) const;

  const Job& job_;
  const OutputSettings& output_;
  io::OutputFile mdout_;
  std::optional<io::TrajectoryWriter> frames_, forces_;
  io::EnergyStatistics statistics_;
  io::EnergyRecord latest_;
  Vec3i grid_;
  bool warned_of_wrapping_ = false;
  double setup_seconds_;
  Clock::time_point began_, last_info_;
  int64_t last_info_step_ = 0;
};

}  // namespace mdgpu
