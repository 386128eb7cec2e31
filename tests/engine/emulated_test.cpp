// Binds the tests to the CUDA back end on the emulator, and adds its own: graphs, schedules, and what a step
// asks of the host.
#include "engine/run/tuning.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "tests/emulator/controls.h"
#include "tests/emulator/faults.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {

std::unique_ptr<Backend> make_test_backend(const Machine& machine) {
  return cuda::make_backend(0, machine.tuning);
}

TEST_CASE("Graphs change no bit", "[invariance]") {
  const Barostat barostat = GENERATE(Barostat::none, Barostat::monte_carlo, Barostat::berendsen);
  CAPTURE(barostat);
  Sample sample = hot_mixture(1, kSkewed, barostat);
  sample.settings.forces.skin = 0.5;
  Run recorded(sample), launched(sample, {.tuning = {.graph_steps = 0}});
  recorded->step(45);
  const int64_t graph_launches = simt::counters().graph_launches;
  launched->step(45);
  CHECK(simt::counters().graph_launches == graph_launches);
  check_same_bits(launched->state(), recorded->state());
  CHECK(launched->step_state().list.builds == recorded->step_state().list.builds);
  CHECK(launched->step_state().list.builds > 2);
}

TEST_CASE("No switch changes a bit", "[invariance]") {
  using cuda::Tuning;
  const int order = GENERATE(4, 6);
  Sample sample = hot_mixture(7, order == 4 ? kSquare : kSkewed, Barostat::monte_carlo);
  sample.settings.forces.skin = 0.5;
  sample.settings.forces.grid = {24, 30, 25};  // so that a tile takes some atoms, and wraps
  sample.settings.forces.spline_order = order;
  const auto state_with = [&](const Tuning& tuning) {
    Run run(sample, {.tuning = tuning});
    run->step(8);
    CHECK(run->step_state().list.builds > 1);
    return run->state();
  };
  const State plain = state_with({.pair_warps = 1, .search_warps = 1, .spreading = Tuning::kDirect});
  check_same_bits(state_with({.graph_steps = 2,
                              .overlap = Tuning::kOneStream,
                              .item_threads = 256,
                              .pair_warps = 3,
                              .search_warps = 8,
                              .spreading = Tuning::kTiled,
                              .rounding = Tuning::kByConversion}),
                  plain);
  check_same_bits(state_with({.spreading = Tuning::kByPlanes}), plain);
}

TEST_CASE("Spreading by planes may need several strips", "[mesh]") {
  Sample sample = hot_mixture(1, kSkewed, Barostat::none);
  sample.settings.forces.grid = {5, 100, 90};
  sample.settings.forces.spline_order = 5;
  const auto forces_by = [&](cuda::Tuning::Spreading route) {
    return Run(sample, {.tuning = {.spreading = route}})->evaluate(Detail::forces).forces;
  };
  CHECK((forces_by(cuda::Tuning::kByPlanes) == forces_by(cuda::Tuning::kDirect)));
}

TEST_CASE("On a coarse even grid in a skewed cell, a GPU has the CPU's energy and forces", "[mesh][quick]") {
  Sample sample({{19, 19, 19}, GENERATE(values({kOctahedron, kSkewed}))}, 7, 13);
  for (int ion = 0; ion < 6; ++ion) sample.add_ion(ion % 2 ? 2 : -2);
  sample.settings.forces.grid = {6, 8, 6};
  const Evaluation found = Run(sample)->evaluate(Detail::energy);
  const System system = system_of(sample);
  const auto cpu = cpu::make_backend(1);
  const Evaluation expected =
      Simulation(*cpu, system, state_of(sample, system), sample.settings).evaluate(Detail::energy);
  CHECK_NEAR(found.energies["elec"], expected.energies["elec"], 1e-3);
  for (int ion = 0; ion < 6; ++ion) CHECK(norm(found.forces[ion] - expected.forces[ion]) < 1e-3);
}

TEST_CASE("Cards without warp reductions give the same bits", "[invariance][quick]") {
  Sample sample = hot_mixture(3, kSkewed, Barostat::berendsen);
  sample.settings.forces.skin = 0.5;
  sample.settings.forces.grid = {24, 24, 24};
  const auto state_on = [&](int capability) {
    const int usual = std::exchange(simt::compute_capability(), capability);
    Run run(sample, {.tuning = {.spreading = cuda::Tuning::kTiled}});
    run->step(4, {.energies = true});
    State state = run->state();
    simt::compute_capability() = usual;
    return state;
  };
  check_same_bits(state_on(75), state_on(90));
}

