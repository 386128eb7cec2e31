// The check that every run on a GPU must pass first. It guards against a failing card or a fault in the CUDA
// code.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Computes the job's first forces and takes a few steps, in a separate simulation. The results are compared
// with the CPU's, and steps replayed from CUDA graphs are compared with steps launched kernel by kernel. If
// only the graphs are wrong, they are turned off; any other mismatch throws std::runtime_error. The findings
// are added to `device_report`. Every rank of the job must call this.
void check_gpu(Backend& gpu, const Job& job, Launcher& launcher, DeviceReport& device_report);

}  // namespace mdgpu
