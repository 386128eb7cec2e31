// What sander cannot check step by step: the minimiser, the stochastic couplings and the electric field.
#include "engine/dynamics/minimiser.h"
#include "engine/methods/electric_field/electric_field.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

struct Moments {
  double count = 0, sum = 0, squares = 0;

  void add(double value) {
    ++count;
    sum += value;
    squares += value * value;
  }
  double mean() const { return sum / count; }
  double variance() const { return squares / count - square(mean()); }
};

Sample gas(int atoms, double edge, Thermostat thermostat) {
  Sample sample({{edge, edge, edge}, kSquare}, 2, 1);
  sample.settings.forces.grid = {8, 8, 8};
  for (int atom = 0; atom < atoms; ++atom)
    sample.add_lone_atom(sample.direction() * sample.uniform(1, edge), 20 + atom % 7, 0, kNoLj);
  sample.heat(100);
  sample.settings.dynamics = {.thermostat = thermostat,
                              .thermostat_time = 0.002,
                              .collision_frequency = 500,
                              .redraw_interval = thermostat == Thermostat::andersen ? 2 : 0};
  return sample;
}

double kinetic_energy(Run& run) {
  const std::vector<Vec3d> velocities = run->state().velocities;
  double sum = 0;
  for (size_t atom = 0; atom < velocities.size(); ++atom)
    sum += run.system.masses[atom] / 2 * norm2(velocities[atom]);
  return sum;
}

io::EnergyTable minimise(Run& run, io::MinimisationEnd expected) {
  Minimiser minimiser(run.simulation);
  do minimiser.cycle();
  while (!minimiser.end());
  CHECK(minimiser.end() == expected);
  return minimiser.record();
}

}  // namespace

Sample tangled_mixture(double gap, bool constrained) {
  Sample sample({{19, 19, 19}, kSkewed}, 7, 2);
  sample.add_water(3);
  sample.add_water(3);
  for (int atom = 0; atom < 3; ++atom)
    sample.start.positions[3 + atom] = to_array(sample.position(atom) + Vec3d{0, gap, 0});
  sample.add_mixture(1);
  sample.settings.dynamics.constrain_hydrogens = constrained;
  sample.settings.forces.minimising = true;
  sample.settings.forces.remove_net_force = false;
  sample.settings.final_force = 0;
  sample.settings.steps = 200;
  return sample;
}

TEST_CASE("The minimiser parts two waters that lie on each other", "[protocols]") {
  const double gap = GENERATE(0.0, 0.05);
  const bool constrained = GENERATE(false, true);
  CAPTURE(gap, constrained);
  Sample sample = tangled_mixture(gap, constrained);
  sample.settings.steps = 400;
  sample.settings.final_force = 1;  // The force at any one later cycle may be larger again.
  Run run(sample);
  const double first = run->evaluate(Detail::energy).energies["eptot"];
  CHECK((first > kLargestEnergy / 2 && first < 10 * kLargestEnergy));
  const io::EnergyTable last = minimise(run, io::MinimisationEnd::converged);
  CHECK(last["rms_force"] < 1);
  const State state = run->state();
  CHECK(norm(state.positions[0] - state.positions[3]) > 2.4);
  // What it reports is the true energy of where it leaves the atoms, and dynamics accepts that place.
  sample.settings.forces.minimising = false;
  CHECK_NEAR(Run(sample, state)->evaluate(Detail::energy).energies["eptot"], last["eptot"], 1e-3);
}

TEST_CASE("The minimiser finds the bottom of a well, and stops there", "[protocols][quick]") {
  Sample sample = gas(0, 30, Thermostat::none);
  sample.begin_molecule();
  for (const double x : {0.0, 1.5, 14.0}) sample.add_atom({x, x / 3, 0}, 12, 0, kNoLj);
  for (const int atom : {0, 1})
    sample.topology.bonds.push_back({{atom, atom + 1}, 300.0 + 200 * atom, 1.25, false});
  sample.settings.forces.minimising = true;
  sample.settings.final_force = 1e-4;
  sample.settings.steps = 200;
  Run run(sample);
  CHECK(minimise(run, io::MinimisationEnd::converged)["rms_force"] <= 1e-4);
  const State state = run->state();
  CHECK_NEAR(norm(state.positions[2] - state.positions[1]), 1.25, 1e-6);
}

