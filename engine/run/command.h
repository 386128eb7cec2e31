// All that mdgpu and mdgpu.mpi do, from the command line to the exit status.
#pragma once

#include "engine/run/launcher.h"

namespace mdgpu {

// Opens /dev/null on any closed standard descriptor, and installs the signal handlers that ask a run to stop.
// main must call this first.
void prepare_process();

// Takes main's arguments. A failure ends the process, through Launcher::fail.
int run_command(int count, const char* const* words, Launcher& launcher);

enum class Outcome { finished, stopped };

// Runs the job that the launcher was configured for. A failure throws or calls Launcher::fail. Nothing is
// written until the first forces have passed their checks. Within seconds of `stop` being set, or of reaching
// --max-hours, the run writes a checkpoint and returns. A replica returns only when all the others have
// ended.
Outcome run_job(Launcher& launcher, const std::atomic<bool>& stop);

// Runs the replicas of a groupfile or of --replicas, or under --check describes them, on any number of
// processes. A failure throws or calls Launcher::fail. The failure of one replica does so only when all the
// others have ended.
Outcome run_ensemble(Launcher& launcher, std::atomic<bool>& stop);

// Returns what --check prints: whether the job would run, and what it would do. Throws whatever a run would
// throw up to its first force evaluation. Opens no GPU, and writes no file.
std::string check_job(const io::CommandLine& command_line, Communicator& communicator);

}  // namespace mdgpu
