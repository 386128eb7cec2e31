// Constraints, conservation laws, the noise of the thermostat, and the limit of the barostat.
#include <algorithm>
#include <numeric>

#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

Vec3d momentum_of(const State& state, const System& system) {
  Vec3d sum{};
  for (int atom = 0; atom < system.atom_count(); ++atom) sum += state.velocities[atom] * system.masses[atom];
  return sum;
}

// The mean of a[k] × b[k + lag].
double correlation(const std::vector<double>& a, const std::vector<double>& b, int lag = 0) {
  return std::inner_product(b.begin() + lag, b.end(), a.begin(), 0.0) / static_cast<double>(b.size() - lag);
}

// Atoms of several masses at rest, which feel nothing but the thermostat.
Sample ideal_gas(int atoms) {
  Sample sample({{200, 200, 200}, kSquare}, 4, 1);
  sample.settings.forces.grid = {8, 8, 8};
  for (int atom = 0; atom < atoms; ++atom)
    sample.add_lone_atom(Vec3d{sample.uniform(0, 1), sample.uniform(0, 1), sample.uniform(0, 1)} * 200,
                         1 + atom % 7, 0, kNoLj);
  sample.settings.dynamics.thermostat = Thermostat::langevin;
  sample.settings.dynamics.collision_frequency = 200;
  return sample;
}

// The unit Gaussians of the next step, solved from v⁺ (1 + γh/2) = v⁻ (1 - γh/2) + ξ √(2γh kT/m).
std::vector<double> next_noise(const Sample& sample, Run& run) {
  const DynamicsSettings& dynamics = sample.settings.dynamics;
  const double friction = dynamics.collision_frequency * dynamics.time_step;
  const std::vector<Vec3d> before = run->state().velocities;
  run->step(1);
  const std::vector<Vec3d> after = run->state().velocities;
  std::vector<double> noise;
  for (size_t atom = 0; atom < after.size(); ++atom)
    for (int axis = 0; axis < 3; ++axis)
      noise.push_back((after[atom][axis] * (1 + friction / 2) - before[atom][axis] * (1 - friction / 2)) /
                      sqrt(2 * friction * kBoltzmann * dynamics.temperature / sample.topology.masses[atom]));
  return noise;
}

}  // namespace

TEST_CASE("Constraints hold, and energy and momentum are conserved", "[dynamics]") {
  const bool rigid = GENERATE(true, false);
  CAPTURE(rigid);
  Sample sample({{18, 18, 18}, kSkewed}, 7.5, 1);
  sample.add_mixture(1);
  sample.heat(300);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.constrain_hydrogens = rigid;
  dynamics.shake_tolerance = 1e-9;
  dynamics.time_step = rigid ? 0.0005 : 0.0001;
  sample.settings.forces.spline_order = 6;
  Run run(sample);
  CHECK(run.system.layout.rigid_waters == (rigid ? 6 : 0));
  CHECK(run.system.degrees_of_freedom == 3 * (46 - 3) - (rigid ? 7 * 3 + 10 : 0));
  const Vec3d momentum = momentum_of(run->state(), run.system);
  run->step(3, {.energies = true});  // the first steps take out the velocity along the constraints
  const io::EnergyTable first = run->energies();
  double exchanged = 0;
  for (int stretch = 0; stretch < 40; ++stretch) {
    run->step(20, {.energies = true});
    exchanged = std::max(exchanged, fabs(run->energies()["eptot"] - first["eptot"]));
    // Leap-frog's energy wobbles by (ωh)²/4 of what the fastest motions hold, which is under 0.03 kcal/mol,
    // and a pair that crosses the cutoff adds 0.003.
    CHECK_NEAR(run->energies()["etot"], first["etot"], 0.06);
  }
  CHECK(exchanged > 3);

  const State state = run->state();
  // Forces cancel exactly, but for the share of the mesh's net force.
  CHECK(norm(momentum_of(state, run.system) - momentum) < 1e-7);
  const reference::Points x = to_points(to_restart(state, run.system, Wrap::none).positions);
  const reference::Points placed = sample.reference_model().with_extra_points(x);
  for (size_t atom = 0; atom < x.size(); ++atom) CHECK(length(x[atom] - placed[atom]) < 1e-9);
  for (const io::Bond& bond : sample.topology.bonds)
    if (rigid && bond.has_hydrogen) CHECK_NEAR(length(x[bond.atoms[0]] - x[bond.atoms[1]]), bond.r0, 1e-9);
}

