// The same bits, whatever the skin, the output, or the place where a run was stopped and resumed.
#include "tests/engine/checks.h"
#include "tests/io/support.h"

namespace mdgpu::test {
namespace {

// Passes two re-sorts, and half of it is a multiple of no interval.
constexpr int kSteps = 566;

// The sample that goes on from where the run is, by way of a file.
Sample resumed(Sample sample, Run& run, Wrap wrap) {
  const io::Scratch scratch;
  io::Warnings warnings;
  io::write_restart(scratch.path("restart"), to_restart(run->state(), run.system, wrap),
                    io::RestartFormat::netcdf);
  sample.start = io::read_restart(scratch.path("restart"), warnings);
  REQUIRE(warnings.empty());
  return sample;
}

void check_restart(const Sample& sample, Wrap wrap, int before, int after) {
  Run whole(sample), first(sample);
  whole->step(before + after, {.energies = true});
  first->step(before);
  Run second(resumed(sample, first, wrap));
  second->step(after, {.energies = true});
  check_same_bits(second->state(), whole->state());
  CHECK(second->energies()["etot"] == whole->energies()["etot"]);
  CHECK(second->energies()["pressure"] == whole->energies()["pressure"]);
}

}  // namespace

// Its edges grow by 0.4% a step, and pass the coarsest spacing shortly before the grid's review.
Sample swelling_mixture() {
  Sample sample({{16, 16, 16}, kSquare}, 6, 1);
  sample.add_mixture(1);
  sample.first_step = 5000 - 45;
  sample.settings.dynamics = {
      .barostat = Barostat::berendsen, .pressure = -1e9, .compressibility = 3 * 0.004 / 1e9 / 0.001};
  return sample;
}

// Langevin dynamics that goes with the Monte Carlo barostat or none, and weak coupling with the weak one.
Sample hot_mixture(int copies, const io::Vector& angles, Barostat barostat) {
  const double edge = 7 + 10.5 * cbrt(copies);
  Sample sample({{edge, edge, edge}, angles}, 5.5, copies);
  sample.add_mixture(copies);
  sample.strew(3);
  sample.heat(600);
  sample.set_grid_spacing(1.5);
  sample.first_step = 5'000'000'470;  // past 32 bits, and 30 steps before a re-sort
  const bool berendsen = barostat == Barostat::berendsen;
  sample.settings.dynamics = {.time_step = 0.002,
                              .constrain_hydrogens = true,
                              .drift_interval = berendsen ? 10 : 0,
                              .thermostat = berendsen ? Thermostat::berendsen : Thermostat::langevin,
                              .temperature = 600,
                              .thermostat_time = 0.5,
                              .collision_frequency = berendsen ? 0.0 : 2.0,
                              .barostat = barostat,
                              .pressure = 300,
                              .compressibility = 44.6e-6,
                              .volume_interval = barostat == Barostat::monte_carlo ? 7 : 0};
  return sample;
}

void check_same_bits(const State& found, const State& expected) {
  CHECK(found.step == expected.step);
  CHECK((found.positions == expected.positions));
  CHECK((found.velocities == expected.velocities));
  CHECK((found.cell.lengths == expected.cell.lengths));
  CHECK((found.grid == expected.grid));
  CHECK(found.memory.previous_kinetic == expected.memory.previous_kinetic);
  CHECK(found.memory.volume_amplitude == expected.memory.volume_amplitude);
  CHECK(found.memory.attempts == expected.memory.attempts);
  CHECK(found.memory.successes == expected.memory.successes);
}

TEST_CASE("Under the prolate split the skin changes no bit", "[invariance]") {
  Sample sample = hot_mixture(4, kSquare, Barostat::berendsen);
  sample.set_cutoff(9, 1e-5);
  sample.settings.forces.prolate_split = true;
  const auto state_with = [&](double skin) {
    sample.settings.forces.skin = skin;
    Run run(sample);
    run->step(25);
    return run->state();
  };
  check_same_bits(state_with(2), state_with(0));
}

TEST_CASE("The skin changes no bit", "[invariance]") {
  const Barostat barostat = GENERATE(Barostat::monte_carlo, Barostat::berendsen);
  Sample sample = hot_mixture(1, kSkewed, barostat);
  std::optional<State> expected;
  int64_t builds = INT64_MAX;
  for (const double skin : {0.0, 0.5, 2.0, 5.0}) {
    CAPTURE(barostat, skin);
    sample.settings.forces.skin = skin;
    Run run(sample);
    run->step(kSteps);
    if (expected) check_same_bits(run->state(), *expected);
    expected = run->state();
    CHECK(run->step_state().list.builds < std::exchange(builds, run->step_state().list.builds));
  }
}

TEST_CASE("Output changes no bit", "[invariance]") {
  const Barostat barostat = GENERATE(Barostat::none, Barostat::monte_carlo, Barostat::berendsen);
  const Sample sample = hot_mixture(1, kSquare, barostat);
  Run silent(sample);
  silent->step(kSteps);
  for (const int interval : {1, 13}) {
    CAPTURE(barostat, interval);
    Run run(sample);
    for (int step = 0; step < kSteps; step += interval) {
      run->step(std::min(interval, kSteps - step), {.energies = true, .forces = step % 3 == 0});
      if (step % 26 == 0) run->evaluate(Detail::energy);
      if (step % 39 == 0) run->state();
    }
    check_same_bits(run->state(), silent->state());
  }
}

TEST_CASE("A restart changes no bit", "[invariance]") {
  const Barostat barostat = GENERATE(Barostat::monte_carlo, Barostat::berendsen);
  const Wrap wrap = GENERATE(Wrap::none, Wrap::into_cell, Wrap::around_origin);
  CAPTURE(barostat, wrap);
  Sample sample = hot_mixture(1, wrap == Wrap::around_origin ? kOctahedron : kSquare, barostat);
  sample.settings.output.wrap = wrap != Wrap::none;
  check_restart(sample, wrap, kSteps / 2, kSteps / 2);
}

TEST_CASE("A restart shortly before a re-sort changes no bit", "[invariance][quick]") {
  Sample sample = hot_mixture(1, kOctahedron, Barostat::monte_carlo);
  sample.first_step = 495;
  sample.settings.dynamics.volume_interval = 2;
  sample.settings.forces.skin = 0.5;
  check_restart(sample, Wrap::none, 3, 8);
}

TEST_CASE("A rejected volume move leaves no trace", "[invariance][quick]") {
  Sample sample = hot_mixture(1, kSkewed, Barostat::none);
  Run unmoved(sample);
  unmoved->step(1, {.energies = true, .forces = true});
  // One of these two pressures forbids the move that this seed proposes.
  int rejections = 0;
  for (const double pressure : {1e9, -1e9}) {
    sample.settings.dynamics.barostat = Barostat::monte_carlo;
    sample.settings.dynamics.volume_interval = 1;
    sample.settings.dynamics.pressure = pressure;
    Run run(sample);
    run->step(1, {.energies = true, .forces = true});
    const bool rejected = run->step_state().trial.successes == 0;
    rejections += rejected;
    CHECK((run->state().positions == unmoved->state().positions) == rejected);
    CHECK((run->forces() == unmoved->forces()) == rejected);
    CHECK((run->energies()["etot"] == unmoved->energies()["etot"]) == rejected);
  }
  CHECK(rejections == 1);
}

TEST_CASE("A default grid is chosen anew when the cell has grown, and a given one is kept", "[invariance]") {
  Sample sample = swelling_mixture();
  sample.settings.forces.grid.y = 15;
  Run run(sample);
  run->step(44);
  CHECK((run->grid() == Vec3i{16, 15, 16}));
  run->step(4);
  CHECK((run->grid() == Vec3i{20, 15, 20}));
  CHECK((run->evaluate(Detail::forces).forces == Run(sample, run->state())->evaluate(Detail::forces).forces));
}

TEST_CASE("A restart does not move the step at which the grid changes", "[invariance]") {
  Sample sample = swelling_mixture();
  const int before = GENERATE(43, 45, 47);
  CAPTURE(before);
  check_restart(sample, Wrap::none, before, 50 - before);
}

TEST_CASE("A restart changes no bit of a cell that has swollen by a third", "[invariance]") {
  Sample sample = swelling_mixture();
  sample.first_step = 0;
  sample.settings.dynamics.compressibility *= 5;
  check_restart(sample, Wrap::none, 15, 2);
}

}  // namespace mdgpu::test
