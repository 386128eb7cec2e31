// The mdgpu command.
#include "engine/run/command.h"

int main(int count, char** words) {
  mdgpu::prepare_process();
  return mdgpu::run_command(count, words, mdgpu::Communicator::alone());
}
