// Writes mdout, mdinfo, trajectories and restarts.
#include "engine/reporter.h"

#include <algorithm>
#include <cstdio>

#include "engine/schedule.h"

namespace mdgpu {
namespace {

constexpr double kInfoSeconds = 5;  // between rewrites of mdinfo

}  // namespace

Reporter::Reporter(const Job& job, io::RunSetup setup, Clock::time_point launched)
    : job_(job), output_(job.settings.output), mdout_(job.command_line.files.mdout), grid_(job.start.grid) {
  setup.box = box_of(job.start.cell, job.start.angles);
  setup.pme_grid = {grid_.x, grid_.y, grid_.z};
  setup.ewald_coefficient = job.settings.forces.ewald_coefficient;
  setup.seed = job.settings.start.seed;
  setup.begin_time = job.start_time;
  setup.coordinates_title = job.start_title;
  setup.notes.insert(setup.notes.end(), job.system.notes.begin(), job.system.notes.end());
  for (const std::string& warning : job.warnings) setup.notes.push_back("Warning: " + warning);
  mdout_.append(io::format_preamble(job.command_line, job.mdin, job.topology, setup));

  const io::FileNames& files = job.command_line.files;
  const size_t atoms = job.system.atom_count();
  if (output_.frame_interval > 0)
    frames_.emplace(files.trajectory, io::FrameContent::coordinates, job.topology.title, atoms);
  if (output_.force_interval > 0)
    forces_.emplace(files.forces, io::FrameContent::forces, job.topology.title, atoms);
  setup_seconds_ = seconds_since(launched);
  began_ = last_info_ = Clock::now();
}

int64_t Reporter::next_output(int64_t step) const {
  return std::min(job_.settings.steps, next_due(step, {output_.energy_interval, output_.frame_interval,
                                                       output_.force_interval, output_.restart_interval}));
}

Request Reporter::request(int64_t step) const {
  return {is_due(step, output_.energy_interval) || step == job_.settings.steps,
          is_due(step, output_.force_interval)};
}

void Reporter::record(int64_t step, const io::EnergyRecord& energies) {
  latest_ = energies;
  latest_.step = step;
  latest_.time = job_.time_at(step);
}

void Reporter::report_start(const io::EnergyRecord& energies, bool print) {
  record(0, energies);
  if (print) mdout_.append(io::format_energies(latest_));
}

void Reporter::report(int64_t step, Simulation& simulation) {
  if (request(step).energies) record(step, simulation.energies());
  if (is_due(step, output_.energy_interval)) {
    statistics_.add(latest_);
    mdout_.append(io::format_energies(latest_));
  }
  if (const Vec3i grid = simulation.grid(); !(grid == std::exchange(grid_, grid)))
    note(fmt::format("The box has grown, and the PME grid is now {} x {} x {}", grid.x, grid.y, grid.z));

  if (forces_ && is_due(step, output_.force_interval)) {
    std::vector<io::Vector> values(job_.system.atom_count());
    std::ranges::transform(simulation.forces(), values.begin(), to_array);
    forces_->write_frame(job_.time_at(step), values, box_of(simulation.control().cell, job_.start.angles));
  }
  const bool frame_due = is_due(step, output_.frame_interval);
  const bool restart_due = is_due(step, output_.restart_interval) && step < job_.settings.steps;
  if (frame_due || restart_due) {
    const State state = simulation.state();
    if (frames_ && frame_due)
      frames_->write_frame(job_.time_at(step), to_restart(state, job_.system, wrap(output_.wrap)).positions,
                           box_of(state.cell, state.angles));
    if (restart_due) write_restart(step, state);
  }

  if (seconds_since(last_info_) < kInfoSeconds || step == job_.settings.steps) return;
  io::replace_file(job_.command_line.files.mdinfo, io::format_mdinfo(latest_, timings(step)), io::Sync::none);
  last_info_ = Clock::now();
  last_info_step_ = step;
}

void Reporter::close_files(int64_t step, Simulation& simulation) {
  write_restart(step, simulation.state());
  if (frames_) frames_->close();
  if (forces_) forces_->close();
  io::replace_file(job_.command_line.files.mdinfo, io::format_mdinfo(latest_, timings(step)), io::Sync::none);
}

void Reporter::stop_early(int64_t step, Simulation& simulation) {
  close_files(step, simulation);
  const std::string message = fmt::format("stopped on request after step {} of {}, which {} holds", step,
                                          job_.settings.steps, job_.command_line.files.restart);
  fmt::print(stderr, "mdgpu: {}\n", message);
  note("The run " + message);
  mdout_.close();
}

void Reporter::finish(Simulation& simulation) {
  close_files(job_.settings.steps, simulation);
  if (statistics_.count() == 0) statistics_.add(latest_);
  mdout_.append(io::format_averages(statistics_));
  const Control& control = simulation.control();
  if (job_.settings.dynamics.barostat == Barostat::monte_carlo)
    mdout_.append(io::format_barostat_counts(control.trial.attempts, control.trial.successes));
  note(fmt::format("Pair list builds: {}, with a skin of {:.2f} A", control.list.builds,
                   control.list.range - control.list.cutoff));
  mdout_.append(io::format_timings(timings(job_.settings.steps)));
  mdout_.close();
}

void Reporter::report_failure(const std::string& message) noexcept {
  try {
    note("ERROR: " + message);
  } catch (const std::exception&) {
    // A full disk is one of the failures; the message still reaches stderr.
  }
}

void Reporter::write_restart(int64_t step, const State& state) {
  const auto stamped = [&](bool wrapped) {
    io::Restart restart = to_restart(state, job_.system, wrap(wrapped));
    restart.title = job_.topology.title;
    restart.time = job_.time_at(step);
    return restart;
  };
  io::Restart restart = stamped(output_.wrap);
  const std::string& path = job_.command_line.files.restart;
  if (output_.restart_format == io::RestartFormat::ascii && !io::fits_ascii(restart)) {
    restart = stamped(true);
    if (!std::exchange(warned_of_wrapping_, true)) {
      const std::string warning =
          path + ": molecules have drifted past the columns of an ASCII restart, so it is wrapped";
      fmt::print(stderr, "mdgpu: warning: {}\n", warning);
      note("Warning: " + warning);
    }
  }
  io::write_restart(path, restart, output_.restart_format);
}

// Amber wraps a truncated octahedron into its familiar shape.
Wrap Reporter::wrap(bool wanted) const {
  return !wanted ? Wrap::none : job_.topology.ifbox == 2 ? Wrap::around_origin : Wrap::into_cell;
}

io::Timings Reporter::timings(int64_t step) const {
  return {.recent = {last_info_step_ > 0 ? step - last_info_step_ : 0, seconds_since(last_info_)},
          .all = {step, seconds_since(began_)},
          .total_steps = job_.settings.steps,
          .dt = job_.settings.dynamics.time_step,
          .setup_seconds = setup_seconds_};
}

}  // namespace mdgpu
