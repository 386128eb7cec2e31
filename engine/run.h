// One job, from its command line to its last output.
#pragma once

#include <atomic>

#include "io/command_line.h"

namespace mdgpu {

enum class Outcome { finished, stopped };

// Throws on any failure, with a message for the user. Until the first forces are found good, nothing is
// written. Within seconds of `stop` being set, the run writes a restart and returns.
Outcome run_job(const io::CommandLine& command_line, const std::atomic<bool>& stop = false);

}  // namespace mdgpu
