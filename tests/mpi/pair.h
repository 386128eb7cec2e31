// A job on all ranks, beside the same job in one process.
#pragma once

#include "engine/job/job.h"
#include "mpi/launcher.h"
#include "tests/engine/checks.h"
#include "tests/mpi/world.h"

namespace mdgpu::test {

// The same job alone and shared out. Rank 0 compares them.
struct Pair {
  explicit Pair(const Sample& sample, const io::CommandLine& flags = {}) : job{} {
    ranks.configure(flags);
    ranks.communicator().timeout = 100;
    device = ranks.open_device(device_report);
    job.settings = sample.settings;
    job.system = system_of(sample);
    job.start = state_of(sample, job.system);
    shared.emplace(*device.backend, job.system, job.start, job.settings,
                   ranks.make_domain(*device.backend, job, device_report));
    if (world().is_root()) alone.emplace(sample);
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() { finish(); }

  RankTimings finish() { return timings ? *timings : timings.emplace(shared->domain().finish()); }

  void check_forces(ForceGroups groups = kAllForces) {
    const Evaluation found = shared->evaluate(Detail::energy, groups);
    if (!alone) return;
    const Evaluation expected = (*alone)->evaluate(Detail::energy, groups);
    CHECK((found.forces == expected.forces));
    CHECK(found.energies["eptot"] == expected.energies["eptot"]);
    CHECK(found.energies["virial"] == expected.energies["virial"]);
  }

  void check_steps(int steps) {
    shared->step(steps, {.energies = true});
    const State state = shared->state();
    if (!alone) return;
    (*alone)->step(steps, {.energies = true});
    check_same_bits(state, (*alone)->state());
    CHECK(shared->energies()["etot"] == (*alone)->energies()["etot"]);
    CHECK(shared->energies()["pressure"] == (*alone)->energies()["pressure"]);
  }

  mpi::MpiLauncher ranks{copy_of_world()};
  DeviceReport device_report;
  Job job;
  Device device;
  std::optional<Simulation> shared;
  std::optional<Run> alone;
  std::optional<RankTimings> timings;
};

// Makes each molecule fly straight, by `stride` Å in a step.
inline void set_flying(Sample& sample, double stride) {
  sample.settings.dynamics.time_step = 0.1;
  std::ranges::fill(sample.topology.lj_types, kNoLj);  // so that atoms may pass through each other
  for (const io::Residue& molecule : sample.topology.residues)
    std::fill(sample.start.velocities.begin() + molecule.first_atom, sample.start.velocities.end(),
              to_array(sample.direction() * (stride / sample.settings.dynamics.step())));
}

// Each way to arrange the ranks, in turn.
inline io::CommandLine arrangement(unsigned turn) {
  std::vector<std::array<int, 3>> shapes;
  for (int x = 1, ranks = world().size(); x <= ranks; ++x)
    for (int y = 1; x * y <= ranks; ++y)
      if (ranks % (x * y) == 0) shapes.push_back({x, y, ranks / (x * y)});
  io::CommandLine flags;
  flags.domains = shapes[turn % shapes.size()];
  flags.threads = 1;
  return flags;
}

}  // namespace mdgpu::test
