// Checks a GPU against the CPU, and its CUDA graphs against plain kernel launches.
#include "engine/run/cross_check.h"

#include <algorithm>

#include "engine/parallel/clock.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"

namespace mdgpu {
namespace {

// About ten times the differences that the two back ends' square roots and FFTs can cause.
constexpr double kForceTolerance = 0.02, kEnergyTolerance = 0.05;  // kcal/mol/Å, kcal/mol
constexpr double kRelativeTolerance = 1e-5;

// The result of one step on the GPU.
struct StepResult {
  State state;
  io::EnergyTable energies;  // complete only after a step with CheckStep::does_all
  double volume_margin;

  bool operator==(const StepResult& other) const {
    return state.positions == other.state.positions && state.velocities == other.state.velocities &&
           state.cell.lengths == other.state.cell.lengths && state.step == other.state.step &&
           energies["etot"] == other.energies["etot"] && volume_margin == other.volume_margin;
  }
};

struct FirstForces {
  Evaluation evaluation;
  bool repeat;  // whether a new neighbour list and the force-only kernels give the same forces
  bool has_clashes;
};

// If the dynamics became unstable, the results stop at that point.
struct Results {
  std::optional<FirstForces> first;
  std::vector<StepResult> steps;
};

// The second step replays the graph of the first. One volume move is forced to be accepted, and another to be
// rejected.
std::vector<CheckStep> steps_for(const Settings& settings) {
  if (settings.minimises() || settings.steps == 0) return {};
  std::vector<CheckStep> steps{{}, {.rebuilds = true}, {.does_all = true, .volume_bias = HUGE_VAL}};
  if (settings.dynamics.barostat == Barostat::monte_carlo)
    steps.push_back({.does_all = true, .volume_bias = -HUGE_VAL});
  return steps;
}

// Strengthens the thermostat and barostat. At their usual strength, their effect in one step is below the
// tolerances, so an error in them would go unseen.
Settings with_strong_coupling(Settings settings) {
  DynamicsSettings& dynamics = settings.dynamics;
  dynamics.thermostat_time = dynamics.barostat_time = 20 * dynamics.time_step;
  dynamics.temperature += 100;
  return settings;
}

// The largest errors that are taken for rounding, given the CPU's forces and energies.
struct Tolerances {
  explicit Tolerances(const Evaluation& expected)
      // In a clash, large forces may nearly cancel on one atom.
      : force(kForceTolerance + kRelativeTolerance * longest(expected.forces)),
        energy(kEnergyTolerance +
               kRelativeTolerance * (fabs(expected.energies["elec"]) + fabs(expected.energies["vdw"]) +
                                     fabs(expected.energies["egb"]))) {}

  static double longest(const std::vector<Vec3d>& all) {
    return norm(std::ranges::max(all, {}, [](const Vec3d& v) { return norm2(v); }));
  }

  double force, energy;
};

class GpuCheck {
 public:
  GpuCheck(Backend& gpu, const Job& job, Launcher& launcher) : gpu_(gpu), job_(job), launcher_(launcher) {}

  void run(DeviceReport& device_report) {
    const Clock::time_point began = Clock::now();
    const bool has_graphs = gpu_.uses_graphs();
    gpu_.allow_graphs(false);
    const Results plain = run_on_gpu(true);
    gpu_.allow_graphs(has_graphs);  // An earlier check of this card may have turned them off.
    if (!launcher_.communicator().is_root()) return;
    compare_with_cpu(plain);
    // On several ranks, the trial of the transports has checked the graphs.
    if (has_graphs && launcher_.communicator().size() == 1 && !plain.steps.empty())
      check_graphs(plain, device_report.warnings);
    std::ranges::move(notes_, std::back_inserter(device_report.notes));
    device_report.notes.push_back(fmt::format("The GPU's check took {:.2f} s", seconds_since(began)));
  }

