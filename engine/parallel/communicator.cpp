// A team of one process.
#include "engine/parallel/communicator.h"

#include <cstdio>
#include <cstdlib>

#include "engine/job/job.h"
#include "engine/parallel/replica_communicator.h"

namespace mdgpu {

Team& Team::alone() {
  static Team team;  // which has no state
  return team;
}

Device Team::open_device(const io::CommandLine& command_line, Roster& roster) {
  Device device = seat_ ? seat_->open_device() : mdgpu::open_device(command_line);
  roster.devices = io::format_device(device.info);
  roster.warnings = device.warnings;
  return device;
}

std::unique_ptr<Domain> Team::make_domain(Backend& backend, const Job& job, Roster& /*roster*/) {
  return make_whole_domain(backend, job.system, job.start, job.settings.forces);
}

std::string Team::check_links(const io::CommandLine& /*command_line*/) {
  throw io::Error("--check-links",
                  "one process has no links; run it as `mpirun -np 2 mdgpu.mpi --check-links`");
}

// Nothing that is written is buffered, and a GPU that has failed may hang an orderly end.
void Team::fail(const std::string& message) {
  if (seat_) seat_->fail(message);
  std::fprintf(stderr, "mdgpu: error: %s\n", message.c_str());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace mdgpu
