// A job's inputs, read and checked. Loading writes nothing.
#pragma once

#include "engine/dynamics/close_pairs.h"
#include "engine/parallel/communicator.h"
#include "engine/system/state.h"
#include "io/mdin/disang.h"

namespace mdgpu {

struct Job {
  io::CommandLine command_line;
  io::Mdin mdin;
  io::Topology topology;
  Settings settings;
  System system;
  State start;
  std::vector<io::NmrRestraint> restraint_records;
  std::vector<ClosePair> close_pairs;  // which the system leaves out
  std::string start_title;
  double start_time;                        // ps
  std::optional<double> start_temperature;  // K; if the start is from an exchange run
  io::Warnings warnings;

  std::string checkpoint_path;  // empty if the restart is thrown away
  // What every checkpoint of this job holds. If the job resumes, it is the one that was found; `start` is
  // then its state, and if it is finished, the job is left without a system.
  io::Checkpoint checkpoint;
  bool resumes = false;
  bool steps_back = false;  // to its previous checkpoint, since another replica has no later one

  io::GrowingFiles growing_files() const {
    return io::growing_files(command_line.files, io::plan_outputs(command_line, mdin));
  }

  // Rounded, so that a run in parts reaches the same clock as a run in one.
  double time_at(int64_t step) const {
    return rint((start_time + static_cast<double>(step) * settings.dynamics.time_step) * 1e9) / 1e9;
  }
};

// Throws io::Error. The leader reads the files, and every process makes the same job of them.
Job load_job(const io::CommandLine& command_line, Communicator& communicator);
// As far as the mdin alone goes.
Job load_mdin(const io::CommandLine& command_line, Communicator& communicator);

}  // namespace mdgpu
