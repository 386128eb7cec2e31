// Pair lists against all pairs. The gas has strong charges and weak screening, so that a pair at the cutoff
// pulls far harder than all rounding together, and a single one that is missed or doubled shows.
#include <algorithm>

#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

constexpr double kLeastCharge = 0.7;  // e

// The mesh's forces do not depend on the cutoff, so with no pair inside it they are all that is left, besides
// the corrections for excluded pairs. Subtracting them leaves the pair forces, however coarse the mesh.
std::vector<Vec3d> pair_forces(Sample sample, Run& run) {
  std::vector<Vec3d> forces = run->evaluate(Detail::forces).forces;
  sample.settings.forces.cutoff = 0.01;
  const std::vector<Vec3d> pme = Run(sample, run->state())->evaluate(Detail::forces).forces;
  for (size_t atom = 0; atom < forces.size(); ++atom) forces[atom] -= pme[atom];
  return forces;
}

// Holds the pair forces to the reference, and returns each atom's tolerance.
std::vector<double> check_pair_forces(const Sample& sample, Run& run) {
  const State state = run->state();
  // The reference takes the rounded cell and positions, so that both see the same displacements.
  const reference::Lattice lattice{
      {to_point(state.cell.vector(0)), to_point(state.cell.vector(1)), to_point(state.cell.vector(2))}};
  reference::Points x(state.positions.size()), expected(x.size());
  std::ranges::transform(state.positions, x.begin(), [](const Vec3d& position) {
    return to_point(to_lattice(position).as<double>() * (1 / kLatticeScale));
  });
  const reference::Model model = sample.reference_model();
  const double cutoff = sample.settings.forces.cutoff, doubt = 3e-7 * cutoff;  // float's, about the distance
  // A pair force is rounded by at most √3 × 2^-15 = 5e-5, and float errs by some 1e-6 of its bare Coulomb
  // force. The errors of different pairs add in quadrature.
  std::vector<double> variance(x.size(), square(1e-4));
  for (const reference::Pair& pair : model.pairs(x, lattice, cutoff + doubt)) {
    const reference::Point offset = pair.offset(x, lattice);
    const double r = length(offset), force = model.repulsion(pair, r);
    const double bare = fabs(sample.topology.charges[pair.i] * sample.topology.charges[pair.j]) / (r * r);
    expected[pair.i] += offset * (-force / r);
    expected[pair.j] += offset * (force / r);
    for (const int atom : {pair.i, pair.j})
      variance[atom] += square(r > cutoff - doubt ? force : 5e-5 + 2e-6 * (bare + fabs(force)));
  }
  const std::vector<Vec3d> found = pair_forces(sample, run);
  std::vector<double> tolerances(x.size());
  for (size_t atom = 0; atom < x.size(); ++atom) {
    tolerances[atom] = 4 * sqrt(variance[atom]);
    CAPTURE(atom, state.step);
    REQUIRE(length(to_point(found[atom]) - expected[atom]) < tolerances[atom]);
  }
  return tolerances;
}

void check_at_rest(const Sample& sample) {
  Run run(sample);
  check_all_pairs(sample, run);
}

}  // namespace

// Angles from 35° to 145°, so most cells are far from reduced, and the widths as given.
io::Box random_box(const Vec3d& widths, unsigned seed) {
  Sample dice({{1, 1, 1}, kSquare}, 1, seed);
  for (;;) {
    io::Box box{{1, 1, 1}, {dice.uniform(35, 145), dice.uniform(35, 145), dice.uniform(35, 145)}};
    const reference::Lattice shape = reference::Lattice::of(box);
    if (!(shape.volume() > 0.15)) continue;
    for (int k = 0; k < 3; ++k) box.lengths[k] = widths[k] / shape.width(k);
    return box;
  }
}