TEST_CASE("A run that tunes itself keeps its bits, and takes what the clock favours", "[invariance]") {
  const Sample sample = hot_mixture(1, kSkewed, Barostat::berendsen);
  Run tuned(sample), plain(sample);
  io::CommandLine flags;
  flags.tuning = {{"search-warps", "2"}};
  Tuner tuner = make_tuner(flags, tuned.simulation, 1'000'000'000, true);
  int steps = 0;
  // One real step stands for each window. The script favours one range of the neighbour list.
  for (bool is_first = true; tuner.is_searching(); is_first = false) {
    const int64_t before = simt::counters().host_waits;
    tuner.prepare();
    if (is_first || simt::counters().host_waits > before) {
      tuned->step(1);
      ++steps;
    }
    tuner.review(tuner.stretch(),
                 static_cast<double>(tuner.stretch()) * fabs(tuned->step_state().list.range - 8.6));
  }
  plain->step(steps);
  check_same_bits(tuned->state(), plain->state());
  CHECK(steps > 40);
  CHECK(std::stod(tuner.best().at("skin")) == Approx(8.6 - sample.settings.forces.cutoff).margin(0.25));
  CHECK(!tuner.best().contains("search-warps"));
}

TEST_CASE("A run takes no step with a switch that changes the forces", "[invariance][quick]") {
  Run run(hot_mixture(1, kSquare, Barostat::none));
  io::CommandLine flags;
  flags.skin = 2;
  Tuner tuner = make_tuner(flags, run.simulation, 1'000'000'000, true);
  const auto search = [&] {
    for (; tuner.is_searching(); tuner.review(tuner.stretch(), 1)) tuner.prepare();
  };
  simt::lost_kernels() = "PmePoint const*, mdgpu::Count, int*";  // Both of the other ways to spread.
  CHECK_THROWS_WITH(search(), Catch::Matchers::Matches(".*change with --tune spreading=tiled.*"));
  simt::lost_kernels() = nullptr;
}

TEST_CASE("The longest path through a step has few kernels", "[host][quick]") {
  const auto longest_path = [](const Sample& sample) {
    Run(sample)->step(1);
    return simt::counters().longest_path;
  };
  CHECK(longest_path(hot_mixture(1, kSquare, Barostat::none)) == 4);
  CHECK(longest_path(hot_mixture(1, kSquare, Barostat::berendsen)) <= 6);
  CHECK(longest_path(solvated_chain()) == 5);
}

TEST_CASE("A plain step is eight kernels and two transforms, whether or not it builds a list",
          "[host][quick]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::none);
  sample.settings.forces.skin = 0.3;
  Run run(sample);
  run->step(0);  // which finishes the set-up
  const simt::Counters before = simt::counters();
  constexpr int kSteps = 20;
  run->step(kSteps);
  CHECK(simt::counters().kernels - before.kernels == 8 * kSteps);
  CHECK(simt::counters().transforms - before.transforms == 2 * kSteps);
  CHECK(run->step_state().list.builds > 2);
}

TEST_CASE("A stretch of steps runs from graphs, allocates nothing, and waits only at its end", "[host]") {
  const Barostat barostat = GENERATE(Barostat::none, Barostat::monte_carlo, Barostat::berendsen);
  CAPTURE(barostat);
  Sample sample = hot_mixture(1, kSquare, barostat);
  sample.settings.forces.skin = 0.5;
  Run run(sample);
  run->step(1);
  const auto cost_of = [&](int steps) {
    const simt::Counters before = simt::counters();
    run->step(steps);
    const simt::Counters& after = simt::counters();
    CHECK(after.allocations == before.allocations);
    CHECK((after.graph_launches > before.graph_launches) == (steps > 0));
    CHECK(after.graph_launches - before.graph_launches <= steps);
    return std::pair{after.host_waits - before.host_waits, after.copies_to_host - before.copies_to_host};
  };
  const int64_t builds = run->step_state().list.builds;
  const auto closing_wait = cost_of(0);
  CHECK(cost_of(45) == closing_wait);  // with a re-sort on the way
  CHECK(run->step_state().list.builds > builds);
}

TEST_CASE("An overflowing list is enlarged under recorded steps", "[host][quick]") {
  const Sample sample = charged_gas({{30, 30, 30}, kSquare}, 5, 600, 1, {0.32, 0.32, 0.32});
  Run run(sample);
  const int64_t allocations = simt::counters().allocations;
  run->step(1);
  REQUIRE(simt::counters().allocations > allocations);
  run->step(1);
  check_all_pairs(sample, run);
}

TEST_CASE("A replica that fails while it records steps leaves the card to the others", "[host][quick]") {
  const auto failing = make_test_backend({}), other = make_test_backend({});
  const Work nothing = [] {}, fail = [] { throw cuda::Failure("a launch is refused"); };
  const Work forked = [&] { failing->side_by_side(nothing, fail, nothing, {}); };
  const bool forks = GENERATE(false, true);
  CHECK_THROWS_AS(failing->repeat(0, 1, forks ? forked : fail), cuda::Failure);
  const int64_t live = simt::counters().live_allocations;
  other->release(other->allocate(1));
  CHECK(simt::counters().live_allocations == live);
}

TEST_CASE("A simulation gives back all of its device memory", "[host][quick]") {
  const int64_t live = simt::counters().live_allocations;
  Run(hot_mixture(1, kSquare, Barostat::berendsen))->step(2);
  CHECK(simt::counters().live_allocations == live);
}

}  // namespace mdgpu::test
