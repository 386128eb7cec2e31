// What Slurm tells a job through its environment.
#pragma once

#include <optional>

#include "engine/parallel/clock.h"

namespace mdgpu {

// The tasks that srun has started together with this process; 1 without srun.
int slurm_task_count();

// When Slurm expected the job to end, as it began. A time limit may be raised later, and a suspended job ends
// later, so this is no reason to stop. Empty outside a job, and before Slurm 23.02.
std::optional<Clock::time_point> slurm_end_time();

}  // namespace mdgpu
