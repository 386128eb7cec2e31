// Binds the tests to the CPU back end, and adds its own: threads, instruction sets, and long runs.
#include <hwy/targets.h>

#include "kernels/core/random.h"
#include "kernels/cpu/backend.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

// Hides the instruction sets better than one target, for as long as it lives. Highway 1.0.3 forgets what
// DisableTargets asked as soon as anything calls SupportedTargets.
struct TargetLimit {
  explicit TargetLimit(int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  TargetLimit(const TargetLimit&) = delete;
  TargetLimit& operator=(const TargetLimit&) = delete;
  ~TargetLimit() { hwy::SetSupportedTargetsForTest(0); }
};

}  // namespace

std::unique_ptr<Backend> make_test_backend(const Machine& machine) {
  return cpu::make_backend(machine.threads);
}

TEST_CASE("The number of threads changes no bit", "[invariance]") {
  const Barostat barostat = GENERATE(Barostat::monte_carlo, Barostat::berendsen);
  const Sample sample = hot_mixture(40, kSkewed, barostat);  // enough groups for each thread to get some
  Run alone(sample);
  alone->step(100, {.energies = true});
  for (const int threads : {2, 3, 7}) {
    CAPTURE(barostat, threads);
    Run run(sample, {.threads = threads});
    run->step(100, {.energies = true});
    check_same_bits(run->state(), alone->state());
    CHECK(run->energies()["etot"] == alone->energies()["etot"]);
    CHECK(run->energies()["pressure"] == alone->energies()["pressure"]);
  }
}

TEST_CASE("More threads than there is work for change no bit", "[invariance]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::berendsen);
  sample.settings.forces.grid = {8, 9, 8};
  sample.settings.forces.spline_order = GENERATE(4, 5, 6);
  Run alone(sample), crowded(sample, {.threads = 23});
  alone->step(5);
  crowded->step(5);
  check_same_bits(crowded->state(), alone->state());
}

TEST_CASE("Every instruction set of this machine matches the reference", "[forces]") {
  for (int64_t targets = hwy::SupportedTargets() & HWY_TARGETS; targets != 0; targets &= targets - 1) {
    const TargetLimit limit(targets & -targets);
    CAPTURE(cpu::instruction_set());
    check_convolutions();
    check_against_reference(strained_mixture(kSkewed, 20));
    check_solvent_against_reference(8, true, 120);
    for (const double cutoff : {8.0, 34.0}) {
      const double edge = 2.5 * cutoff;
      const Sample gas = charged_gas({{edge, edge, edge}, kSkewed}, cutoff, 400, 21);
      Run run(gas);
      check_all_pairs(gas, run);
    }
  }
}

TEST_CASE("Random numbers are those of Random123's philox4x32", "[dynamics]") {
  const RandomDraw draw({0xa4093822, 0x299f31d0}, -0x7a5cf72cdbc09578, Purpose{0x13198a2e},
                        AtomId{0x03707344});
  CHECK(std::to_array(draw.bits) == std::array<uint32_t, 4>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("The thermostats reach their temperature", "[dynamics]") {
  const bool berendsen = GENERATE(false, true);
  Sample sample = hot_mixture(4, kSquare, Barostat::none);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.time_step = 0.001;
  dynamics.temperature = 300;
  dynamics.thermostat = berendsen ? Thermostat::berendsen : Thermostat::langevin;
  dynamics.thermostat_time = 0.02;
  dynamics.collision_frequency = berendsen ? 0 : 50;
  Run run(sample);
  run->step(1000);
  constexpr int kSamples = 400;
  double sum = 0;
  for (int k = 0; k < kSamples; ++k) {
    run->step(25, {.energies = true});  // over two relaxation times of the kinetic energy
    sum += run->energies()["temperature"];
  }
  const double standard_error = 300 * sqrt(2.0 / run.system.degrees_of_freedom / kSamples);
  CHECK_NEAR(sum / kSamples, 300, 4 * standard_error);
}

TEST_CASE("The Monte Carlo barostat gives an ideal gas its volume", "[dynamics]") {
  constexpr int kMolecules = 100, kSamples = 2000;
  const int frozen = GENERATE(0, 40);  // molecules besides, which exert no pressure
  constexpr double kVolume = 40 * 40 * 40;
  Sample sample({{34, 34, 34}, kSkewed}, 4, 22);
  for (int molecule = 0; molecule < kMolecules + frozen; ++molecule)
    sample.add_hydride(1);  // two atoms count as one
  std::vector<int>& moving = sample.selections.moving.emplace_back().atoms;
  for (int atom = 0; atom < 2 * kMolecules; ++atom) moving.push_back(atom);
  std::ranges::fill(sample.topology.charges, 0);
  std::ranges::fill(sample.topology.lj_types, kNoLj);
  sample.settings.forces.grid = {8, 8, 8};
  sample.settings.dynamics = {.barostat = Barostat::monte_carlo,
                              .pressure = kMolecules * kBoltzmann * 300 / kVolume * kBarPerPressureUnit,
                              .volume_interval = 1};
  Run run(sample);
  run->step(1000);  // the amplitude needs that long to grow
  double sum = 0, squares = 0;
  for (int k = 0; k < kSamples; ++k) {
    run->step(10);  // about two correlation times
    sum += run->step_state().cell.volume / kVolume;
    squares += square(run->step_state().cell.volume / kVolume);
  }
  // V = (N + 1) kT/P. Its spread is 1/√N, so the standard error is 0.22%.
  const double mean = sum / kSamples, spread = 1 / sqrt(kMolecules);
  CHECK_NEAR(mean, 1 + 1.0 / kMolecules, 4 * spread / sqrt(kSamples));
  CHECK_NEAR(sqrt(squares / kSamples - mean * mean), spread, 0.1 * spread);
}

}  // namespace mdgpu::test
