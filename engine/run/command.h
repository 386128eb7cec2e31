// All that mdgpu and mdgpu.mpi do, from the command line to the exit status.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Opens /dev/null on any closed standard descriptor, and installs the signal handlers that ask a run to stop.
// main must call this first.
void prepare_process();

// Takes main's arguments. A failure ends the process, through Launcher::fail.
int run_command(int count, const char* const* words, Launcher& launcher);

}  // namespace mdgpu