// Fills this share of each edge, around the cell's corner. One atom in five has an excluded partner.
Sample charged_gas(const io::Box& box, double cutoff, int atoms, unsigned seed, const Vec3d& share) {
  Sample sample(box, cutoff, seed);
  sample.settings.forces.ewald_coefficient = 1 / cutoff;
  sample.settings.forces.grid = {8, 8, 8};
  sample.settings.forces.remove_net_force = false;
  sample.set_lj_types({0, 0.2, 0.3, 0.4}, {0, 0.1, 0.2, 0.3});
  const auto add = [&](const Vec3d& x) {
    const double charge = copysign(sample.uniform(kLeastCharge, 1), sample.uniform(-1, 1));
    // So heavy that they fly straight.
    return sample.add_atom(x, 1e7, charge, static_cast<int>(sample.uniform(0, 4)));
  };
  while (sample.topology.atom_count() < atoms) {
    const Vec3d fraction{sample.uniform(-0.5, 0.5), sample.uniform(-0.5, 0.5), sample.uniform(-0.5, 0.5)};
    const Vec3d x = sample.cell().cartesian(each_times(fraction, share)), partner = x + sample.direction();
    if (!sample.is_clear(x, 0.8, sample.topology.atom_count())) continue;
    sample.begin_molecule();
    const int atom = add(x);
    if (atom % 5 == 1 && atom + 1 < atoms && sample.is_clear(partner, 0.8, atom))
      sample.add_bond(atom, add(partner), 0);
  }
  sample.strew(3);
  return sample;
}

void check_all_pairs(const Sample& sample, Run& run) {
  const std::vector<double> tolerances = check_pair_forces(sample, run);
  // At β = 1/cutoff, screening leaves 0.57 of the force. Only atoms in a close encounter may be too noisy to
  // show the weakest pair, whose other atom then shows it.
  const double weakest = 0.57 * square(kLeastCharge * kElementaryCharge / sample.settings.forces.cutoff);
  const auto noisy = std::ranges::count_if(tolerances, [&](double noise) { return noise > weakest / 2; });
  REQUIRE(noisy <= std::ssize(tolerances) / 10);
}

TEST_CASE("No pair is missed in skewed cells", "[lists]") {
  const unsigned seed = GENERATE(range(0, 64));
  const double cutoff = 4 + seed * 13 % 32, width = 2.0001 * cutoff;
  // Barely two cutoffs wide, along all axes or some.
  const Vec3d widths{width * (seed % 2 ? 1 : 1.7), width * (seed % 4 < 2 ? 1 : 2.6), width};
  CAPTURE(seed, cutoff);
  Sample sample = charged_gas(random_box(widths, seed), cutoff, 300, seed);
  sample.settings.forces.skin = std::array{0.0, 2.0, 50.0}[seed % 3];
  check_at_rest(sample);
}

TEST_CASE("An atom without Lennard-Jones has no such energy, even on top of another", "[lists][quick]") {
  Sample sample = charged_gas({{20, 20, 20}, kSquare}, 8, 100, 1);
  sample.settings.forces.minimising = true;
  const double apart = Run(sample)->evaluate(Detail::energy).energies["vdw"];
  sample.begin_molecule();
  sample.add_atom(sample.position(50), 1, 0.5, 0);
  CHECK(Run(sample)->evaluate(Detail::energy).energies["vdw"] == apart);
}

TEST_CASE("No pair is missed among a handful of atoms", "[lists][quick]") {
  const int atoms = GENERATE(range(1, 18));
  CAPTURE(atoms);
  check_at_rest(charged_gas(random_box({16.01, 16.01, 17}, atoms), 8, atoms, atoms));
}

TEST_CASE("No pair is missed in unevenly filled cells", "[lists][quick]") {
  const unsigned seed = GENERATE(range(0, 4));
  const io::Vector angles = seed % 2 ? kSkewed : kSquare;
  CAPTURE(seed);
  SECTION("half empty") { check_at_rest(charged_gas({{40, 24, 24}, angles}, 9, 300, seed, {0.5, 1, 1})); }
  SECTION("a slab, whose clusters span the vacuum") {
    check_at_rest(charged_gas({{22, 22, 120}, angles}, 8, 300, seed, {1, 1, 0.15}));
  }
  SECTION("dilute, with clusters far wider than the cutoff") {
    check_at_rest(charged_gas({{200, 180, 220}, angles}, 25, 300, seed));
  }
  SECTION("a droplet on the corner of the largest cell") {
    const io::Box box{{1199, 1199, 1199}, seed % 2 ? random_box({1, 1, 1}, seed).angles : kSquare};
    check_at_rest(charged_gas(box, 35, 200, seed, {0.08, 0.08, 0.08}));
  }
}

