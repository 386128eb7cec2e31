// The trial that decides between pushed messages and MPI. It takes a few of the job's own steps in both ways,
// compares the bits, and times them.
#include "engine/parallel/clock.h"
#include "mpi/launcher.h"
#include "mpi/subdomain.h"

namespace mdgpu::mpi {
namespace {

// The best of several timings counts, since the system may hold up a rank for longer than one lasts.
constexpr int kTimings = 3, kTimedSteps = 3;
// A pushed message may take this many seconds more than the whole trial by MPI took.
constexpr double kPatience = 2;

struct TrialResult {
  State state;  // complete on rank 0 only
  double energy = 0;
  double step_seconds = INFINITY;  // of the slowest rank
  std::string failure;
};

TrialResult take_trial_steps(const RankContext& context, const Decomposition& decomposition, const Job& job) {
  Simulation simulation(
      context.backend, job.system, job.start, job.settings,
      std::make_unique<Subdomain>(context, decomposition, job.system, job.start, job.settings));
  TrialResult result{};
  try {
    simulation.step(CheckStep{}, {});  // which loads the kernels and records the graph
    for (int timing = 0; timing < kTimings; ++timing) {
      const Clock::time_point began = Clock::now();
      simulation.step(CheckStep{.times = kTimedSteps}, {});
      const double slowest = std::ranges::max(context.world.all_gather(seconds_since(began)));
      result.step_seconds = fmin(result.step_seconds, slowest / kTimedSteps);
    }
    simulation.step(CheckStep{.does_all = true}, {.energies = true});
    result.state = simulation.state();
    result.energy = simulation.energies()["etot"];
  } catch (const Instability& instability) {
    result.failure = instability.what();
  } catch (const TrialFailure& failure) {
    result.failure = failure.what();
  }
  simulation.domain().finish();
  return result;
}

bool have_same_bits(const TrialResult& a, const TrialResult& b) {
  return a.state.positions == b.state.positions && a.state.velocities == b.state.velocities &&
         a.state.cell.lengths == b.state.cell.lengths && a.energy == b.energy;
}

}  // namespace

void try_pushed_messages(RankContext& context, const Decomposition& decomposition, const Job& job,
                         bool is_required, DeviceReport& report) {
  MpiCommunicator& world = context.world;
  RankContext by_mpi = context, pushing = context;
  by_mpi.stop_pushing(Link::lost_trial);
  const Clock::time_point began = Clock::now();
  const TrialResult plain = take_trial_steps(by_mpi, decomposition, job);
  if (!plain.failure.empty()) return context.stop_pushing(Link::lost_trial);  // The run will explain it.
  pushing.trial_patience = kPatience + seconds_since(began);
  TrialResult pushed = take_trial_steps(pushing, decomposition, job);
  if (pushed.failure.empty() && world.root_finds([&] { return !have_same_bits(plain, pushed); }))
    pushed.failure = "the steps differ from those by MPI";

  if (!pushed.failure.empty()) {
    if (is_required)
      throw io::Error("--halo", "messages between the GPUs failed their trial: {}; leave --halo out",
                      pushed.failure);
    report.warnings.push_back(
        fmt::format("running by MPI, which gives the right results, because messages between the GPUs failed "
                    "their trial: {}",
                    pushed.failure));
    return context.stop_pushing(Link::lost_trial);
  }
  const bool keeps = is_required || pushed.step_seconds <= plain.step_seconds;
  report.notes.push_back(
      fmt::format("In a trial with the same bits, a step took {:.3f} ms with messages pushed by the GPUs, "
                  "and {:.3f} ms by MPI; {}",
                  1e3 * pushed.step_seconds, 1e3 * plain.step_seconds,
                  is_required ? "--halo asks for the first" : "the faster way is kept"));
  if (!keeps) context.stop_pushing(Link::lost_trial);
}

}  // namespace mdgpu::mpi