 private:
  Results run_on_gpu(bool with_first_forces) {
    DeviceReport unused;
    Simulation copy(gpu_, job_.system, job_.start, settings_, launcher_.make_domain(gpu_, job_, unused));
    Results results;
    try {
      if (with_first_forces) {
        Evaluation first = copy.evaluate(Detail::energy);
        const bool has_clashes = copy.step_state().totals.pairs.clashes > 0;
        copy.domain().discard_lists();
        const bool repeat = copy.evaluate(Detail::forces).forces == first.forces;
        results.first = {std::move(first), repeat, has_clashes};
      }
      for (const CheckStep& step : steps_) {
        copy.step(step, {.energies = step.does_all});
        results.steps.push_back({copy.state(), copy.energies(), copy.step_state().trial.margin});
      }
    } catch (const Instability&) {  // The CPU will show whether the job or the GPU is at fault.
    }
    copy.domain().finish();
    return results;
  }

  // Each of the CPU's steps starts where the GPU's did, with a new neighbour list, so differences cannot
  // grow.
  void compare_with_cpu(const Results& found) {
    const auto backend = cpu::make_backend(cpu_threads(launcher_.command_line()), cpu::Rounding::as_gpu);
    Simulation cpu(*backend, job_.system, job_.start, settings_);
    stage_ = "first forces are wrong";
    Evaluation expected;
    if (!both_go_on(found.first.has_value(), [&] { expected = cpu.evaluate(Detail::energy); })) return;
    compare_forces(found.first.value(), expected);
    double worst = 0;
    for (size_t k = 0; k < steps_.size(); ++k) {
      stage_ = fmt::format("trial step {} ({}) is wrong", k + 1, describe(steps_[k]));
      if (k > 0) cpu.set_state(found.steps[k - 1].state);
      const auto take_step = [&] { cpu.step(steps_[k], {.energies = true, .forces = true}); };
      if (!both_go_on(k < found.steps.size(), take_step)) break;
      worst = std::max(worst, compare_step(steps_[k], found.steps[k], cpu));
    }
    if (!found.steps.empty())
      notes_.push_back(
          fmt::format("{} trial steps agree with the CPU's within {:.1e} A", found.steps.size(), worst));
  }

  // Does the work on the CPU, and returns whether both devices stayed stable. Throws if only one did. If
  // neither did, the job is at fault, and the run itself will report how.
  bool both_go_on(bool gpu_went_on, const Work& work_on_cpu) const {
    try {
      work_on_cpu();
    } catch (const Instability&) {
      if (gpu_went_on) distrust("it overlooks an instability that the CPU finds");
      return false;
    }
    if (!gpu_went_on) distrust("the dynamics breaks down, but not on the CPU");
    return true;
  }

  void compare_forces(const FirstForces& found, const Evaluation& expected) {
    const Tolerances tolerances(expected);
    const double worst =
        compare("the force on", "kcal/mol/Å", found.evaluation.forces, expected.forces, tolerances.force);
    if (!found.repeat) distrust("they change when the lists are built again");
    std::string& note =
        notes_.emplace_back(fmt::format("First forces agree with the CPU's within {:.1e} kcal/mol/A", worst));
    // The capped energy of atoms that coincide means nothing, and differs between the back ends.
    if (found.has_clashes) return;
    const double error = found.evaluation.energies["eptot"] - expected.energies["eptot"];
    require_small("the energy", "kcal/mol", error, tolerances.energy);
    if (expected.energies.shows("dvdl"))
      require_small("DV/DL", "kcal/mol", found.evaluation.energies["dvdl"] - expected.energies["dvdl"],
                    tolerances.energy + 100 * kRelativeTolerance * fabs(expected.energies["dvdl"]));
    note += fmt::format(", the energy within {:.1e} kcal/mol", fabs(error));
  }

