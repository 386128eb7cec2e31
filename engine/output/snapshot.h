// When outputs are due, and what they need. Every process follows this, though only the leader writes.
// Steps here count from the start of this run.
#pragma once

#include "engine/dynamics/simulation.h"

namespace mdgpu {

// What the writers get after a step. It has only the parts that are due.
struct Snapshot {
  std::optional<io::EnergyRecord> energies{};
  std::optional<io::MinimisationRecord> minimum{};
  std::optional<State> state{};
  std::vector<Vec3d> forces{};
  std::optional<std::vector<RestraintValue>> restraint_values{};
  Cell cell{};
  Vec3i grid{};
  std::optional<std::vector<double>> memory{};  // the engine's, if a checkpoint is due
  std::optional<io::ReplicaStamp> replica{};
  std::string exchange_log{};  // of the attempt before these steps
};

struct OutputSchedule {
  int64_t steps;
  OutputSettings output;

  int64_t next_output(int64_t step) const;
  Request request(int64_t step) const;
  bool frame_due(int64_t step) const;  // of positions or velocities
  bool dump_due(int64_t step) const;
  bool restart_due(int64_t step) const;
};

inline OutputSchedule schedule_of(const Settings& settings) { return {settings.steps, settings.output}; }

}  // namespace mdgpu
