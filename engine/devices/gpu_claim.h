// The ranks of a host agree on their GPUs, lock them and open them.
#pragma once

#include "engine/devices/device.h"

namespace mdgpu {

// Fills in all but the host and the cores. Throws cuda::Failure, on every rank, if no rank has a card that
// will open, and io::Error if only some have.
Device claim_gpu(const io::CommandLine& command_line, const HostRanks& ranks);

}  // namespace mdgpu
