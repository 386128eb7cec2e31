// One job, from its inputs to its last output.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

enum class Outcome { finished, stopped };

// Runs the job that the launcher was configured for. A failure throws or calls Launcher::fail. Nothing is
// written until the first forces have passed their checks. Within seconds of `stop` being set, or of reaching
// --max-hours, the run writes a checkpoint and returns. A replica returns only when all the others have
// ended.
Outcome run_job(Launcher& launcher, const std::atomic<bool>& stop);

}  // namespace mdgpu
