// All that mdgpu and mdgpu.mpi do, from the command line to the exit status.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Fills any closed standard descriptor, and lets signals ask the run to stop. It comes first in main.
void prepare_process();

// Takes main's arguments. A failure ends the process, through Launcher::fail.
int run_command(int count, const char* const* words, Launcher& launcher);

}  // namespace mdgpu