TEST_CASE("A field pulls each charge along it", "[protocols][quick]") {
  const bool voltage = GENERATE(false, true);
  Sample sample({{20, 25, 30}, kSquare}, 6, 1);
  sample.add_lone_atom({3, 4, 35}, 20, 0.5, kNoLj);
  sample.add_lone_atom({10, 11, 12}, 20, -0.5, kNoLj);
  const Evaluation without = Run(sample)->evaluate(Detail::energy);
  sample.settings.methods = {[&](Simulation& simulation) {
    return std::make_unique<electric_field::ElectricField>(simulation, Vec3d{2, 0, -3}, voltage);
  }};
  const Evaluation with = Run(sample)->evaluate(Detail::energy);
  const Vec3d pull = voltage ? Vec3d{0.05, 0, -0.05} : Vec3d{1, 0, -1.5};
  CHECK(norm(with.forces[0] - without.forces[0] - pull) < 1e-6);
  CHECK(norm(with.forces[1] - without.forces[1] + pull) < 1e-6);
  CHECK_NEAR(with.energies["eptot"] - without.energies["eptot"], -dot(pull, Vec3d{-7, -7, 23}), 1e-5);
}

TEST_CASE("Each thermostat gives the same bits across a restart and with any output", "[protocols]") {
  const Thermostat thermostat = GENERATE(Thermostat::andersen, Thermostat::bussi, Thermostat::middle_langevin,
                                         Thermostat::middle_andersen);
  CAPTURE(thermostat);
  Sample sample = hot_mixture(1, kSquare, Barostat::monte_carlo);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.thermostat = thermostat;
  dynamics.collision_frequency = 100;
  dynamics.redraw_interval = thermostat == Thermostat::andersen ? 6 : 0;
  dynamics.freedom = {CellFreedom::semi_isotropic, 2, 40};
  Run whole(sample), first(sample);
  whole->step(25);
  first->step(11, {.energies = true, .forces = true});
  Run second(sample, first->state());
  second->step(14);
  check_same_bits(second->state(), whole->state());
}

TEST_CASE("The middle scheme leaves no velocity along a constraint", "[protocols][quick]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::none);
  sample.settings.dynamics.thermostat = Thermostat::middle_langevin;
  Run run(sample);
  run->step(3);
  const State state = run->state();
  for (const io::Bond& bond : sample.topology.bonds)
    if (const auto [a, b] = bond.atoms; bond.has_hydrogen)
      CHECK_NEAR(dot(state.positions[a] - state.positions[b], state.velocities[a] - state.velocities[b]), 0,
                 1e-7);
}

TEST_CASE("A system with no box that has wandered far is brought back, with no other change",
          "[protocols][quick]") {
  Sample sample({{20, 20, 20}, kSquare}, 999, 1);
  sample.add_chain(8);
  sample.heat(300);
  for (int atom = 0; atom < sample.topology.atom_count(); ++atom) sample.start.positions[atom][1] -= 300;
  sample.settings.forces.solvent = SolventSettings{};
  sample.settings.forces.remove_net_force = sample.settings.forces.dispersion_correction = false;
  Run left(sample);
  sample.settings.dynamics.recentre_interval = 3;
  Run brought(sample);
  left->step(3);
  brought->step(3);
  State expected = left->state();
  for (Vec3d& x : expected.positions) x.y += 256;
  check_same_bits(brought->state(), expected);
}