  // The tolerances here are the effects, over one step, of the errors allowed in forces and energies. Returns
  // the largest error of a position, in Å.
  double compare_step(const CheckStep& step, const StepResult& found, Simulation& cpu) const {
    const DynamicsSettings& dynamics = settings_.dynamics;
    const Evaluation evaluation{cpu.energies(), cpu.forces()};
    const Tolerances tolerances(evaluation);
    const State expected = cpu.state();
    const Cell &cell = expected.cell, &found_cell = found.state.cell;
    if (found.state.step != expected.step) distrust("it was not counted");
    if (step.does_all) {
      const io::EnergyTable& energies = evaluation.energies;
      const double margin = cpu.step_state().trial.margin;
      require_small("the potential energy", "kcal/mol", found.energies["eptot"] - energies["eptot"],
                    tolerances.energy);
      require_small("the kinetic energy", "kcal/mol", found.energies["ektot"] - energies["ektot"],
                    tolerances.energy + 10 * kRelativeTolerance * energies["ektot"]);
      require_small("the work of the volume move", "kcal/mol", found.volume_margin - margin,
                    2 * tolerances.energy + 10 * kRelativeTolerance * fabs(margin));
    }

    constexpr double kVirialArm = 10;  // Å
    const double pressure =
        2 * kBarPerPressureUnit * kVirialArm * (tolerances.energy + tolerances.force) / cell.volume;
    const double strain =
        dynamics.compressibility * dynamics.time_step / dynamics.barostat_time * pressure / 3;
    const double cell_error = norm(found_cell.lengths - cell.lengths);
    require_small("the cell", "Å", cell_error, norm(cell.lengths) * strain + kLatticeStep);

    // Constraints spread an error over their atoms, and the two devices may differ by one SHAKE iteration.
    const double h = dynamics.step();
    const double speed = 2 * tolerances.force * h / lightest_mass() +
                         (dynamics.constrain_hydrogens ? 2 * dynamics.shake_tolerance / h : 0);
    compare("the velocity of", "Å per 1/20.455 ps", found.state.velocities, expected.velocities,
            speed * std::max(1.0, cpu.step_state().scaling.velocity) +
                10 * kRelativeTolerance * Tolerances::longest(expected.velocities));
    // Positions are mapped into the CPU's cell, since a molecule many cells away would multiply the cell's
    // error.
    std::vector<Vec3d> positions = found.state.positions;
    for (Vec3d& x : positions) x = cell.cartesian(found_cell.fractional(x));
    return compare("the position of", "Å", positions, expected.positions,
                   speed * h + cell_error + 4 * kLatticeStep);
  }

  void check_graphs(const Results& plain, io::Warnings& warnings) {
    std::string trouble = "steps replayed from CUDA graphs differ from those launched one by one";
    try {
      if (run_on_gpu(false).steps == plain.steps) {
        notes_.emplace_back("Replayed from graphs, the trial steps give the same bits");
        return;
      }
    } catch (const cuda::Failure& failure) {
      trouble = failure.what();
    }
    gpu_.allow_graphs(false);
    stage_ = "trial steps are wrong";
    if (run_on_gpu(false).steps != plain.steps) distrust("they change from one try to the next");
    warnings.push_back("running without CUDA graphs, which is slower but gives the right results, because " +
                       trouble);
  }

  static std::string_view describe(const CheckStep& step) {
    return step.rebuilds   ? "with new neighbour lists"
           : step.does_all ? "with energies and the occasional couplings"
                           : "a plain one";
  }

  double lightest_mass() const {
    return std::ranges::min(job_.system.masses, {}, [](double mass) { return mass > 0 ? mass : HUGE_VAL; });
  }

  // Returns the largest error.
  double compare(std::string_view quantity, std::string_view unit, const std::vector<Vec3d>& found,
                 const std::vector<Vec3d>& expected, double tolerance) const {
    double worst = 0;
    for (int atom = 0; atom < job_.system.atom_count(); ++atom) {
      const double error = norm(found[atom] - expected[atom]);
      if (!(error <= tolerance))
        require_small(fmt::format("{} {}", quantity, describe_atom(job_.topology, atom)), unit, error,
                      tolerance);
      worst = std::max(worst, error);
    }
    return worst;
  }

  void require_small(std::string_view quantity, std::string_view unit, double error, double tolerance) const {
    if (!(fabs(error) <= tolerance))
      distrust(fmt::format("{} is {:.3g} {} from the CPU's, where {:.2g} is allowed", quantity, fabs(error),
                           unit, tolerance));
  }

  [[noreturn]] void distrust(std::string_view evidence) const {
    throw std::runtime_error(fmt::format(
        "the GPU's {}: {}; the card may be failing, so try another one or --device cpu", stage_, evidence));
  }

  Backend& gpu_;
  const Job& job_;
  Launcher& launcher_;
  Settings settings_ = with_strong_coupling(job_.settings);
  std::vector<CheckStep> steps_ = steps_for(job_.settings);
  std::string stage_;  // for messages
  std::vector<std::string> notes_;
};

}  // namespace

void check_gpu(Backend& gpu, const Job& job, Launcher& launcher, DeviceReport& device_report) {
  GpuCheck(gpu, job, launcher).run(device_report);
}

}  // namespace mdgpu
