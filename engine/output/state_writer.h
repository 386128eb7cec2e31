// Writes the atoms: trajectories, restarts and checkpoints. Steps count from the start of this run.
#pragma once

#include <list>

#include "engine/output/snapshot.h"
#include "io/coordinates/trajectory.h"

namespace mdgpu {

class StateWriter {
 public:
  using Warn = std::function<void(const std::string&)>;

  StateWriter(const Job& job, Warn warn) : job_(job), warn_(std::move(warn)) {}

  void open_trajectories(io::Opening opening);
  // Writes a frame to each trajectory that is due, if any.
  void write_frames(int64_t step, const Snapshot& snapshot);
  void close_trajectories();

  // The next two functions need a snapshot with its `state` and `memory`. A checkpoint stores `averages` for
  // the reporter.
  void write_checkpoint(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages,
                        const io::Restart* ascii_to_follow = nullptr);
  // Writes the restart and the checkpoint. Also writes a numbered restart, if the run keeps those (ntwr < 0)
  // and `with_copy` is true.
  void write_restart(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages, bool with_copy);
  void mark_finished(int64_t step, const Snapshot& snapshot);

  // The step that the job would resume from.
  std::optional<int64_t> last_checkpoint() const { return last_checkpoint_; }

 private:
  struct Trajectory {
    Trajectory(const io::Output& planned, const Job& job, io::Opening opening)
        : plan(planned), writer(plan.path, plan.frames.value(), job.topology.title, opening) {}
    const io::Output& plan;
    io::TrajectoryWriter writer;
  };

  io::Restart wrapped_to_fit(const State& state, const std::string& path, bool (*fits)(const io::Restart&));
  io::Restart restart_at(int64_t step, const Snapshot& snapshot, io::RestartFormat format,
                         bool resumable = false);
  void replace_checkpoint(const io::Restart& restart);

  const Job& job_;
  Warn warn_;
  std::list<Trajectory> trajectories_;
  std::optional<int64_t> last_checkpoint_ = job_.resumes ? std::optional(job_.checkpoint.step) : std::nullopt;
  bool warned_of_wrapping_ = false;
};

}  // namespace mdgpu