TEST_CASE("No pair is missed in a crystal whose rows end just inside the cutoff", "[lists]") {
  // With no skin, and atoms on or just beside the edges of the cell and its bins, the search has no slack.
  const double offset = GENERATE(0.0, -1e-5), cutoff = GENERATE(4.0001, 6.0001);
  CAPTURE(offset, cutoff);
  Sample sample = charged_gas({{16, 16, 16}, kSquare}, cutoff, 0, 2);
  sample.settings.forces.skin = 0;
  for (int site = 0; site < 512; ++site) {
    const Vec3d x = Vec3i{site % 8, site / 8 % 8, site / 64}.as<double>() * 2 + Vec3d{offset, offset, offset};
    sample.add_lone_atom(x, 1, copysign(sample.uniform(kLeastCharge, 1), sample.uniform(-1, 1)), kNoLj);
  }
  check_at_rest(sample);
}

TEST_CASE("No pair is missed in a droplet too dense for the list", "[lists][quick]") {
  const Sample sample = charged_gas({{30, 30, 30}, kSquare}, 5, 600, 1, {0.32, 0.32, 0.32});
  Run run(sample);
  // The GPU's list overflows at the first evaluation, and has been enlarged by the second.
  const Evaluation first = run->evaluate(Detail::energy), second = run->evaluate(Detail::energy);
  CHECK((first.forces == second.forces));
  CHECK(first.energies["eptot"] == second.energies["eptot"]);
  check_all_pairs(sample, run);
}

TEST_CASE("No exclusion is missed when an atom has more than the GPU's table holds", "[lists]") {
  Sample sample = charged_gas({{30, 30, 30}, kSquare}, 12, 0, 5);
  sample.begin_molecule();
  for (int site = 0; site < 343; ++site) {
    const Vec3d x = Vec3i{site % 7, site / 7 % 7, site / 49}.as<double>() * 1.1;
    const int atom =
        sample.add_atom(x, 1, copysign(sample.uniform(kLeastCharge, 1), sample.uniform(-1, 1)), kNoLj);
    if (atom > 0) sample.add_bond(0, atom, 0);
  }
  check_at_rest(sample);
}

TEST_CASE("No pair is missed while atoms move and the cell is scaled", "[lists]") {
  // The growth of each edge in a step, and the move in Å, which is the same for all atoms: the worst case.
  const auto motion =
      GENERATE(table<double, double>({{0, 0.13}, {-0.004, 0}, {-0.004, 0.13}, {0.004, 0}, {0.004, 0.13}}));
  const double growth = std::get<0>(motion), stride = std::get<1>(motion);
  CAPTURE(growth, stride);
  Sample sample = charged_gas(random_box({19, 19, 22}, 3), 8, 400, 3);
  DynamicsSettings& dynamics = sample.settings.dynamics;
  dynamics.time_step = 0.1;
  sample.settings.forces.skin = 1;
  std::ranges::fill(sample.topology.lj_types, kNoLj);  // so that atoms may pass through each other
  for (const io::Residue& molecule : sample.topology.residues)
    std::fill(sample.start.velocities.begin() + molecule.first_atom, sample.start.velocities.end(),
              to_array(sample.direction() * (stride / dynamics.step())));
  if (growth != 0) {
    // A target pressure that dwarfs the real one scales the cell at a steady rate.
    dynamics.barostat = Barostat::berendsen;
    dynamics.pressure = copysign(1e15, -growth);
    dynamics.compressibility = 3 * fabs(growth) / 1e15 * dynamics.barostat_time / dynamics.time_step;
  }
  Run run(sample);
  constexpr int kMoves = 36;
  for (int step = 0; step < kMoves; ++step) {
    run->step(1);
    check_all_pairs(sample, run);
  }
  CHECK_NEAR(log(run->step_state().cell.lengths.x / sample.start.box->lengths[0]), growth * kMoves, 0.01);
  // Lists were used more than once, and did run out.
  CHECK(run->step_state().list.builds < kMoves / 2);
  if (stride > 0 || growth < 0) CHECK(run->step_state().list.builds > 1);
}

TEST_CASE("The screened force is accurate for every Ewald coefficient", "[lists]") {
  const double cutoff = GENERATE(6.0, 12.0), product = GENERATE(2.0, 2.8, 3.3, 3.8, 4.8, 5.5);
  CAPTURE(cutoff, product);
  Sample sample = charged_gas({{2.1 * cutoff, 2.1 * cutoff, 2.1 * cutoff}, kSquare}, cutoff, 60, 4);
  sample.settings.forces.ewald_coefficient = product / cutoff;
  Run run(sample);
  check_pair_forces(sample, run);
}

}  // namespace mdgpu::test