TEST_CASE("SETTLE and SHAKE move water alike", "[dynamics][quick]") {
  Sample sample({{16, 16, 16}, kSquare}, 7, 2);
  for (int water = 0; water < 20; ++water) sample.add_water(3 + water % 3);
  sample.heat(1000);
  sample.settings.dynamics = {.time_step = 0.004, .constrain_hydrogens = true, .shake_tolerance = 1e-12};
  Run settled(sample);
  // Hydrogens that differ in the last bits are no longer symmetric.
  for (const io::Residue& water : sample.topology.residues)
    sample.topology.masses[water.first_atom + 1] += 1e-13;
  Run shaken(sample);
  REQUIRE(settled.system.layout.rigid_waters == 20);
  REQUIRE(shaken.system.layout.rigid_waters == 0);
  settled->step(1);
  shaken->step(1);
  const State a = settled->state(), b = shaken->state();
  for (size_t atom = 0; atom < a.positions.size(); ++atom)
    CHECK(norm(a.positions[atom] - b.positions[atom]) < 1e-9);
}

TEST_CASE("Drift is removed when it is due, and not before", "[dynamics][quick]") {
  Sample sample = hot_mixture(1, kSquare, Barostat::none);
  sample.settings.dynamics.thermostat = Thermostat::none;
  sample.settings.dynamics.collision_frequency = 0;
  sample.settings.dynamics.drift_interval = 4;
  sample.first_step = 0;
  Run run(sample);
  run->step(3);
  CHECK(norm(momentum_of(run->state(), run.system)) > 1);
  run->step(1);
  CHECK(norm(momentum_of(run->state(), run.system)) < 1e-5);  // each atom's is rounded to 2^-24
}

TEST_CASE("Langevin noise is Gaussian, of the right size, and uncorrelated", "[dynamics]") {
  const Sample sample = ideal_gas(20'000);
  Run run(sample);
  const std::vector<double> noise = next_noise(sample, run), later = next_noise(sample, run);
  std::vector<double> squares(noise.size());
  std::ranges::transform(noise, squares.begin(), [](double x) { return x * x; });
  // Four standard errors of a mean of things of unit variance; x², x³ and x⁴ have variances 2, 15 and 96.
  const double error = 4 / sqrt(static_cast<double>(noise.size()));
  CHECK_NEAR(correlation(noise, std::vector<double>(noise.size(), 1)), 0, error);
  CHECK_NEAR(correlation(noise, noise), 1, error * sqrt(2));
  CHECK_NEAR(correlation(noise, squares), 0, error * sqrt(15));
  CHECK_NEAR(correlation(squares, squares), 3, error * sqrt(96));
  CHECK_NEAR(correlation(noise, later), 0, error);
  for (const int lag : {1, 2, 3}) {  // other axes, and the next atom
    CHECK_NEAR(correlation(noise, noise, lag), 0, error);
    CHECK_NEAR(correlation(squares, squares, lag), 1, error * 4);
  }
}

TEST_CASE("Chained runs do not replay their noise, though their files hold no step", "[dynamics]") {
  Sample sample = ideal_gas(500);
  std::vector<std::vector<double>> noises;
  for (int link = 0; link < 3; ++link) {
    Run run(sample);
    noises.push_back(next_noise(sample, run));
    sample.start = to_restart(run->state(), run.system, Wrap::none);
    sample.start.continuation.reset();  // all that an ASCII restart loses, apart from digits
  }
  for (int link = 0; link < 3; ++link)
    CHECK_NEAR(correlation(noises[link], noises[(link + 1) % 3]), 0, 4 / sqrt(1500));
}

TEST_CASE("A cell that shrinks to two cutoffs stops the run", "[dynamics][quick]") {
  Sample sample = ideal_gas(10);
  sample.set_cutoff(30);
  sample.settings.dynamics.barostat = Barostat::berendsen;
  sample.settings.dynamics.pressure = 1e6;
  sample.settings.dynamics.compressibility = 0.5 / 1e6 / 0.001;  // halves the volume at every step
  Run run(sample);
  run->step(5);  // 200 Å / 2^(5/3) = 63 Å
  CHECK_THROWS_AS(run->step(20), Instability);
  CHECK(run->step_state().halt.kind() == FaultKind::cell_too_small);
  CHECK(run->step_state().step == 5);
}

}  // namespace mdgpu::test
