// Decides whether a job resumes from a checkpoint, starts afresh or is refused.
#include "engine/job/resume.h"

#include <fmt/ranges.h>

#include "engine/parallel/replica_communicator.h"
#include "io/coordinates/fingerprint.h"
#include "io/files/netcdf_image.h"

namespace mdgpu {
namespace {

// Returns the checkpoint's path, or "". The path depends on the restart's format. Both paths are tried, so
// that a job whose format has changed still finds the checkpoint, and is refused.
std::string locate_checkpoint(const Job& job) {
  const bool is_ascii = job.settings.output.has_ascii_restart();
  for (const bool ascii : {is_ascii, !is_ascii}) {
    std::string path = io::checkpoint_of(job.options.files.restart, ascii);
    if (io::size_of_file(path) > 0 && io::NetcdfImage::recognises(io::read_part(path, 0, 4))) return path;
  }
  return "";
}

// Whether the outputs are those of a run that took steps, and did not finish.
bool holds_work(const io::FileNames& files, io::LogState log) {
  constexpr int64_t kLargestHeader = 4096;
  return log == io::LogState::under_way ||
         (log == io::LogState::begun && io::size_of_file(files.trajectory) > kLargestHeader);
}

// Throws if the outputs show an unfinished run whose checkpoint is lost or damaged. The user overrides this
// only by giving -O or -A with no restart in the way. `is_start` says that the restart overwrites -c.
void check_nothing_is_lost(const Job& job, bool is_start) {
  const io::JobOptions& given = job.options;
  const bool has_restart = !is_start && io::is_plain_file(given.files.restart);
  if ((given.overwrite || given.append) && !has_restart) return;
  if (!holds_work(given.files, io::inspect_mdout(given.files.mdout).state)) return;
  throw io::Error(
      job.checkpoint_path,
      "{}, but {} is the log of an unfinished run; put its checkpoint back or correct -r, or remove "
      "that run's outputs to start afresh",
      io::is_plain_file(job.checkpoint_path) ? "is not a checkpoint" : "does not exist", given.files.mdout);
}

// Even with -O, --resume must not overwrite an unfinished run whose checkpoint has another name, unless that
// checkpoint is the -c of this job.
void check_restart_is_not_mistyped(const io::FileNames& files) {
  const io::LoggedRun log = io::inspect_mdout(files.mdout);
  if (log.restart.empty() || !holds_work(files, log.state)) return;
  if (log.has_restart(files.restart) || log.has_restart(files.coordinates)) return;
  throw io::Error(files.restart,
                  "has nothing to resume, but {} is the log of an unfinished run with -r {}; correct -r, or "
                  "give --fresh in place of --resume",
                  files.mdout, log.restart);
}

// Whether a finished run's checkpoint is to be ignored. That is so if its restart is gone, if a later run
// with the same -r has begun, or if this job reads that restart as -c and has a new mdout to write.
bool is_superseded(const io::JobOptions& given, bool is_start) {
  const io::FileNames& files = given.files;
  if (!io::is_plain_file(files.restart)) return true;
  const io::LoggedRun log = io::inspect_mdout(files.mdout);
  if (log.state != io::LogState::absent) return log.is_unfinished() && log.has_restart(files.restart);
  if (is_start || !given.resume) return true;
  throw io::Error(
      files.restart,
      "is the end of a complete run, but {} is not its log; put that back, or give a new run its own -r",
      files.mdout);
}

io::Restart read_checkpoint(const std::string& path, const Job& job, Communicator& communicator,
                            io::Warnings& edits) {
  return io::parse_restart(communicator.broadcast([&] {
    return io::read_file(path, io::largest_restart(job.topology.atom_count()));
  }),
                           path, edits);
}

// Finds the checkpoint under --resume, and throws if the file is there but cannot be resumed from.
std::optional<io::Restart> require_checkpoint(const Job& job, Communicator& communicator, bool is_start) {
  if (job.checkpoint_path.empty())
    throw io::Error(job.options.files.restart,
                    "cannot keep a checkpoint for --resume; give -r the name of a file");
  const std::string path = communicator.broadcast([&] {
    std::string located = locate_checkpoint(job);
    if (located.empty()) check_nothing_is_lost(job, is_start);
    return located;
  });
  if (path.empty()) return std::nullopt;
  io::Warnings edits;
  io::Restart found = read_checkpoint(path, job, communicator, edits);
  if (found.checkpoint) return found;
  if (is_start || (!found.continuation && edits.empty())) return std::nullopt;
  throw io::Error(
      path,
      "{}, so --resume cannot go on from it; give it to -c with irest = 1 and new outputs, or "
      "remove it to start afresh",
      edits.empty() ? "is a numbered copy, or from an older mdgpu" : "was edited by another program");
}

// Finds the checkpoint under -O or -A, which may overwrite any file that is not a checkpoint. The checkpoint
// of a finished run matters only to a replica.
std::optional<io::Restart> look_for_checkpoint(const Job& job, Communicator& communicator) {
  if (!job.options.resumes_if_it_can() || job.checkpoint_path.empty()) return std::nullopt;
  io::Warnings edits;
  const std::string path = communicator.broadcast([&]() -> std::string {
    try {
      std::string located = locate_checkpoint(job);
      const auto run = located.empty()
                           ? std::nullopt
                           : read_checkpoint(located, job, Communicator::alone(), edits).checkpoint;
      return run && (!run->finished || communicator.ensemble) ? located : "";
    } catch (const io::Error&) {
      return "";
    }
  });
  return path.empty() ? std::nullopt : std::optional(read_checkpoint(path, job, communicator, edits));
}

// Replicas in lockstep must resume from the same step, but the job may have been killed when only some had
// written their checkpoint. Those replicas fall back on their previous checkpoint.
void agree_on_checkpoint(std::optional<io::Restart>& found, Job& job, Communicator& communicator) {
  struct Stage {
    int64_t step = 0;  // A replica with no checkpoint starts afresh, which counts as step 0.
    bool finished = false;

    auto operator<=>(const Stage&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };
  const auto stage_of = [](const std::optional<io::Restart>& restart) {
    return restart ? Stage{restart->checkpoint->step, restart->checkpoint->finished} : Stage{};
  };
  const Stage own = stage_of(found);
  const std::vector<Stage> all = communicator.ensemble->all_gather(own);
  const auto least = std::ranges::min_element(all);
  if (own == *least) return;
  const std::string path = io::previous_checkpoint(job.checkpoint_path);
  if (io::Warnings edits; communicator.root_finds([&] { return io::is_plain_file(path); })) {
    found = read_checkpoint(path, job, communicator, edits);
    job.steps_back = found->checkpoint && stage_of(found) == *least;
  }
  if (job.steps_back) return;
  const std::string cause =
      fmt::format("holds step {}, but {} has only come to step {}, and replicas go on together", own.step,
                  io::Replica{static_cast<int>(least - all.begin())}.name(), least->step);
  if (job.options.resume)
    throw io::Error(job.checkpoint_path,
                    "{}; put its checkpoint back, or give each restart to -c with irest = 1 and new outputs",
                    cause);
  if (!own.finished)
    job.warnings.push_back(fmt::format("starting afresh: {} {}", job.checkpoint_path, cause));
  found.reset();
}

void list_lost_outputs(const io::Checkpoint& checkpoint, const Job& job, std::vector<std::string>& problems) {
  const io::JobOptions& given = job.options;
  for (const io::NamedFile& output : job.files.outputs) {
    const auto& [flag, path] = output;
    const io::OutputOffset offset = checkpoint.offset_of(flag);
    if (!io::reaches(path, offset))
      problems.push_back(fmt::format("{}: {} no longer holds the {} bytes that it had at step {}", path, flag,
                                     offset.size, checkpoint.step));
    if (offset.size >= 0 || io::is_special_file(path)) continue;
    if (!given.resume && flag != "--energy-log")
      problems.push_back(fmt::format("{}: {} is new to the run, and would lack its first steps", path, flag));
    else if (io::size_of_file(path) > 0 && !given.overwrite)
      problems.push_back(fmt::format("{}: {} is new to the run, and exists already", path, flag));
  }
  // Cutting the outputs back would destroy what a later run has appended with -A.
  const io::LoggedRun log = io::inspect_mdout(given.files.mdout);
  if (const int64_t size = checkpoint.offset_of("-o").size;
      size > 0 && log.begin >= size && !log.has_restart(given.files.restart))
    problems.push_back(
        fmt::format("{}: a later run, with -r {}, has added to it", given.files.mdout, log.restart));
}

// Lists every reason why the job cannot resume from this checkpoint.
std::vector<std::string> list_obstacles(const io::Restart& found, const Job& job) {
  const io::Checkpoint& checkpoint = found.checkpoint.value();
  std::vector<std::string> problems =
      io::list_changes(checkpoint.fingerprint, job.checkpoint.fingerprint, job.mdin, job.options.files);
  const StartSettings& start = job.settings.start;
  const bool by_choice = !job.options.resume;
  if (found.continuation &&
      (start.seed_is_given ? found.continuation->seed != start.seed : by_choice && checkpoint.seed_is_given))
    problems.push_back(fmt::format("{}: ig is {}, but the seed was {}", job.mdin.where("ig"), job.mdin.ig,
                                   found.continuation->seed));
  if (by_choice && checkpoint.blew_up) problems.emplace_back("that run blew up");
  if (!checkpoint.finished) list_lost_outputs(checkpoint, job, problems);
  return problems;
}

void check_same_job(const io::Restart& found, const Job& job) {
  const std::vector<std::string> problems = list_obstacles(found, job);
  if (problems.empty()) return;
  throw io::Error(
      locate_checkpoint(job),
      "--resume needs the inputs and outputs of the run that wrote this; put them back, or give it "
      "to -c with irest = 1 and new outputs, or remove it to start afresh\n{}",
      fmt::join(problems, "\n"));
}

}  // namespace

bool is_replaced(const std::string& input, const Job& job, Communicator& communicator) {
  return communicator.root_finds([&] {
    return !job.checkpoint_path.empty() &&
           (io::same_file(input, job.options.files.restart) || io::same_file(input, job.checkpoint_path));
  });
}

std::optional<io::Restart> find_checkpoint(Job& job, Communicator& communicator) {
  const io::JobOptions& given = job.options;
  const bool is_start = is_replaced(given.files.coordinates, job, communicator);
  std::optional<io::Restart> found =
      given.resume ? require_checkpoint(job, communicator, is_start) : look_for_checkpoint(job, communicator);
  if (found && found->checkpoint->finished &&
      communicator.root_finds([&] { return is_superseded(given, is_start); }))
    found.reset();
  if (given.resume && !found && communicator.is_root()) check_restart_is_not_mistyped(given.files);
  if (given.in_lockstep()) agree_on_checkpoint(found, job, communicator);
  return found;
}

// A replica that has finished is left alone if any other replica resumes. Replicas in lockstep resume only if
// all of them can.
bool confirm_checkpoint(const std::optional<io::Restart>& found, Job& job, Communicator& communicator) {
  if (job.options.resume) {
    if (found && communicator.is_root()) check_same_job(*found, job);
    return found.has_value();
  }
  std::string obstacle = communicator.broadcast([&] {
    const std::vector<std::string> all = found ? list_obstacles(*found, job) : std::vector<std::string>{};
    return all.empty() ? "" : all.front();
  });
  const bool fits = found && obstacle.empty(), is_unfinished = found && !found->checkpoint->finished;
  uint64_t votes[] = {fits && is_unfinished, !fits};
  if (communicator.ensemble) communicator.ensemble->all_reduce_sum(votes);
  const auto [going_on, starting] = votes;
  if (fits && going_on > 0 && !(job.options.in_lockstep() && starting > 0)) return true;
  if (is_unfinished)
    job.warnings.push_back(fmt::format("starting afresh, not from step {} in {}: {}", found->checkpoint->step,
                                       job.checkpoint_path,
                                       fits ? "another replica cannot go on" : obstacle));
  return false;
}

bool is_abandoned(const Job& job) {
  const io::FileNames& files = job.options.files;
  if (io::is_plain_file(files.restart) || !io::is_plain_file(files.mdout)) return false;
  const io::LogState log = io::inspect_mdout(files.mdout).state;
  return !holds_work(files, log) && (log == io::LogState::begun || io::size_of_file(files.mdout) == 0);
}

void resume_from(io::Restart found, Job& job) {
  job.resumes = true;
  job.checkpoint = std::move(found.checkpoint.value());
  if (job.checkpoint.finished) return;
  job.settings.start.seed = found.continuation.value().seed;
  Settings going_on = job.settings;
  going_on.start.continues = true;
  going_on.start.reads_velocities = !found.velocities.empty();
  const int64_t first_step = job.start.step;
  job.start = make_state(found, job.checkpoint_path, job.topology, job.system, going_on);
  for (Vec3d& x : job.start.positions) x -= to_vec3(found.continuation.value().shift);
  job.start.steps_into_run = job.start.step - first_step;
}

void trim_outputs(const Job& job) {
  if (job.steps_back)
    io::replace_file(job.checkpoint_path, io::read_file(io::previous_checkpoint(job.checkpoint_path)));
  for (const io::Output& output : job.files.outputs)
    io::cut_back(output.path, job.checkpoint.offset_of(output.flag));
}

void mark_blown_up(const Job& job) {
  io::Warnings edits;
  io::Restart restart = read_checkpoint(job.checkpoint_path, job, Communicator::alone(), edits);
  restart.checkpoint.value().blew_up = true;
  io::write_restart(job.checkpoint_path, restart, io::RestartFormat::netcdf);
}

std::string_view how_to_go_on(const Job& job) {
  const io::JobOptions& given = job.options;
  return given.resumes_if_it_can() ? "the same command goes on from there"
         : given.fresh             ? "--resume, in place of --fresh, goes on from there"
                                   : "--resume goes on from there";
}

}  // namespace mdgpu
