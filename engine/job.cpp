// Reads a job's files, cheapest checks first.
#include "engine/job.h"

namespace mdgpu {

Job load_job(const io::CommandLine& command_line) {
  const io::FileNames& files = command_line.files;
  Job job{};
  job.command_line = command_line;
  job.mdin = io::read_mdin(files.mdin, job.warnings);
  job.settings = make_settings(job.mdin, command_line);
  const OutputSettings& output = job.settings.output;
  io::check_outputs(files, {command_line.overwrite, output.frame_interval > 0, output.force_interval > 0});

  job.topology = io::read_parm7(files.topology, job.warnings);
  const io::Restart restart = io::read_restart(files.coordinates, job.warnings);
  check_start(job.mdin, files, restart, job.topology.atom_count());
  job.system = make_system(job.topology, files.topology, job.settings, job.warnings);
  job.start = make_state(restart, files.coordinates, job.topology, job.system, job.settings);
  job.start_title = restart.title;
  job.start_time = job.settings.start.continues ? restart.time : job.settings.start.time;
  return job;
}

}  // namespace mdgpu
