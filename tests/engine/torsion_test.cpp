// Torsions whose angles are straight, or nearly so.
#include "tests/engine/checks.h"
#include "tests/reference/bonded.h"

namespace mdgpu::test {
namespace {

double radians(double degrees) { return degrees * kPi / 180; }

// Four uncharged atoms with one torsion. The bonds at the ends are bent by so many degrees from the middle
// one.
Sample rod_with_torsion(double first_bend, double second_bend) {
  Sample sample({{16, 16, 16}, kSquare}, 7, 5);
  sample.settings.forces.grid = {8, 8, 8};
  const double a = radians(first_bend), b = radians(second_bend);
  sample.begin_molecule();
  for (const Vec3d& x : {Vec3d{-cos(a), sin(a), 0} * 1.15,
                         {0, 0, 0},
                         {1.45, 0, 0},
                         Vec3d{1.45, 0, 0} + Vec3d{cos(b), 0.6 * sin(b), 0.8 * sin(b)} * 1.4})
    sample.add_atom(x, 12, 0, kNoLj);
  for (int atom = 0; atom < 3; ++atom) sample.add_bond(atom, atom + 1, 300);
  sample.topology.dihedrals.push_back({{0, 1, 2, 3}, 0.5, 3, 0.4, 1.2, 2, true});
  return sample;
}

// The potential that the forces belong to.
double switched_energy(const io::Dihedral& dihedral, const reference::Points& x) {
  const auto switch_at = [&](int atom) {
    const double cosine = dot(unit(x[atom - 1] - x[atom]), unit(x[atom + 1] - x[atom]));
    return 1 - square(std::max(0.0, 1 - (1 - square(cosine)) / (1 - square(0.999))));
  };
  return dihedral.k + switch_at(1) * switch_at(2) * (reference::energy_of(dihedral, x) - dihedral.k);
}

}  // namespace

TEST_CASE("A torsion at a nearly straight angle has Amber's energy, and a force that fades",
          "[forces][quick]") {
  const auto bends = GENERATE(values<std::pair<double, double>>({{3, 60}, {2, 60}, {60, 0.2}, {1.5, 0.7}}));
  CAPTURE(bends.first, bends.second);
  const Sample sample = rod_with_torsion(bends.first, bends.second);
  const io::Dihedral& dihedral = sample.topology.dihedrals[0];
  const reference::Points x = to_points(sample.start.positions);
  const Evaluation found = Run(sample)->evaluate(Detail::energy);
  CHECK_NEAR(found.energies["dihedral"], reference::energy_of(dihedral, x), 1e-6);
  for (int k = 0; k < 12; ++k) {
    constexpr double kStep = 1e-7;
    Vec3d step{};
    step[k % 3] = kStep;
    reference::Points behind = x, ahead = x;
    behind[k / 3] += to_point(-step);
    ahead[k / 3] += to_point(step);
    CHECK_NEAR(found.forces[k / 3][k % 3],
               (switched_energy(dihedral, behind) - switched_energy(dihedral, ahead)) / (2 * kStep), 1e-4);
  }
}

TEST_CASE("A torsion at a straight angle is off, as in sander", "[forces][quick]") {
  const Evaluation found = Run(rod_with_torsion(GENERATE(0.0, 1e-5, 0.03), 60))->evaluate(Detail::energy);
  CHECK(found.energies["dihedral"] == 0);
  for (const Vec3d& force : found.forces) CHECK(norm(force) < 1e-6);
}

// The motion is chaotic, so one run's largest error depends on the last bits of the forces.
TEST_CASE("A nitrile that swings through its straight angle does not heat up", "[statistics]") {
  std::vector<double> drifts;
  for (int start = 1; start <= 7; ++start) {
    Sample sample = rod_with_torsion(1e-4 * start, 60);
    sample.topology.angles = {{{0, 1, 2}, 50, kPi}, {{1, 2, 3}, 50, radians(120)}};
    sample.heat(300);
    Run run(sample);
    run->step(1, {.energies = true});
    const double first = run->energies()["etot"];
    double& drift = drifts.emplace_back();
    for (int stretch = 0; stretch < 200; ++stretch) {
      run->step(100, {.energies = true});
      drift = std::max(drift, fabs(run->energies()["etot"] - first));
    }
  }
  // Near the straight angle, the energy that is reported may be off by the barrier's height of 1 kcal/mol.
  std::ranges::sort(drifts);
  CAPTURE(drifts);
  CHECK(drifts[3] < 1.5);
}

}  // namespace mdgpu::test
