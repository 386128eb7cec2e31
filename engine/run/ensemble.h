// Several simulations in one job: those of a groupfile, or of --replicas.
#pragma once

#include "engine/run/run.h"

namespace mdgpu {

// Runs the replicas, or under --check describes them, on any number of processes. A failure throws or calls
// Launcher::fail. The failure of one replica does so only when all the others have ended.
Outcome run_ensemble(Launcher& launcher, std::atomic<bool>& stop);

}  // namespace mdgpu
