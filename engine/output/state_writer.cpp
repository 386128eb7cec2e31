// Wraps the atoms as each file needs them, and orders the writes so that a kill never loses a checkpoint.
#include "engine/output/state_writer.h"

#include "io/common/digest.h"
#include "io/coordinates/restart_formats.h"

namespace mdgpu {
namespace {

bool fits_ascii_frame(const io::Restart& restart) { return io::fits_ascii_frame(restart.positions); }

// Returns the hashes of the ASCII restart on disk and of its successor `next`. A killed job may leave either
// file.
std::vector<double> digests_of(const std::string& path, const io::Restart* next) {
  std::vector<double> digests;
  if (io::is_plain_file(path)) digests.push_back(io::Digest().add(io::read_file(path)).value());
  if (next) digests.push_back(io::Digest().add(io::format_ascii_restart(*next)).value());
  return digests;
}

}  // namespace

void StateWriter::open_trajectories(io::Opening opening) {
  for (const io::Output& plan : job_.files.outputs)
    if (plan.frames) trajectories_.emplace_back(plan, job_, opening);
}

void StateWriter::write_frames(int64_t step, const Snapshot& snapshot) {
  const std::vector<io::Vector> forces = mapped(snapshot.forces, to_array);
  for (auto& [plan, writer] : trajectories_) {
    if (!plan.is_due(step)) continue;
    const io::FrameLayout& layout = plan.frames.value();
    const io::Restart atoms =
        snapshot.state && (layout.coordinates || layout.velocities)
            ? wrapped_to_fit(*snapshot.state, plan.path,
                             layout.ascii && layout.coordinates ? fits_ascii_frame : nullptr)
            : io::Restart{};
    writer.write_frame({job_.time_at(step), atoms.positions, atoms.velocities, forces,
                        box_of(snapshot.cell, job_.start.angles),
                        snapshot.methods.replica.value_or(io::ReplicaStamp{})});
  }
}

void StateWriter::close_trajectories() {
  for (Trajectory& trajectory : trajectories_) trajectory.writer.close();
}

void StateWriter::write_checkpoint(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages,
                                   const io::Restart* ascii_to_follow) {
  if (job_.checkpoint_path.empty()) return;
  io::Restart restart = restart_at(step, snapshot, io::RestartFormat::netcdf, true);
  restart.checkpoint = {.fingerprint = job_.checkpoint.fingerprint,
                        .step = step,
                        .start = job_.checkpoint.start,
                        .reference = job_.checkpoint.reference,
                        .averages = std::move(averages),
                        .memory = snapshot.memory.value(),
                        .seed_is_given = job_.settings.start.seed_is_given};
  if (job_.settings.output.has_ascii_restart() && job_.checkpoint.keeps_inputs())
    restart.checkpoint->restart_digests = digests_of(job_.options.files.restart, ascii_to_follow);
  for (const io::Output& output : job_.files.outputs)
    restart.checkpoint->offsets.emplace(output.flag, io::offset_of_file(output.path));
  restart.checkpoint->offsets.insert(snapshot.methods.offsets.begin(), snapshot.methods.offsets.end());
  replace_checkpoint(restart);
  last_checkpoint_ = step;
}

// The numbered restart is written before the checkpoint, because a resumed run would not make up for a
// missing file. An ASCII restart is written after the checkpoint, because it may overwrite -c.
void StateWriter::write_restart(int64_t step, const Snapshot& snapshot, io::NamedNumbers averages,
                                bool with_copy) {
  const std::string& path = job_.options.files.restart;
  const OutputSettings& output = job_.settings.output;
  const bool has_copy = with_copy && output.keeps_restarts, is_apart = path != job_.checkpoint_path;
  const io::Restart plain =
      has_copy || is_apart ? restart_at(step, snapshot, output.restart_format) : io::Restart{};
  if (has_copy) io::write_restart(io::numbered_restart(path, step), plain, output.restart_format);
  write_checkpoint(step, snapshot, std::move(averages), is_apart ? &plain : nullptr);
  if (is_apart) io::write_restart(path, plain, output.restart_format);
}

void StateWriter::mark_finished(int64_t step, const Snapshot& snapshot) {
  if (job_.checkpoint_path.empty()) return;
  io::Restart restart = restart_at(step, snapshot, io::RestartFormat::netcdf);
  restart.checkpoint = {.fingerprint = job_.checkpoint.fingerprint, .finished = true, .step = step};
  replace_checkpoint(restart);
}

// Wraps the molecules if iwrap asks for it, or if their coordinates overflow the columns of an ASCII file. As
// in Amber, a truncated octahedron is wrapped into its familiar shape.
io::Restart StateWriter::wrapped_to_fit(const State& state, const std::string& path,
                                        bool (*fits)(const io::Restart&)) {
  const Wrap wrap = job_.topology.ifbox == 2 ? Wrap::around_origin : Wrap::into_cell;
  io::Restart restart = to_restart(state, job_.system, job_.settings.output.wrap ? wrap : Wrap::none);
  if (!fits || !job_.system.is_periodic() || fits(restart)) return restart;
  if (!std::exchange(warned_of_wrapping_, true))
    warn_(fmt::format("{}: molecules have drifted past the columns of an ASCII {}, so it is wrapped", path,
                      fits == fits_ascii_frame ? "trajectory" : "restart"));
  return to_restart(state, job_.system, wrap);
}

io::Restart StateWriter::restart_at(int64_t step, const Snapshot& snapshot, io::RestartFormat format,
                                    bool resumable) {
  io::Restart restart = wrapped_to_fit(snapshot.state.value(), job_.options.files.restart,
                                       format == io::RestartFormat::ascii ? io::fits_ascii : nullptr);
  restart.title = job_.topology.title;
  restart.time = job_.time_at(step);
  if (const auto& replica = snapshot.methods.replica) {
    if (!replica->ph) restart.temperature = replica->temperature;
    restart.ph = replica->ph;
    restart.rung = replica->rung;
  }
  if (job_.settings.minimises()) restart.velocities.clear();
  if (job_.settings.minimises() && !resumable) restart.continuation.reset();
  return restart;
}

// A replica in lockstep keeps its previous checkpoint, in case another replica is killed before it has
// written this step's.
void StateWriter::replace_checkpoint(const io::Restart& restart) {
  const std::string& path = job_.checkpoint_path;
  if (job_.options.in_lockstep() && last_checkpoint_) io::duplicate_file(path, io::previous_checkpoint(path));
  io::write_restart(path, restart, io::RestartFormat::netcdf);
}

}  // namespace mdgpu
