// When outputs are due, and what they need. Every rank follows this schedule, though only rank 0 writes.
// Steps count from the start of this run.
#pragma once

#include "engine/job/job.h"
#include "io/logs/energy_text.h"

namespace mdgpu {

// The data that the writers get after a step. Only the parts that are due are filled in.
struct Snapshot {
  std::optional<io::EnergyTable> energies{};
  std::vector<io::EnergyTable> earlier_energies{};  // of the steps since the last snapshot, for the averages
  io::MinimisationEnd end{};                        // of a scored frame
  std::optional<State> state{};
  std::vector<Vec3d> forces{};
  Cell cell{};
  Vec3i grid{};
  std::optional<io::NamedNumbers> memory{};  // the serialised simulation, if a checkpoint is due
  MethodReport methods{};
};

struct OutputNeeds : Request {
  bool state = false;
};

int64_t next_output(const Job& job, int64_t step);
OutputNeeds needs_of_outputs(const Job& job, int64_t step);
// False at the last step, whose restart is written when the files are closed.
bool is_restart_due(const Job& job, int64_t step);

}  // namespace mdgpu
