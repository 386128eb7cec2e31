// The mdgpu.mpi command.
#include "engine/run/command.h"
#include "mpi/launcher.h"

int main(int count, char** words) {
  mdgpu::prepare_process();
  mdgpu::mpi::MpiCommunicator world;
  mdgpu::mpi::MpiLauncher ranks(world);
  return mdgpu::run_command(count, words, ranks);
}
