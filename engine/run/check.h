// --check: whether a job would run, and what it would do.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Returns the text to print. Throws whatever a run would throw up to its first force evaluation. Opens no
// GPU, and writes no file.
std::string check_job(const io::CommandLine& command_line, Communicator& communicator);

}  // namespace mdgpu
