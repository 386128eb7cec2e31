// The mdgpu.mpi command.
#include "engine/command.h"
#include "mpi/ranks.h"

int main(int count, char** words) {
  mdgpu::prepare_process();
  mdgpu::mpi::World world;
  mdgpu::mpi::Ranks ranks(world);
  return mdgpu::run_command(count, words, ranks);
}
