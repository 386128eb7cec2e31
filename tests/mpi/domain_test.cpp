// Domains against one process, bit for bit, on systems made to be awkward. Every rank runs every test.
#include "engine/dynamics/minimiser.h"
#include "engine/job/job.h"
#include "mpi/launcher.h"
#include "tests/engine/checks.h"
#include "tests/mpi/world.h"

namespace mdgpu::test {
namespace {

// The same job alone and shared out. The leader compares them.
struct Pair {
  explicit Pair(const Sample& sample, const io::CommandLine& flags = {}) : job{} {
    ranks.configure(flags);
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
  ~Pair() { shared->domain().finish(); }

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
};

// Each way to arrange the ranks, in turn.
io::CommandLine arrangement(unsigned turn) {
  std::vector<std::array<int, 3>> shapes;
  for (int x = 1, ranks = world().size(); x <= ranks; ++x)
    for (int y = 1; x * y <= ranks; ++y)
      if (ranks % (x * y) == 0) shapes.push_back({x, y, ranks / (x * y)});
  io::CommandLine flags;
  flags.domains = shapes[turn % shapes.size()];
  flags.threads = 1;
  return flags;
}

void set_flying(Sample& sample, double stride) {
  sample.settings.dynamics.time_step = 0.1;
  std::ranges::fill(sample.topology.lj_types, kNoLj);  // so that atoms may pass through each other
  for (const io::Residue& molecule : sample.topology.residues)
    std::fill(sample.start.velocities.begin() + molecule.first_atom, sample.start.velocities.end(),
              to_array(sample.direction() * (stride / sample.settings.dynamics.step())));
}

}  // namespace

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
  const Atoms atoms = pair.shared->domain().store().atoms();
  uint64_t owned = atoms.owned;
  world().all_reduce_sum({&owned, 1});
  CHECK(owned == 2000);
  // A slab that is thicker for the PME rank's sake, and 6.5 Å of halo on both sides.
  CHECK(atoms.count < 2000 * (1.1 / (world().size() - 1) + 2 * 6.5 / 90));
}

TEST_CASE("A grid in slabs gives the same forces but for rounding, and always the same", "[ranks][quick]") {
  const auto [size, order] =
      GENERATE(table<Vec3i, int>({{{20, 21, 25}, 4}, {{9, 6, 12}, 6}, {{6, 15, 8}, 5}}));
  Sample sample = hot_mixture(2, kSkewed, Barostat::berendsen);
  sample.settings.forces.grid = size;
  sample.settings.forces.spline_order = order;
  io::CommandLine flags = arrangement(0), other = arrangement(3);
  flags.pme_ranks = other.pme_ranks = order == 4 ? 2 : world().size();
  other.halo = io::Halo::mpi;
  Pair first(sample, flags), second(sample, other);
  const Evaluation found = first.shared->evaluate(Detail::energy);
  first.shared->step(25);
  second.shared->step(25);
  const State one = first.shared->state(), two = second.shared->state();
  if (!first.alone) return;
  check_same_bits(one, two);
  const Evaluation expected = (*first.alone)->evaluate(Detail::energy);
  CHECK_NEAR(found.energies["eptot"], expected.energies["eptot"], 1e-3);
  CHECK_NEAR(found.energies["virial"], expected.energies["virial"], 3e-3);
  for (size_t atom = 0; atom < found.forces.size(); ++atom)
    REQUIRE(norm(found.forces[atom] - expected.forces[atom]) < 3e-4);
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

TEST_CASE("A grid in slabs takes in an atom that gains a charge", "[ranks][quick]") {
  Sample sample = hot_mixture(2, kSkewed, Barostat::none), edited = sample;
  const std::vector<AtomCharge> changes = change_charges(sample, edited);
  io::CommandLine flags = arrangement(0);
  flags.pme_ranks = 2;
  Pair changed(sample, flags), fresh(edited, flags);
  changed.shared->evaluate(Detail::forces);
  changed.shared->set_charges(changes);
  CHECK((changed.shared->evaluate(Detail::forces).forces == fresh.shared->evaluate(Detail::forces).forces));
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
