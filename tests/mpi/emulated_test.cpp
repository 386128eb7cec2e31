// What only the emulator can show of several GPUs: the cost of a step to the host, and any order of the work.
#include <random>

#include "kernels/cuda/backend.h"
#include "mpi/scaling_model.h"
#include "mpi/subdomain.h"
#include "tests/emulator/controls.h"
#include "tests/mpi/pair.h"

namespace mdgpu::test {
namespace {

using mpi::Launches;

int64_t migrations_of(Pair& pair) { return static_cast<mpi::Subdomain&>(pair.shared->domain()).migrations(); }

// What the emulator has counted during the work.
simt::Counters cost_of(Pair& pair, const Work& work) {
  if (pair.alone) pair.alone->simulation.domain().backend().wait();  // or its set-up might run meanwhile
  pair.device.backend->wait();
  simt::counters() = {};
  work();
  pair.device.backend->wait();
  return simt::counters();
}

io::CommandLine flags_for(Way way) {
  io::CommandLine flags;
  flags.halo = way == Way::peer ? io::Halo::peer : way == Way::mpi ? io::Halo::mpi : io::Halo::host;
  return flags;
}

// The atoms are as slow, step for step, as those of water at 4 fs: a halo lasts for 20 steps or more.
Sample slow_mixture(Barostat barostat) {
  Sample sample = hot_mixture(3, kSquare, barostat);
  sample.settings.forces.gpu_slab_points = 200;
  sample.settings.forces.skin = 0.5;
  sample.settings.dynamics.time_step = 0.001;
  sample.settings.dynamics.drift_interval = 0;
  if (barostat == Barostat::monte_carlo) sample.settings.dynamics.volume_interval = 100;
  return sample;
}

}  // namespace

TEST_CASE("Each transport gives the bits of one process under any schedule", "[transports]") {
  const io::Halo halo = GENERATE(io::Halo::automatic, io::Halo::host, io::Halo::mpi);
  const unsigned seed = GENERATE(0, 1, 2) + 3 * static_cast<unsigned>(halo);
  CAPTURE(halo, seed);
  simt::set_seed(seed == 0 ? 0 : 100 * seed + world().rank());
  simt::link_faults().delay_us =
      seed % 3 == 1 && world().rank() == static_cast<int>(seed) % world().size() ? 300 : 0;
  Sample sample = hot_mixture(1, kSkewed, seed % 2 == 0 ? Barostat::berendsen : Barostat::monte_carlo);
  sample.settings.forces.gpu_slab_points = 200;
  sample.settings.forces.halo_margin = seed % 3 == 2 ? 0.3 : 4.5;
  io::CommandLine flags = arrangement(seed);
  flags.halo = halo;
  Pair(sample, flags).check_steps(10);
  simt::link_faults().delay_us = 0;
}

TEST_CASE("A trial ends on all ranks if an all-reduce loses the halt of one", "[host]") {
  Sample sample = charged_gas({{200, 30, 30}, kSquare}, 5, 0, 1);
  sample.settings.dynamics.time_step = 0.1;
  sample.add_lone_atom({0.01, 1, 1}, 1e7, 0, kNoLj);  // which outruns the halo in one step
  sample.add_lone_atom({100, 1, 1}, 1e7, 0, kNoLj);
  sample.start.velocities = {{-3 / sample.settings.dynamics.step(), 0, 0}, {}};
  const Pair pair(sample, flags_for(Way::mpi));
  const int ranks = world().size();
  mpi::RankContext context{world(), *pair.device.backend, std::vector(ranks * ranks, mpi::Link::peer)};
  DeviceReport report;
  const int64_t usual = std::exchange(simt::link_faults().stores_that_arrive, 0);
  mpi::try_pushed_messages(context, {{ranks, 1, 1}, 1, 0}, pair.job, false, report);
  simt::link_faults().stores_that_arrive = usual;
  CHECK(!context.pushes());
  CHECK(report.warnings.at(0).ends_with("the ranks disagree on the result of an all-reduce"));
}

TEST_CASE("The host waits at most 6 times in 20 steps", "[host]") {
  const auto [barostat, halo] = GENERATE(table<Barostat, io::Halo>({{Barostat::none, io::Halo::peer},
                                                                    {Barostat::monte_carlo, io::Halo::peer},
                                                                    {Barostat::berendsen, io::Halo::peer},
                                                                    {Barostat::berendsen, io::Halo::host}}));
  CAPTURE(barostat, halo);
  io::CommandLine flags = arrangement(0);
  flags.halo = halo;
  Pair pair(slow_mixture(barostat), flags);
  pair.shared->step(44);       // in which the halo's lifetime grows
  constexpr int kSteps = 160;  // several lifetimes, since the buffers may still grow in one migration
  const int64_t before = migrations_of(pair);
  const simt::Counters cost = cost_of(pair, [&] { pair.shared->step(kSteps); });
  CAPTURE(migrations_of(pair) - before, cost.allocations, cost.graphs_made);
  CHECK(migrations_of(pair) > before);
  CHECK(20 * cost.host_waits <= 6 * kSteps);
  CHECK(cost.graph_launches < kSteps / 2);
}

TEST_CASE("Steps allocate and record nothing, and graphs outlast a migration", "[host]") {
  Pair pair(slow_mixture(Barostat::berendsen), arrangement(0));
  pair.shared->domain().discard_lists();
  pair.shared->step(1);
  const simt::Counters steps = cost_of(pair, [&] { pair.shared->step(5); });
  CHECK(steps.graph_launches == 5);
  CHECK(steps.allocations + steps.graphs_made == 0);

  pair.shared->domain().discard_lists();  // Buffers may grow for the first atoms that change rank.
  pair.shared->step(1);
  pair.shared->domain().discard_lists();
  CHECK(cost_of(pair, [&] { pair.shared->step(1); }).graphs_made == 0);
}

TEST_CASE("Between migrations, graphs of many steps replay and nothing is allocated", "[host]") {
  Sample sample = charged_gas({{60, 30, 30}, kSquare}, 4, 300, 1);
  set_flying(sample, 0.01);
  Pair pair(sample, arrangement(0));
  pair.shared->step(CheckStep{.times = 100}, {});  // in which the halo's lifetime grows
  simt::Counters cost;
  for (int64_t before = -1; before < migrations_of(pair);) {
    before = migrations_of(pair);
    cost = cost_of(pair, [&] { pair.shared->step(CheckStep{.times = 20}, {}); });
  }
  CHECK(cost.graph_launches == 2);
  CHECK(cost.allocations + cost.graphs_made == 0);
}

// A volume move between steps, as with PLUMED, leaves the host's last view of the cell behind if it is
// rejected.
TEST_CASE("A migration after a rejected volume move is for the restored cell", "[host]") {
  Pair pair(slow_mixture(Barostat::monte_carlo), arrangement(0));
  Domain& domain = pair.shared->domain();
  const Work evaluate = [&] {
    domain.add_forces(Detail::forces, kAllForces);
    domain.store().clear_forces();
  };
  const Cell cell = pair.job.start.cell;
  const auto set_cell = [&](const Cell& to) {
    domain.backend().upload(&domain.store().step_state()->cell, &to, sizeof to);
  };
  domain.repeat(-1, 8, evaluate);  // which is the first halo's lifetime
  set_cell(cell.resized(cell.lengths * 1.002));
  evaluate();
  set_cell(cell);
  const int64_t before = migrations_of(pair);
  domain.repeat(-1, 1, evaluate);
  REQUIRE(migrations_of(pair) == before + 1);
  CHECK((domain.wait().halo.brick == cell.brick()));
}

TEST_CASE("The model's counts are those of a real migration", "[host]") {
  const Way way = GENERATE(Way::peer, Way::shared_memory, Way::mpi);
  // Atoms cross every boundary between two migrations, so that no kernel is left out for want of items.
  Sample sample = charged_gas({{60, 30, 30}, kSquare}, 4, 1500, 1);
  set_flying(sample, 0.07);
  Pair pair(sample, flags_for(way));
  pair.shared->step(CheckStep{.times = 120}, {});  // in which the buffers grow
  const auto cost = [&](int steps, int migrations) {
    for (;;) {
      const int64_t before = migrations_of(pair);
      const simt::Counters found = cost_of(pair, [&] { pair.shared->step(CheckStep{.times = steps}, {}); });
      const bool is_plain = migrations_of(pair) - before == migrations && found.allocations == 0;
      if (!world().any(!is_plain)) return found;
      pair.shared->step(1);
    }
  };
  // The boundaries move by measured times, so now and then a migration needs a second look at a long list.
  const simt::Counters without = cost(6, 0);
  uint64_t counts[] = {UINT64_MAX, UINT64_MAX};
  for (int turn = 0; turn < 2; ++turn) {
    const simt::Counters with = cost(6, 1);
    uint64_t found[] = {static_cast<uint64_t>(with.kernels + with.copies - without.kernels - without.copies),
                        static_cast<uint64_t>(with.host_waits - without.host_waits)};
    world().all_reduce_max(found);
    std::ranges::transform(counts, found, counts, std::ranges::min);
  }
  const Launches model = Launches::of(way);
  // Without batches, each count that happens not to change saves a copy.
  CHECK_NEAR(counts[0], model.in_migration, way == Way::mpi ? 4 : 0);
  CHECK(static_cast<int>(counts[1]) == model.migration_waits);
}

TEST_CASE("The model's counts are those of a real step", "[host]") {
  const Way way = GENERATE(Way::peer, Way::shared_memory, Way::mpi);
  Sample sample = charged_gas({{120, 40, 40}, kSquare}, 5, 3000, 1);
  sample.add_chain(6);
  sample.settings.forces.grid = {96, 32, 32};
  sample.settings.forces.gpu_slab_points = 10'000;
  Pair pair(sample, flags_for(way));
  pair.shared->step(1);
  const auto cost = [&](int steps) {
    return cost_of(pair, [&] { pair.shared->step(CheckStep{.times = steps}, {}); });
  };
  const simt::Counters one = cost(1), two = cost(2);
  uint64_t launches = two.kernels + two.copies - one.kernels - one.copies;
  uint64_t totals[] = {static_cast<uint64_t>(pair.shared->domain().store().halo()),
                       static_cast<uint64_t>(two.pushed_messages - one.pushed_messages),
                       static_cast<uint64_t>(two.pushed_bytes - one.pushed_bytes)};
  world().all_reduce_max({&launches, 1});
  world().all_reduce_sum(totals);
  const int ranks = world().size();
  const mpi::StepCounts model = mpi::count_step(
      {pair.job.system.atom_count(), pair.job.start.cell, pair.job.start.grid, sample.settings.forces, 0},
      ranks, true, way);
  CHECK(static_cast<int>(launches) == Launches::of(way).in_step);
  // The model adds 1 Å for molecules that reach out of their blocks, which these single atoms do not.
  CHECK_NEAR(totals[0] / (ranks * model.halo_atoms), 9.5 / 10.5, 0.1);
  if (way == Way::mpi) return;
  // The chain may borrow atoms against the direction of the halo, which takes two more messages.
  CHECK_NEAR(totals[1], llround(ranks * (model.total().messages + ranks - 1)) + 1, 1);
  // That Å also adds bytes, and a gas has more zeros than a liquid, which peers do not send.
  CHECK_NEAR(totals[2] / (ranks * model.total().bytes), way == Way::peer ? 0.9 : 0.95, 0.05);
}

TEST_CASE("A batch of copies keeps the order of those that overlap", "[host]") {
  const auto backend = cuda::make_backend(0, {});
  constexpr int kWords = 3000;
  const Buffer<int> words(*backend, 3 * kWords);
  std::vector<int> expected(words.size());
  backend->wait();
  backend->allow_copy_batches(true);
  simt::counters() = {};
  std::mt19937 random(1);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  constexpr int kCopies = 600;
  for (int turn = 0; turn < kCopies; ++turn) {
    const int count = turn % 50 == 0 ? kWords : 1 + below(turn < 300 ? 300 : 3);
    const int to = below(2 * kWords - count), from = to + count + below(kWords);
    const size_t bytes = count * sizeof(int);
    const auto [target, source] = turn % 2 == 0 ? std::pair(to, from) : std::pair(from, to);
    if (from + count > 3 * kWords) continue;
    if (turn % 7 == 0) {
      backend->clear(words.data() + target, bytes);
      std::fill_n(&expected[target], count, 0);
    } else if (turn % 3 == 0) {
      std::iota(&expected[target], &expected[target] + count, turn * kWords);
      backend->upload(words.data() + target, &expected[target], bytes);
    } else {
      backend->copy(words.data() + target, words.data() + source, bytes);
      std::copy_n(&expected[source], count, &expected[target]);
    }
  }
  CHECK((words.download() == expected));
  CHECK(simt::counters().kernels + simt::counters().copies < kCopies / 4);
}

}  // namespace mdgpu::test
