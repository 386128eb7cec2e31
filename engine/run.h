// One job, from its command line to its last output.
#pragma once

#include "io/command_line.h"

namespace mdgpu {

// Throws on any failure, with a message for the user. Until the first forces are found good, nothing is
// written.
void run_job(const io::CommandLine& command_line);

}  // namespace mdgpu
