// Reads a job's files, cheapest checks first.
#include "engine/job/job.h"

#include "engine/devices/tuning.h"
#include "engine/job/resume.h"
#include "engine/system/position_restraints.h"
#include "engine/system/restraints.h"
#include "engine/system/settings_checks.h"
#include "io/common/digest.h"
#include "io/coordinates/fingerprint.h"
#include "io/coordinates/restart_formats.h"
#include "io/coordinates/trajectory.h"
#include "io/files/input_files.h"

namespace mdgpu {
namespace {

std::string read(const std::string& path, const io::SizeLimit& limit, Communicator& communicator) {
  return communicator.broadcast([&] { return io::read_input(path, limit); });
}

// The checkpoint of step 0 holds the start of a run, and must not pass for its result. If it has taken the
// place of that start, the file counts as it was.
io::Restart read_result(const std::string& path, const Job& job, Communicator& communicator,
                        io::Warnings& warnings) {
  io::Restart restart =
      io::parse_restart(read(path, io::largest_restart(job.topology.atom_count()), communicator), path,
                        warnings, job.topology.ifbox == 2 ? io::octahedron_angles : io::right_angles);
  const std::optional<io::Checkpoint> run = std::exchange(restart.checkpoint, {});
  if (!run || run->finished) return restart;
  if (run->step == 0 && run->start.empty())
    throw io::Error(
        path, "holds only step 0 of a run that failed or was killed, not its result; finish that run first");
  warnings.push_back(fmt::format("{}: holds step {} of a run that {}", path, run->step,
                                 run->blew_up ? "blew up" : "did not finish"));
  return run->step == 0 ? io::parse_restart(run->start, path, warnings) : restart;
}

// Beside a checkpoint, an ASCII restart is the run's own unless the user has put another in its place.
bool is_own_restart(const std::string& path, const io::Checkpoint& checkpoint) {
  const std::vector<double>& digests = checkpoint.restart_digests;
  return digests.empty() || !io::is_plain_file(path) ||
         std::ranges::count(digests, io::Digest().add(io::read_file(path)).value()) > 0;
}

struct Starts {
  io::Restart given, reference;
  io::Warnings warnings;
};

// Reads -c and -ref. If the run writes over such a file, its checkpoints keep a copy, which is `kept` here. A
// finished run has none, so nothing is known of that file.
Starts read_starts(const std::optional<io::Restart>& found, Job& job, Communicator& communicator) {
  Starts starts;
  const auto read_one = [&](const std::string& flag, const std::string& path,
                            std::string io::Checkpoint::*kept) {
    const bool replaced = is_replaced(path, job, communicator);
    const io::Checkpoint* earlier = found && replaced ? &found->checkpoint.value() : nullptr;
    const bool is_kept = earlier && !(earlier->*kept).empty() && communicator.leader_finds([&] {
      return is_own_restart(job.command_line.files.restart, *earlier);
    });
    io::Restart restart = is_kept ? io::parse_restart(earlier->*kept, path, starts.warnings)
                                  : read_result(path, job, communicator, starts.warnings);
    if (!(earlier && earlier->finished)) job.checkpoint.fingerprint[flag] = io::fingerprint_of(restart);
    if (replaced) job.checkpoint.*kept = io::format_netcdf_restart(restart, path);
    return restart;
  };
  const io::FileNames& files = job.command_line.files;
  starts.given = read_one("-c", files.coordinates, &io::Checkpoint::start);
  if (job.settings.start.reads_reference)
    starts.reference = read_one("-ref", files.reference, &io::Checkpoint::reference);
  return starts;
}

void check_outputs(const Job& job, bool resumes) {
  const io::CommandLine& command_line = job.command_line;
  io::OutputPlan plan = io::plan_outputs(command_line, job.mdin);
  plan.overwrite |= resumes || (command_line.resume && is_abandoned(job));
  plan.append &= !resumes;
  plan.needs_reference &= !resumes;  // The checkpoint has it, if the restart has taken its place.
  io::check_outputs(command_line.files, plan);
  if (!plan.append) return;
  for (const auto& file : io::plan_trajectories(command_line.files, job.mdin, job.topology.atom_count()))
    io::check_appendable(file.path, file.layout);
}

// Restraints take no periodic images, so the atoms of each must be wrapped alike.
std::vector<AtomPair> ties_of(std::span<const io::NmrRestraint> records) {
  std::vector<AtomPair> ties;
  for (const io::NmrRestraint& record : records)
    for (const std::vector<int>& site : record.sites)
      for (const int atom : site) ties.push_back({record.sites[0][0], atom});
  return ties;
}

void build_system(const io::Restart& given, const io::Restart& reference, Job& job) {
  const io::FileNames& files = job.command_line.files;
  check_start(job.mdin, files, given, job.topology);
  const io::Selections selections =
      io::resolve_selections(job.mdin, job.topology, given.positions, job.warnings);
  System& system = job.system =
      make_system(job.topology, files.topology, job.settings, job.warnings, selections);
  job.start = make_state(given, files.coordinates, job.topology, system, job.settings);
  if (!selections.restrained.empty())
    system.position_restraints =
        make_position_restraints(selections.restrained, reference, files.reference, given, job.start,
                                 job.topology, system, job.warnings);
  system.restraints = make_restraints(job.restraint_records, system);
  wrap_together(ties_of(job.restraint_records), system.connectivity);
  for (const auto* groups : {&selections.restrained, &selections.moving, &selections.unconstrained})
    for (const io::AtomGroup& group : *groups) system.notes.push_back(group.summary);
  if (!job.mdin.disang.empty())
    system.notes.push_back(
        fmt::format("Restraints read from {}: {}", job.mdin.disang, job.restraint_records.size()));
  // The rule of exchange takes the copies' noise to be independent, even where their seeds and starts agree.
  if (job.command_line.exchanges()) job.start.key.start_hash += job.command_line.replica.value().index;
  job.start_temperature = given.temperature;
  job.start_title = given.title;
  job.start_time = job.settings.start.continues ? given.time : job.settings.start.time;
}

}  // namespace

Job load_mdin(const io::CommandLine& command_line, Communicator& communicator) {
  Job job{};
  job.command_line = command_line;
  tuning_of(command_line);  // so that a mistake shows without a GPU too
  const std::string& path = command_line.files.mdin;
  job.mdin = io::parse_mdin(read(path, io::largest_mdin, communicator), path, job.warnings);
  io::adapt_to_replica(job.mdin, command_line);
  job.settings = make_settings(job.mdin, command_line, job.warnings);
  int& seed = job.settings.start.seed;
  seed = std::stoi(communicator.broadcast([&] { return std::to_string(seed); }));
  return job;
}

Job load_job(const io::CommandLine& command_line, Communicator& communicator) {
  const io::FileNames& files = command_line.files;
  Job job = load_mdin(command_line, communicator);
  const io::Mdin& mdin = job.mdin;
  job.checkpoint_path = communicator.broadcast(
      [&] { return io::checkpoint_of(files.restart, job.settings.output.has_ascii_restart()); });
  job.topology =
      io::parse_parm7(read(files.topology, io::largest_topology, communicator), files.topology, job.warnings);
  if (!mdin.disang.empty())
    job.restraint_records = io::parse_disang(
        mdin.disang == mdin.path ? mdin.text : read(mdin.disang, io::largest_disang, communicator),
        mdin.disang, mdin, job.topology, job.warnings);
  job.checkpoint.fingerprint = io::fingerprint_of(mdin, job.topology, job.restraint_records);
  if (command_line.exchanges())
    job.checkpoint.fingerprint["-rem"] = fmt::format(
        "{} of {} under -rem {}", command_line.replica.value().name(), command_line.replica.value().count,
        command_line.exchange == io::ExchangeKind::temperature ? 1 : 3);

  std::optional<io::Restart> found = find_checkpoint(job, communicator);
  Starts starts = read_starts(found, job, communicator);
  if (!confirm_checkpoint(found, job, communicator) && found) {
    found.reset();
    if (job.checkpoint.keeps_inputs()) starts = read_starts(found, job, communicator);  // as they are now
  }
  std::ranges::move(starts.warnings, std::back_inserter(job.warnings));
  const bool complete = found && found->checkpoint->finished;
  if (communicator.leads() && !complete) check_outputs(job, found.has_value());
  communicator.any(false);  // so that no other process builds on what the leader refuses
  if (!complete) build_system(starts.given, starts.reference, job);
  if (!complete && job.settings.forces.single_point)
    job.close_pairs =
        take_close_pairs(job.system, job.start, job.topology, files, job.settings.forces, job.warnings);
  if (found) resume_from(std::move(*found), job);
  return job;
}

}  // namespace mdgpu
