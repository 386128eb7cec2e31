// A team of one process.
#include "engine/parallel/communicator.h"

#include <cstdio>
#include <cstdlib>

#include "engine/job/job.h"
#include "engine/parallel/replica_communicator.h"

namespace mdgpu {

Communicator& Communicator::alone() {
  static Communicator communicator;  // which has no state
  return communicator;
}

Device Communicator::open_device(const io::CommandLine& command_line, DeviceReport& device_report) {
  Device device = ensemble_ ? ensemble_->open_device() : mdgpu::open_device(command_line);
  device_report.devices = io::format_device(device.info);
  device_report.warnings = device.warnings;
  return device;
}

std::unique_ptr<Domain> Communicator::make_domain(Backend& backend, const Job& job,
                                                  DeviceReport& /*device_report*/) {
  return make_whole_domain(backend, job.system, job.start, job.settings.forces);
}

std::string Communicator::check_links(const io::CommandLine& /*command_line*/) {
  throw io::Error("--check-links",
                  "one process has no links; run it as `mpirun -np 2 mdgpu.mpi --check-links`");
}

// Nothing that is written is buffered, and a GPU that has failed may hang an orderly end.
void Communicator::fail(const std::string& message) {
  if (ensemble_) ensemble_->fail(message);
  std::fprintf(stderr, "mdgpu: error: %s\n", message.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace mdgpu