TEST_CASE("Each stochastic thermostat gives the kinetic energy its canonical mean and spread",
          "[statistics]") {
  const Thermostat thermostat = GENERATE(Thermostat::andersen, Thermostat::bussi, Thermostat::middle_langevin,
                                         Thermostat::middle_andersen);
  const int atoms = GENERATE(1, 10);
  CAPTURE(thermostat, atoms);
  Sample sample = gas(atoms, 100, thermostat);
  // The target is ramped down from far above, and must return to the plain one.
  sample.settings.dynamics.temperature_ramps = {{{0, 50, 1, false}, 2000, 1000}};
  Run run(sample);
  run->step(100);
  Moments kinetic;
  for (int k = 0; k < 4000; ++k) {
    run->step(8);
    kinetic.add(kinetic_energy(run) / (kBoltzmann * 300));
  }
  // A gamma distribution, and four standard errors of its mean and variance.
  const double shape = 1.5 * atoms;
  CHECK_NEAR(kinetic.mean(), shape, 4 * sqrt(shape / kinetic.count));
  CHECK_NEAR(kinetic.variance(), shape, 4 * sqrt((2 * shape * shape + 6 * shape) / kinetic.count));
}

TEST_CASE("Monte Carlo moves change only the axes that they may, and find an ideal gas's volume",
          "[statistics]") {
  const auto [freedom, moves] =
      GENERATE(table<CellFreedom, Vec3i>({{{CellFreedom::isotropic}, {1, 1, 1}},
                                          {{CellFreedom::anisotropic, -1, 0, 1}, {0, 1, 0}},
                                          {{CellFreedom::anisotropic}, {1, 2, 3}},
                                          {{CellFreedom::semi_isotropic, 0}, {1, 2, 2}}}));
  CAPTURE(freedom.kind, freedom.only_axis);
  constexpr int kAtoms = 200;
  Sample sample = gas(kAtoms, 100, Thermostat::none);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.barostat = Barostat::monte_carlo;
  dynamics.volume_interval = 1;
  dynamics.freedom = freedom;
  dynamics.pressure = kAtoms * kMonteCarloBoltzmann * 300 / 1.5e6 / kMonteCarloPressureUnitsPerBar;
  Run run(sample);
  run->step(600);
  // Axes with one number move together, and those with 0 not at all.
  const Vec3d lengths = run->step_state().cell.lengths;
  for (int a = 0; a < 3; ++a) {
    CHECK((lengths[a] == 100) == (moves[a] == 0));
    CHECK((lengths[a] == lengths[(a + 1) % 3]) == (moves[a] == moves[(a + 1) % 3]));
  }
  Moments volume;
  for (int k = 0; k < 100; ++k) {
    run->step(10);
    volume.add(run->step_state().cell.volume);
  }
  CHECK_NEAR(volume.mean() / 1.5e6, 1, 0.035);  // the spread of one sample is 7%
}

TEST_CASE("Surface tension stretches the plane under either barostat", "[statistics]") {
  const Barostat barostat = GENERATE(Barostat::monte_carlo, Barostat::berendsen);
  const double tension = GENERATE(-1.0, 1.0);
  Sample sample = gas(2000, 100, Thermostat::langevin);
  sample.heat(300);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.barostat = barostat;
  dynamics.volume_interval = barostat == Barostat::monte_carlo;
  dynamics.compressibility = 2;
  dynamics.pressure = 2000 * kMonteCarloBoltzmann * 300 / 1e6 / kMonteCarloPressureUnitsPerBar;
  dynamics.freedom = {CellFreedom::semi_isotropic, 2, 10 * tension};
  Run run(sample);
  run->step(barostat == Barostat::berendsen ? 30 : 300);  // a gas has no surface to resist with
  const Vec3d lengths = run->step_state().cell.lengths;
  CAPTURE(barostat, tension);
  CHECK(tension * log(lengths.x / lengths.z) > 0.15);
}

}  // namespace mdgpu::test
