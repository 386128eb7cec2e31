// The run loop.
#include "engine/run.h"

#include <cstdio>

#include "engine/device.h"
#include "engine/diagnosis.h"
#include "engine/reporter.h"

namespace mdgpu {
namespace {

// With outputs further apart than this, the host still looks in, to keep mdinfo current and notice a fault.
constexpr double kStretchSeconds = 2;

void run_steps(const Job& job, Simulation& simulation, Reporter& reporter) {
  int64_t stretch = 16;
  for (int64_t step = 0; step < job.settings.steps;) {
    const int64_t steps = std::min(reporter.next_output(step) - step, stretch);
    const Clock::time_point began = Clock::now();
    step += steps;
    simulation.advance(steps, reporter.request(step));
    if (steps == stretch && seconds_since(began) < kStretchSeconds / 2) stretch *= 2;
    reporter.report(step, simulation);
  }
  reporter.finish(simulation);
}

}  // namespace

void run_job(const io::CommandLine& command_line) {
  const Clock::time_point launched = Clock::now();
  const Job job = load_job(command_line);
  for (const std::string& warning : job.warnings) fmt::print(stderr, "mdgpu: warning: {}\n", warning);
  const Device device = open_device(command_line);
  const auto* on_cpu = std::get_if<io::CpuInfo>(&device.info);
  if (on_cpu)
    fmt::print(stderr, "mdgpu: running on the CPU ({} threads, {}) because {}\n", on_cpu->threads,
               on_cpu->simd_target, on_cpu->reason);

  std::optional<Reporter> reporter;
  const auto fail = [&](const std::string& message) {
    if (reporter) reporter->report_failure(message);
    throw std::runtime_error(message);
  };
  try {
    Simulation simulation(*device.backend, job.system, job.start, job.settings);
    io::RunSetup setup;
    setup.device = device.info;
    if (!on_cpu) setup.notes.push_back(check_against_cpu(simulation, job));
    const bool continues = job.settings.start.continues;
    const io::EnergyRecord first =
        continues ? simulation.evaluate(Detail::energy).energies : simulation.start_leapfrog();
    reporter.emplace(job, std::move(setup), launched).report_start(first, !continues);
    run_steps(job, simulation, *reporter);
  } catch (const Breakdown& breakdown) {
    fail(explain(breakdown, job));
  } catch (const std::runtime_error& error) {
    fail(error.what());
  }
}

}  // namespace mdgpu
