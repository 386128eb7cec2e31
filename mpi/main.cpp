// The entry point of mdgpu.mpi.
#include "engine/run/command.h"
#include "mpi/launcher.h"

int main(int count, char** words) {
  mdgpu::prepare_process();
  mdgpu::mpi::MpiLauncher launcher(std::make_unique<mdgpu::mpi::MpiCommunicator>());
  return mdgpu::run_command(count, words, launcher);
}
