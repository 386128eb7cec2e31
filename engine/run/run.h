// One job, from its command line to its last output.
#pragma once

#include <atomic>

#include "engine/parallel/communicator.h"

namespace mdgpu {

enum class Outcome { finished, stopped };

// A failure throws or calls Communicator::fail. Until the first forces are found good, nothing is written.
// Within seconds of `stop` being set, or of --max-hours, the run writes a checkpoint and returns.
// A copy of an ensemble leaves its seat, and so returns only when all have ended.
Outcome run_job(const io::CommandLine& command_line, Communicator& communicator,
                const std::atomic<bool>& stop);

}  // namespace mdgpu
