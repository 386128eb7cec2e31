// The mdgpu command.
#include "engine/run/command.h"

int main(int count, char** words) {
  mdgpu::prepare_process();
  mdgpu::Launcher launcher;
  return mdgpu::run_command(count, words, launcher);
}
