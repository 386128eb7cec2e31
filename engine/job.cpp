// Reads a job's files, cheapest checks first.
#include "engine/job.h"

#include "engine/restraints.h"
#include "engine/resume.h"
#include "engine/settings_checks.h"
#include "engine/tethers.h"
#include "engine/tuning.h"
#include "io/fingerprint.h"
#include "io/input_files.h"
#include "io/restart_formats.h"
#include "io/trajectory.h"

namespace mdgpu {
namespace {

std::string read(const std::string& path, const io::SizeLimit& limit, Team& team) {
  return team.from_leader([&] { return io::read_input(path, limit); });
}

// Reads -c or -ref. If the run writes over the file, its checkpoints keep a copy, which is `kept` here. A
// finished run has none, so nothing is known of that file.
io::Restart read_coordinates(const std::string& flag, const std::string& path,
                             std::string io::Checkpoint::*kept, const std::optional<io::Restart>& found,
                             Job& job, Team& team) {
  const bool replaced = is_replaced(path, job, team);
  const io::Checkpoint* earlier = found && replaced ? &found->checkpoint.value() : nullptr;
  io::Restart restart = io::parse_restart(
      earlier && !(earlier->*kept).empty() ? earlier->*kept
                                           : read(path, io::largest_restart(job.topology.atom_count()), team),
      path, job.warnings, job.topology.ifbox == 2 ? io::octahedron_angles : io::right_angles);
  restart.checkpoint.reset();
  if (!(earlier && earlier->finished)) job.checkpoint.fingerprint[flag] = io::fingerprint_of(restart);
  if (replaced) job.checkpoint.*kept = io::format_netcdf_restart(restart, path);
  return restart;
}

void check_outputs(const Job& job, bool resumes) {
  const io::CommandLine& command_line = job.command_line;
  io::OutputPlan plan = io::plan_outputs(command_line, job.mdin);
  plan.overwrite |= resumes || (command_line.resume && is_abandoned(job));
  plan.append &= !resumes;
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
    system.tethers = make_tethers(selections.restrained, reference, files.reference, given, job.start,
                                  job.topology, system, job.warnings);
  system.restraints = make_restraints(job.restraint_records, system);
  wrap_together(ties_of(job.restraint_records), system.connectivity);
  for (const auto* groups : {&selections.restrained, &selections.moving, &selections.unconstrained})
    for (const io::AtomGroup& group : *groups) system.notes.push_back(group.summary);
  if (!job.mdin.disang.empty())
    system.notes.push_back(
        fmt::format("Restraints read from {}: {}", job.mdin.disang, job.restraint_records.size()));
  // The rule of exchange takes the copies' noise to be independent, even where their seeds and starts agree.
  if (job.command_line.exchanges()) job.start.key.start_hash += job.command_line.copy.value().index;
  job.start_temperature = given.temperature;
  job.start_title = given.title;
  job.start_time = job.settings.start.continues ? given.time : job.settings.start.time;
}

}  // namespace

Job load_mdin(const io::CommandLine& command_line, Team& team) {
  Job job{};
  job.command_line = command_line;
  tuning_of(command_line);  // so that a mistake shows without a GPU too
  const std::string& path = command_line.files.mdin;
  job.mdin = io::parse_mdin(read(path, io::largest_mdin, team), path, job.warnings);
  io::adapt_to_copy(job.mdin, command_line);
  job.settings = make_settings(job.mdin, command_line, job.warnings);
  int& seed = job.settings.start.seed;
  seed = std::stoi(team.from_leader([&] { return std::to_string(seed); }));
  return job;
}

Job load_job(const io::CommandLine& command_line, Team& team) {
  const io::FileNames& files = command_line.files;
  Job job = load_mdin(command_line, team);
  const io::Mdin& mdin = job.mdin;
  job.checkpoint_path = team.from_leader(
      [&] { return io::checkpoint_of(files.restart, job.settings.output.has_ascii_restart()); });
  job.topology =
      io::parse_parm7(read(files.topology, io::largest_topology, team), files.topology, job.warnings);
  std::optional<io::Restart> found = command_line.resume ? find_checkpoint(job, team) : std::nullopt;
  if (command_line.resume && command_line.exchanges()) agree_on_checkpoint(found, job, team);
  const bool complete = found && found->checkpoint->finished;
  if (team.leads() && !complete) check_outputs(job, found.has_value());

  if (!mdin.disang.empty())
    job.restraint_records =
        io::parse_disang(mdin.disang == mdin.path ? mdin.text : read(mdin.disang, io::largest_disang, team),
                         mdin.disang, mdin, job.topology, job.warnings);
  job.checkpoint.fingerprint = io::fingerprint_of(mdin, job.topology, job.restraint_records);
  if (command_line.exchanges())
    job.checkpoint.fingerprint["-rem"] = fmt::format(
        "{} of {} under -rem {}", command_line.copy.value().name(), command_line.copy.value().count,
        command_line.exchange == io::ExchangeKind::temperature ? 1 : 3);
  const io::Restart given =
      read_coordinates("-c", files.coordinates, &io::Checkpoint::start, found, job, team);
  const io::Restart reference =
      job.settings.start.reads_reference
          ? read_coordinates("-ref", files.reference, &io::Checkpoint::reference, found, job, team)
          : io::Restart{};
  if (found && team.leads()) check_same_job(*found, job);
  team.any(false);  // so that no other process builds on what the leader refuses
  if (!complete) build_system(given, reference, job);
  if (found) resume_from(std::move(*found), job);
  return job;
}

}  // namespace mdgpu
