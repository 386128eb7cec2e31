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
  // Those that are due, which may be none.
  void write_frames(int64_t step, const Snapshot& snapshot);
  void close_trajectories();

  // These need a snapshot with the state and the memory. A checkpoint keeps `averages` for the reporter.
  void write_checkpoint(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages,
                        const io::Restart* ascii_to_follow = nullptr);
  // With the checkpoint, and with the numbered copy if the run keeps them and `with_copy` allows it.
  void write_restart(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages, bool with_copy);
  void mark_finished(int64_t step, const Snapshot& snapshot);

  // The step that the job would go on from.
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
