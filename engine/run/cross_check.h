// The guard against a failing card or a fault in the CUDA code, which every run on a GPU passes first.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Computes the job's first forces and takes a few of its steps, on a copy of its start. They are held to the
// CPU's, and steps replayed from graphs to plainly launched ones. If only the graphs are wrong, the back end
// is left without them; anything else throws std::runtime_error. Adds its findings to the roster. Every
// process of the team must call it.
void check_gpu(Backend& gpu, const Job& job, Launcher& launcher, DeviceReport& device_report);

}  // namespace mdgpu
