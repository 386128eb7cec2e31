// Domains against one process, bit for bit, on systems made to be awkward. Every rank runs every test.
#include "engine/dynamics/minimiser.h"
#include "tests/mpi/pair.h"

namespace mdgpu::test {

std::unique_ptr<Backend> make_test_backend(const Machine& /*machine*/) {
  return open_device({.threads = 1}).backend;
}

TEST_CASE("Domains miss no pair in skewed cells, however thin or thick", "[ranks][quick]") {
  const unsigned seed = GENERATE(range(0, 18));
  // From barely two cutoffs, where every rank is in reach many times over, to where a list covers only a
  // window.
  const double cutoff = 5, width = seed % 3 == 0 ? 2.0001 * cutoff : seed % 3 == 1 ? 25 : 60;
  CAPTURE(seed);
  Sample sample =
      charged_gas(random_box({width, 1.3 * width, width}, seed), cutoff, seed % 3 == 2 ? 900 : 200, seed);
  sample.settings.forces.skin = seed % 2;
  Pair(sample, arrangement(seed / 2)).check_forces();
}

TEST_CASE("Domains may be empty", "[ranks][quick]") {
  const int atoms = GENERATE(1, 2, 150);
  Sample droplet = charged_gas({{60, 60, 60}, kSkewed}, 6, atoms, 1, {0.15, 0.15, 0.15});
  set_flying(droplet, 0.3);
  Pair(droplet, arrangement(atoms)).check_steps(30);
}

TEST_CASE("Atoms may cross several domains, and outrun their lists unannounced", "[ranks]") {
  const double stride = GENERATE(0.1, 0.7, 4.0);
  const unsigned turn = GENERATE(0, 4);
  CAPTURE(stride, turn);
  Sample sample = charged_gas(random_box({40, 30, 50}, turn), 5, 400, turn);
  sample.settings.forces.skin = 2;
  set_flying(sample, stride);
  Pair(sample, arrangement(turn)).check_steps(40);
}

TEST_CASE("Molecules, thermostats and barostats give the same bits on any domains", "[ranks]") {
  const Barostat barostat = GENERATE(Barostat::none, Barostat::monte_carlo, Barostat::berendsen);
  CAPTURE(barostat);
  Sample sample = hot_mixture(3, barostat == Barostat::berendsen ? kOctahedron : kSkewed, barostat);
  sample.settings.forces.skin = 0.6;
  Pair pair(sample, arrangement(static_cast<unsigned>(barostat) * 2));
  pair.check_forces();
  for (const int steps : {1, 7, 62}) pair.check_steps(steps);
}

TEST_CASE("Each atom has one owner, and a rank's share shrinks with their number", "[ranks][quick]") {
  Pair pair(charged_gas({{90, 90, 90}, kSquare}, 4, 2000, 1), arrangement(0));
  pair.shared->evaluate(Detail::forces);
  const AtomStore& store = pair.shared->domain().store();
  uint64_t owned = store.owned();
  world().all_reduce_sum({&owned, 1});
  CHECK(owned == 2000);
  // A slab that may be thicker for the PME rank's sake, and 10 Å of halo on both sides.
  CHECK(store.owned() + store.halo() < 2000 * (1.3 / world().size() + 2 * 10.0 / 90));
}

TEST_CASE("A rank holds the bonded terms and exclusions of its own atoms only", "[ranks][quick]") {
  Pair pair(hot_mixture(3, kSquare, Barostat::none), arrangement(0));
  Domain& domain = pair.shared->domain();
  const TermStore& terms = domain.force_field().terms();
  const TermSpan<Angle> held = terms.held();
  uint64_t angles = held.count;
  world().all_reduce_sum({&angles, 1});
  CHECK(angles > 0);
  CHECK(angles == std::get<std::vector<Angle>>(pair.job.system.bonded.lists).size());

  const Lists& exclusions = pair.job.system.connectivity.exclusions;
  std::vector<bool> is_needed(pair.job.system.atom_count());
  for (const int atom : domain.store().read_ids()) {
    is_needed[atom] = true;
    for (const int partner : exclusions[atom]) is_needed[partner] = true;
  }
  std::vector<Range> ranges(is_needed.size());
  domain.backend().download(ranges.data(), terms.exclusions().of_atom, std::span(ranges).size_bytes());
  int wrong = 0;
  for (int atom = 0; atom < std::ssize(ranges); ++atom)
    wrong += ranges[atom].size() != (is_needed[atom] ? std::ssize(exclusions[atom]) : 0);
  CHECK(wrong == 0);
}

TEST_CASE("Any number of PME ranks gives the bits of one process", "[ranks][quick][any-count]") {
  const auto [size, order] =
      GENERATE(table<Vec3i, int>({{{20, 21, 25}, 4}, {{9, 6, 12}, 6}, {{15, 15, 9}, 5}}));
  Sample sample = hot_mixture(2, kSkewed, Barostat::berendsen);
  sample.settings.forces.grid = size;
  sample.settings.forces.spline_order = order;
  sample.settings.forces.gpu_slab_points = 200;
  sample.settings.forces.prolate_split = order == 4;
  io::CommandLine flags = arrangement(order);
  flags.pme_ranks = order == 4 ? 0 : std::min(order - 3, world().size());
  Pair pair(sample, flags);
  pair.check_forces();
  pair.check_steps(6);
}

TEST_CASE("A rank's box of the PME grid holds until its halo is renewed", "[ranks]") {
  const unsigned turn = GENERATE(0, 1, 2);
  Sample sample = charged_gas({{48, 44, 52}, turn == 1 ? kSkewed : kSquare}, 4, 300, turn);
  sample.settings.forces.grid = {36, 32, 40};
  sample.settings.forces.gpu_slab_points = 5000;
  sample.settings.forces.halo_margin = 2;
  set_flying(sample, 0.19);
  Pair(sample, arrangement(turn)).check_steps(14);
}

TEST_CASE("A step that outruns the halo is replayed to the same bits", "[ranks][quick][any-count]") {
  const Barostat barostat = GENERATE(Barostat::monte_carlo, Barostat::berendsen);
  CAPTURE(barostat);
  Sample sample = hot_mixture(2, kSkewed, barostat);
  sample.settings.forces.halo_margin = 0.04;
  DynamicsSettings& dynamics = sample.settings.dynamics;
  if (barostat == Barostat::monte_carlo) dynamics.volume_interval = 2;
  dynamics.thermostat = Thermostat::andersen;
  dynamics.redraw_interval = 1;
  Pair pair(sample, arrangement(1));
  pair.check_steps(8);
  CHECK((pair.finish().replays > 0 || world().size() == 1));
}

TEST_CASE("Two atoms that together use up the margin are not missed", "[ranks][quick]") {
  // The face x = 0 parts two domains, however the others move. One atom starts on it, and the other beyond
  // the halo. In the sixth step, before any planned migration, they come within the cutoff.
  const double side = GENERATE(-1, 1), share = GENERATE(0.05, 0.4);
  CAPTURE(side, share);
  constexpr double kCutoff = 5, kMargin = 4, kClosing = 0.9;  // Å, and Å in a step
  Sample sample = charged_gas({{200, 30, 30}, kSquare}, kCutoff, 0, 1);
  sample.settings.forces.halo_margin = kMargin;
  sample.settings.dynamics.time_step = 0.1;
  sample.add_lone_atom({0.01 * side, 1, 1}, 1e7, 1, kNoLj);
  sample.add_lone_atom({-(kCutoff + kMargin + 0.02) * side, 1, 1}, 1e7, -1, kNoLj);
  const double speed = kClosing * side / sample.settings.dynamics.step();
  sample.start.velocities = {{-share * speed, 0, 0}, {(1 - share) * speed, 0, 0}};
  io::CommandLine flags = arrangement(0);
  flags.domains = {world().size(), 1, 1};
  Pair(sample, flags).check_steps(6);
}

TEST_CASE("Atoms that only wrap round within their slab do not age the halo", "[ranks][quick]") {
  Sample sample = charged_gas({{80, 20, 20}, {60, 90, 90}}, 4, 300, 1);
  set_flying(sample, 0);
  std::ranges::fill(sample.start.velocities,
                    to_array(Vec3d{0, 3, 2} * (1 / sample.settings.dynamics.step())));
  io::CommandLine flags = arrangement(0);
  flags.domains = {world().size(), 1, 1};
  Pair pair(sample, flags);
  pair.check_steps(7);
  CHECK(pair.finish().migrations == 0);
}

TEST_CASE("Each group of forces is that of one process", "[ranks][quick]") {
  Pair pair(hot_mixture(2, kSkewed, Barostat::none), arrangement(1));
  for (const ForceGroups groups : {kBondsAndAngles, kLongRange, kTorsions, kPairForces, kAllForces})
    pair.check_forces(groups);
}

TEST_CASE("New charges give the bits of a topology that has them, on any domains", "[ranks]") {
  const bool in_solvent = GENERATE(false, true);
  Sample sample = in_solvent ? solvated_chain() : hot_mixture(2, kSkewed, Barostat::monte_carlo);
  Sample edited = sample;
  const std::vector<AtomCharge> changes = change_charges(sample, edited);
  Pair pair(sample, arrangement(1));
  pair.shared->evaluate(Detail::forces);  // so that halos and lists hold the old charges
  pair.shared->set_charges(changes);
  if (pair.alone) pair.alone.emplace(edited);
  pair.check_forces();
  pair.check_steps(12);
}

TEST_CASE("The grid is chosen anew on all ranks", "[ranks]") {
  Pair pair(swelling_mixture(), arrangement(1));
  pair.check_steps(50);
  CHECK(pair.shared->grid().x > pair.job.start.grid.x);
}

TEST_CASE("A fault on one rank is everyone's, at the same step", "[ranks][quick]") {
  Sample sample = charged_gas({{30, 30, 30}, kSquare}, 5, 0, 1);
  sample.settings.dynamics.time_step = 0.1;
  for (const double x : {2.0, 12.0}) sample.add_lone_atom({x, 1, 1}, 1e12, 0, kOxygen);
  sample.add_lone_atom({20, 20, 20}, 1e12, 0, kOxygen);
  sample.start.velocities.assign(3, {1 / sample.settings.dynamics.step(), 0, 0});
  sample.start.velocities[1] = {};
  Pair pair(sample, arrangement(0));
  try {
    pair.shared->step(30);
    FAIL("the atoms passed through each other");
  } catch (const Instability& instability) {
    CHECK(instability.step == 11);
    CHECK(instability.fault.kind() == FaultKind::overlap);
    CHECK(instability.fault.second_atom() == 1);
  }
}

TEST_CASE("A minimisation takes the same path on any domains", "[ranks]") {
  const Sample sample = tangled_mixture(0.05, true);
  Pair pair(sample, arrangement(2));
  Minimiser shared(*pair.shared);
  for (int cycle = 0; cycle < 40; ++cycle) shared.cycle();
  const State state = pair.shared->state();
  if (!pair.alone) return;
  Minimiser alone(pair.alone->simulation);
  for (int cycle = 0; cycle < 40; ++cycle) alone.cycle();
  check_same_bits(state, (*pair.alone)->state());
}

}  // namespace mdgpu::test
