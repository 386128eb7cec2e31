// Reads `--tune NAME=VALUE`.
#pragma once

#include "io/command/command_line.h"
#include "kernels/cuda/tuning.h"

namespace mdgpu {

// Throws io::Error.
cuda::Tuning tuning_of(const io::CommandLine& command_line);

}  // namespace mdgpu
