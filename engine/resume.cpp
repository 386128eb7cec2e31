// Finds what --resume goes on from, and makes sure that it belongs to the job.
#include "engine/resume.h"

#include <fmt/ranges.h>

#include "engine/seat.h"
#include "io/fingerprint.h"
#include "io/input_files.h"
#include "io/mdout.h"
#include "io/netcdf_image.h"

namespace mdgpu {
namespace {

// If the restart's format has changed, the checkpoint is in the other place, and must be found to be refused.
std::string locate_checkpoint(const Job& job) {
  const bool is_ascii = job.settings.output.has_ascii_restart();
  for (const bool ascii : {is_ascii, !is_ascii}) {
    std::string path = io::checkpoint_of(job.command_line.files.restart, ascii);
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

// A checkpoint that is lost or damaged must not pass for one that was never written. Only -O or -A, with no
// restart in the way, says that it is so.
void check_nothing_is_lost(const Job& job, bool is_start) {
  const io::CommandLine& given = job.command_line;
  const bool has_restart = !is_start && io::is_plain_file(given.files.restart);
  if ((given.overwrite || given.append) && !has_restart) return;
  if (!holds_work(given.files, io::inspect_mdout(given.files.mdout))) return;
  throw io::Error(
      job.checkpoint_path,
      "{}, but {} is the log of an unfinished run; put its checkpoint back or correct -r, or remove "
      "that run's outputs to start afresh",
      io::is_plain_file(job.checkpoint_path) ? "is not a checkpoint" : "does not exist", given.files.mdout);
}

// A finished run's checkpoint is stale once its restart is gone or a later run has begun the log anew. It is
// also the start of a job that has it for -c and a log of its own to write.
bool is_superseded(const io::FileNames& files, bool is_start) {
  if (!io::is_plain_file(files.restart)) return true;
  const io::LogState log = io::inspect_mdout(files.mdout);
  if (log == io::LogState::absent && !is_start)
    throw io::Error(
        files.restart,
        "is the end of a complete run, but {} is not its log; put that back, or give a new run its own -r",
        files.mdout);
  return log != io::LogState::finished && log != io::LogState::other;
}

io::Restart read_checkpoint(const std::string& path, const Job& job, Team& team, io::Warnings& edits) {
  return io::parse_restart(
      team.from_leader([&] { return io::read_file(path, io::largest_restart(job.topology.atom_count())); }),
      path, edits);
}

void list_lost_outputs(const io::Checkpoint& checkpoint, const Job& job, std::vector<std::string>& problems) {
  const io::GrowingFiles outputs = job.growing_files();
  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto& [flag, path] = outputs[k];
    const io::FileMark mark = checkpoint.marks.at(k);
    if (path.empty()) continue;
    if (!io::reaches(path, mark))
      problems.push_back(fmt::format("{}: {} no longer holds the {} bytes that it had at step {}", path, flag,
                                     mark.size, checkpoint.step));
    if (mark.size < 0 && io::is_plain_file(path) && io::size_of_file(path) > 0 && !job.command_line.overwrite)
      problems.push_back(fmt::format("{}: {} is new to the run, and exists already", path, flag));
  }
}

}  // namespace

bool is_replaced(const std::string& input, const Job& job, Team& team) {
  return team.leader_finds([&] {
    return !job.checkpoint_path.empty() && (io::same_file(input, job.command_line.files.restart) ||
                                            io::same_file(input, job.checkpoint_path));
  });
}

std::optional<io::Restart> find_checkpoint(const Job& job, Team& team) {
  const io::FileNames& files = job.command_line.files;
  if (job.checkpoint_path.empty())
    throw io::Error(files.restart, "cannot keep a checkpoint for --resume; give -r the name of a file");
  const bool is_start = is_replaced(files.coordinates, job, team);
  const std::string path = team.from_leader([&] {
    std::string located = locate_checkpoint(job);
    if (located.empty()) check_nothing_is_lost(job, is_start);
    return located;
  });
  if (path.empty()) return std::nullopt;
  io::Warnings edits;
  io::Restart found = read_checkpoint(path, job, team, edits);
  if (!found.checkpoint) {
    if (is_start || (!found.continuation && edits.empty())) return std::nullopt;
    throw io::Error(
        path,
        "{}, so --resume cannot go on from it; give it to -c with irest = 1 and new outputs, or "
        "remove it to start afresh",
        edits.empty() ? "is a numbered copy, or from an older mdgpu" : "was edited by another program");
  }
  if (found.checkpoint->finished && team.leader_finds([&] { return is_superseded(files, is_start); }))
    return std::nullopt;
  return found;
}

void agree_on_checkpoint(std::optional<io::Restart>& found, Job& job, Team& team) {
  struct Stage {
    int64_t step = 0;  // A copy with no checkpoint starts afresh, which is to go on from step 0.
    bool finished = false;

    auto operator<=>(const Stage&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };
  const auto stage_of = [](const std::optional<io::Restart>& restart) {
    return restart ? Stage{restart->checkpoint->step, restart->checkpoint->finished} : Stage{};
  };
  const Stage own = stage_of(found);
  const std::vector<Stage> all = team.seat()->gather(own);
  const auto least = std::ranges::min_element(all);
  if (own == *least) return;
  const std::string path = io::previous_checkpoint(job.checkpoint_path);
  if (io::Warnings edits; team.leader_finds([&] { return io::is_plain_file(path); })) {
    found = read_checkpoint(path, job, team, edits);
    job.steps_back = found->checkpoint && stage_of(found) == *least;
  }
  if (job.steps_back) return;
  throw io::Error(job.checkpoint_path,
                  "holds step {}, but {} has only come to step {}, and replicas go on together; put its "
                  "checkpoint back, or give each restart to -c with irest = 1 and new outputs",
                  own.step, io::Copy{static_cast<int>(least - all.begin())}.name(), least->step);
}

bool is_abandoned(const Job& job) {
  const io::FileNames& files = job.command_line.files;
  if (io::is_plain_file(files.restart) || !io::is_plain_file(files.mdout)) return false;
  const io::LogState log = io::inspect_mdout(files.mdout);
  return !holds_work(files, log) && (log == io::LogState::begun || io::size_of_file(files.mdout) == 0);
}

void check_same_job(const io::Restart& found, const Job& job) {
  const io::Checkpoint& checkpoint = found.checkpoint.value();
  std::vector<std::string> problems =
      io::list_changes(checkpoint.fingerprint, job.checkpoint.fingerprint, job.mdin, job.command_line.files);
  const StartSettings& start = job.settings.start;
  if (start.seed_is_given && found.continuation && found.continuation->seed != start.seed)
    problems.push_back(fmt::format("{}: ig is {}, but the seed was {}", job.mdin.where("ig"), start.seed,
                                   found.continuation->seed));
  if (!checkpoint.finished) list_lost_outputs(checkpoint, job, problems);
  if (problems.empty()) return;
  throw io::Error(
      locate_checkpoint(job),
      "--resume needs the inputs and outputs of the run that wrote this; put them back, or give it "
      "to -c with irest = 1 and new outputs, or remove it to start afresh\n{}",
      fmt::join(problems, "\n"));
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
  job.start.steps_into_run = job.start.step - first_step;
}

void trim_outputs(const Job& job) {
  if (job.steps_back)
    io::replace_file(job.checkpoint_path, io::read_file(io::previous_checkpoint(job.checkpoint_path)));
  const io::GrowingFiles outputs = job.growing_files();
  for (size_t k = 0; k < outputs.size(); ++k) io::cut_back(outputs[k].path, job.checkpoint.marks.at(k));
}

}  // namespace mdgpu
