// Describes a job in plain words, for --check.
#include "engine/run/command.h"

#include "engine/job/diagnosis.h"
#include "io/common/text.h"
#include "io/coordinates/trajectory.h"
#include "kernels/cpu/backend.h"

namespace mdgpu {
namespace {

using Lines = std::vector<std::string>;

std::string duration(double ps) {
  return ps < 1000 ? fmt::format("{:g} ps", ps) : fmt::format("{:g} ns", ps / 1000);
}

std::string size(double bytes) {
  return bytes < 1e6   ? fmt::format("{:.0f} kB", ceil(bytes / 1e3))
         : bytes < 1e9 ? fmt::format("{:.1f} MB", bytes / 1e6)
                       : fmt::format("{:.1f} GB", bytes / 1e9);
}

void describe_dynamics(const Settings& settings, Lines& lines) {
  const DynamicsSettings& d = settings.dynamics;
  const bool warm = d.thermostat != Thermostat::none, pressed = d.barostat != Barostat::none;
  const std::string_view ensemble = pressed ? (warm ? "NPT" : "NPH") : warm ? "NVT" : "NVE";
  lines.push_back(fmt::format("It would run {} dynamics for {}: {} of {:g} fs.", ensemble,
                              duration(static_cast<double>(settings.steps) * d.time_step),
                              io::counted(settings.steps, "step"), 1000 * d.time_step));
  const StartSettings& start = settings.start;
  lines.push_back(start.continues ? "It continues from the velocities and time of its start."
                  : start.reads_velocities
                      ? "It takes the velocities of its start."
                      : fmt::format("It draws velocities for {:g} K.", start.temperature));
  constexpr std::array kThermostats{
      "", "Berendsen", "Langevin", "Andersen", "Bussi", "middle-scheme Langevin", "middle-scheme Andersen"};
  if (warm)
    lines.push_back(fmt::format("The {} thermostat holds {:g} K.",
                                kThermostats[static_cast<int>(d.thermostat)], d.temperature));
  for (const Ramp& ramp : d.temperature_ramps)
    lines.push_back(
        ramp.period.last == 0
            ? fmt::format("From step {} on, its target is {:g} K instead.", ramp.period.first, ramp.from)
            : fmt::format("From step {} to {}, its target goes from {:g} to {:g} K instead.",
                          ramp.period.first, ramp.period.last, ramp.from, ramp.to));
  constexpr std::array kFreedoms{"isotropically", "semi-isotropically", "along each axis"};
  if (pressed)
    lines.push_back(fmt::format(
        "The {} barostat holds {:g} bar {}{}.",
        d.barostat == Barostat::berendsen ? "Berendsen" : "Monte Carlo", d.pressure,
        kFreedoms[d.freedom.kind],
        d.freedom.tension == 0
            ? ""
            : fmt::format(", with a surface tension of {:g} dyn/cm", d.freedom.tension / d.interfaces)));
}

void describe_settings(const Job& job, Lines& lines) {
  const Settings& settings = job.settings;
  if (job.mdin.is_single_point())
    lines.emplace_back("It would compute the energy of its start, and move no atom.");
  else if (settings.scores_frames)
    lines.push_back(fmt::format("It would score each frame of {}, after up to {} of minimisation.",
                                job.options.files.frames, io::counted(settings.frame_cycles, "cycle")));
  else if (settings.minimises())
    lines.push_back(
        fmt::format("It would minimise for up to {} cycles, or until the RMS force is {:g} kcal/mol/Å.",
                    settings.steps, settings.final_force.value()));
  else
    describe_dynamics(settings, lines);
  const ForceSettings& forces = settings.forces;
  lines.push_back(fmt::format(
      "Forces: {}, with a cutoff of {:g} Å; bonds to hydrogen are {}.",
      !forces.solvent              ? "a periodic box and PME"
      : forces.solvent->model == 0 ? "vacuum"
                                   : fmt::format("generalised Born solvent (igb={})", forces.solvent->model),
      forces.cutoff, settings.dynamics.constrain_hydrogens ? "constrained" : "flexible"));
  lines.insert(lines.end(), job.summary.begin(), job.summary.end());
}

void describe_system(const Job& job, Lines& lines) {
  const int atoms = job.system.atom_count();
  lines.push_back(fmt::format("The system has {}.", io::counted(atoms, "atom")));
  for (const std::string& note : job.system.notes) lines.push_back(note + ".");
  // The sizes of a block of energies in mdout, and of a vector in an ASCII restart.
  constexpr double kBlockBytes = 600, kAsciiBytes = 36.5;
  const int64_t steps = job.settings.steps;
  for (const io::Output& file : job.files.outputs) {
    const int64_t records = file.interval > 0 ? std::max<int64_t>(steps, 1) / file.interval : 0;
    const auto times = static_cast<double>(records);
    if (file.frames)
      lines.push_back(fmt::format("{} would get {}, or {}.", file.path, io::counted(records, "frame"),
                                  size(times * static_cast<double>(io::frame_size(*file.frames)))));
    else if (file.flag == "-o")
      lines.push_back(fmt::format("{} would get {} of energies, or about {}.", file.path,
                                  io::counted(records, "block"), size(kBlockBytes * (times + 10))));
    else if (records > 0)
      lines.push_back(fmt::format("{} would get {}, or about {}.", file.path, io::counted(records, "record"),
                                  size(file.record_bytes * times)));
  }
  const OutputSettings& output = job.settings.output;
  const int64_t copies =
      output.keeps_restarts ? (steps + output.restart_interval - 1) / output.restart_interval : 0;
  const double vector_bytes = output.has_ascii_restart() ? kAsciiBytes : sizeof(Vec3d);
  lines.push_back(fmt::format("{} would take about {}{}.", job.options.files.restart,
                              size(vector_bytes * atoms * (job.settings.minimises() ? 1 : 2)),
                              copies > 1    ? fmt::format(", as would each of its {} copies", copies)
                              : copies == 1 ? ", as would its copy"
                                            : ""));
}

}  // namespace

std::string check_job(const io::CommandLine& command_line, Communicator& communicator) {
  const Job job = command_line.check_mdin_only ? load_mdin(command_line, communicator)
                                               : load_job(command_line, communicator);
  if (!communicator.is_root()) return {};
  if (job.checkpoint.finished) return "The run is complete, so --resume would do nothing.\n";
  Lines lines;
  for (const std::string& warning : job.warnings) lines.push_back("Warning: " + warning);
  describe_settings(job, lines);
  if (command_line.check_mdin_only) {
    lines.push_back(job.mdin.path +
                    " is sound. Give -p and -c to check its masks, files and first forces too.");
  } else {
    const auto backend = cpu::make_backend(cpu_threads(command_line));
    try {
      Simulation(*backend, job.system, job.start, job.settings).probe(Detail::energy);
    } catch (const Instability& instability) {
      throw std::runtime_error(explain(instability, job));
    }
    describe_system(job, lines);
    lines.push_back(job.resumes ? fmt::format("The job would resume after step {}.", job.checkpoint.step)
                                : "The job would run.");
  }
  std::string text;
  for (const std::string& line : lines) text += io::printable(line, line.size()) + '\n';
  return text;
}

}  // namespace mdgpu
