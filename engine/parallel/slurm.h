// What Slurm tells a job through its environment.
#pragma once

#include <optional>

#include "engine/parallel/clock.h"

namespace mdgpu {

// The number of tasks that srun has started together, this process included; 1 without srun.
int slurm_task_count();

// The end time that Slurm expected when the job began. A time limit may be raised later, and a suspended job
// ends later, so a run must not stop because of this time. Empty outside a job, and before Slurm 23.02.
std::optional<Clock::time_point> slurm_end_time();

}  // namespace mdgpu
