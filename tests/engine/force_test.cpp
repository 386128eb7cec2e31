// Energies, forces and the virial against the reference; PME against Ewald's sum and Madelung's constant.
#include <algorithm>

#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

// Each bonded term is rounded to 2^-24 = 6e-8, and the reference's differences are good to about 1e-6.
constexpr double kBondedTolerance = 1e-5;
// Rounding each of 100 pair forces to 2^-14 adds up to 2e-4 along each axis, and a sixth-order mesh of 0.45 Å
// errs about as much. Rounding coordinates to 2^-19 Å changes an r^-13 force by 1e-5 of itself.
constexpr double kForceTolerance = 2e-3, kRelativeTolerance = 3e-5;
// In float, the self and mesh energies of several hundred kcal/mol are good to a few parts in 1e7.
constexpr double kEnergyTolerance = 1e-3;

reference::Lattice lattice_of(const Sample& sample) { return reference::Lattice::of(*sample.start.box); }

reference::Energies reference_energies(const Sample& sample) {
  return sample.reference_model().energies(to_points(sample.start.positions), lattice_of(sample));
}

reference::Points reference_forces(const Sample& sample) {
  return sample.reference_model().forces(to_points(sample.start.positions), lattice_of(sample));
}

void check_forces(const std::vector<Vec3d>& found, const reference::Points& expected, double tolerance,
                  double relative_tolerance = 0) {
  for (size_t atom = 0; atom < found.size(); ++atom) {
    CAPTURE(atom);
    REQUIRE(length(to_point(found[atom]) - expected[atom]) <
            tolerance + relative_tolerance * length(expected[atom]));
  }
}

double rms_error(const std::vector<Vec3d>& found, const reference::Points& expected) {
  double sum = 0;
  for (size_t atom = 0; atom < found.size(); ++atom)
    sum += square(length(to_point(found[atom]) - expected[atom]));
  return sqrt(sum / static_cast<double>(found.size()));
}

// A cube of whole ångströms lies on the lattice, so nothing strains what is put into it.
Sample empty_cube(unsigned seed) { return {{{16, 16, 16}, kSquare}, 7, seed}; }

void use_fine_grid(Sample& sample) {
  sample.settings.forces.spline_order = 6;
  sample.set_grid_spacing(0.16 / sample.settings.forces.ewald_coefficient);
}

// Whether this sample breaks down at its first step, and how.
Fault fault_of(const Sample& sample) {
  try {
    Run(sample)->step(3);
  } catch (const Instability& instability) {
    CHECK(instability.step == 1);
    return instability.fault;
  }
  return {};
}

}  // namespace

Sample strained_mixture(const io::Vector& angles, unsigned seed) {
  Sample sample({{17.5, 17, 18}, angles}, 6.5, seed);
  sample.add_mixture(1);
  sample.jiggle(0.05);
  sample.strew(2);
  return sample;
}

void check_against_reference(Sample sample) {
  use_fine_grid(sample);
  sample.settings.dynamics.barostat = Barostat::berendsen;  // or no virial is summed
  Run run(sample);
  const auto [found, forces] = run->evaluate(Detail::energy);
  const reference::Energies expected = reference_energies(sample);
  // Fitting the atoms to the rounded cell strains bonds by 1e-7 Å, which these energies show.
  CHECK_NEAR(found["bond"], expected.bond, 1e-4);
  CHECK_NEAR(found["angle"], expected.angle, kBondedTolerance);
  CHECK_NEAR(found["dihedral"], expected.dihedral, kBondedTolerance);
  CHECK_NEAR(found["cmap"], expected.cmap, kBondedTolerance);
  CHECK_NEAR(found["vdw14"], expected.vdw_14, kBondedTolerance);
  CHECK_NEAR(found["elec14"], expected.coulomb_14, kBondedTolerance);
  CHECK_NEAR(found["vdw"], expected.vdw(), 1e-4 + kRelativeTolerance * fabs(expected.vdw()));
  CHECK_NEAR(found["elec"], expected.coulomb(), kEnergyTolerance + 1e-6 * fabs(expected.self));
  CHECK_NEAR(found["eptot"], expected.total(),
             kEnergyTolerance + kRelativeTolerance * fabs(expected.total()));
  check_forces(forces, reference_forces(sample), kForceTolerance, kRelativeTolerance);

  // Amber counts the tail twice, and the derivative holds it once. A rounded pair force has an arm of 5 Å.
  const double slope =
      sample.reference_model().scaling_derivative(to_points(sample.start.positions), lattice_of(sample));
  CHECK_NEAR(found["virial"], (slope - 3 * expected.tail) / 2, 0.01 + kRelativeTolerance * fabs(slope));

  const Evaluation lighter = run->evaluate(Detail::virial);
  CHECK(lighter.energies["virial"] == found["virial"]);
  CHECK((lighter.forces == forces && run->evaluate(Detail::forces).forces == forces));
}

TEST_CASE("Bonded energies match the reference to double precision, and forces to single",
          "[forces][quick]") {
  Sample sample({{32, 32, 32}, kSquare}, 7, GENERATE(1, 2, 3));
  sample.settings.forces.grid = {8, 8, 8};
  for (int chain = 0; chain < 3; ++chain) sample.add_chain(8);
  sample.jiggle(0.15);
  for (const io::CmapTerm& term : sample.topology.cmap_terms) {  // CHARMM's terms, on the same atoms
    const auto [a, b, c, d, e] = term.atoms;
    sample.topology.urey_bradleys.push_back({{c, a}, sample.uniform(5, 50), sample.uniform(2, 3)});
    sample.topology.impropers.push_back({{b, d, c, e}, sample.uniform(0, 2), sample.uniform(-kPi, kPi)});
  }
  std::ranges::fill(sample.topology.charges, 0);
  std::ranges::fill(sample.topology.lj_types, kNoLj);
  const auto [found, forces] = Run(sample)->evaluate(Detail::energy);
  const reference::Energies expected = reference_energies(sample);
  CHECK_NEAR(found["bond"], expected.bond, kBondedTolerance);
  CHECK_NEAR(found["angle"], expected.angle, kBondedTolerance);
  CHECK_NEAR(found["dihedral"], expected.dihedral, kBondedTolerance);
  CHECK_NEAR(found["cmap"], expected.cmap, kBondedTolerance);
  CHECK_NEAR(found["urey_bradley"], expected.urey_bradley, kBondedTolerance);
  CHECK_NEAR(found["improper"], expected.improper, kBondedTolerance);
  // A float rounds an angle by up to 1.2e-7, and these angles have force constants 2k of up to 200.
  check_forces(forces, reference_forces(sample), 5e-5, 1e-7);
}

TEST_CASE("A flat chain sits on the seam of its correction map", "[forces][quick]") {
  Sample sample = empty_cube(4);
  sample.add_chain(6);
  for (int atom = 0; atom < 6; ++atom) sample.start.positions[atom] = {1.25 * atom, 0.8 * (atom % 2), 0};
  check_against_reference(sample);
}

TEST_CASE("Nearly straight angles are clamped as in Amber", "[forces][quick]") {
  const double degrees = GENERATE(175.0, 177.4, 179.0, 180.0), bend = (180 - degrees) * kPi / 180;
  CAPTURE(degrees);
  Sample sample = empty_cube(5);
  sample.begin_molecule();
  for (const Vec3d& x : {Vec3d{cos(bend), sin(bend), 0}, {0, 0, 0}, {-1.5, 0, 0}, {-2, 1, 1}})
    sample.add_atom(x, 12, 0, kNoLj);
  for (int atom = 0; atom < 3; ++atom) sample.add_bond(atom, atom + 1, 0);
  sample.topology.angles.push_back({{0, 1, 2}, 80, kPi});
  // At 180° this dihedral is undefined, and must still do no harm.
  sample.topology.dihedrals.push_back({{0, 1, 2, 3}, degrees == 180 ? 1.0 : 0.0, 2, 0, 1.2, 2, true});
  const auto [found, forces] = Run(sample)->evaluate(Detail::energy);
  CHECK_NEAR(found["angle"], reference_energies(sample).angle, kBondedTolerance);
  if (cos(bend) < 0.999) {
    check_forces(forces, reference_forces(sample), kBondedTolerance);
  } else {
    // Past the clamp the energy is flat, but the force still straightens the angle and fades away.
    CHECK_NEAR(forces[0].y, -2 * 80 * bend, 1e-3 * 80);
  }
}

TEST_CASE("A mixture matches the reference in any cell", "[forces]") {
  const io::Vector angles = GENERATE(values({kSquare, kOctahedron}));
  CAPTURE(angles);
  check_against_reference(strained_mixture(angles, 6));
}

TEST_CASE("With frozen atoms, the virial is still the slope of the whole energy", "[forces]") {
  Sample sample = strained_mixture(kSkewed, 16);
  use_fine_grid(sample);
  sample.settings.dynamics.barostat = Barostat::berendsen;
  sample.selections.moving = {{.summary = "", .atoms = {0, 1}}};  // of a chain of six
  const double slope =
      sample.reference_model().scaling_derivative(to_points(sample.start.positions), lattice_of(sample));
  CHECK_NEAR(Run(sample)->probe(Detail::energy)["virial"], (slope - 3 * reference_energies(sample).tail) / 2,
             0.01 + kRelativeTolerance * fabs(slope));
}

TEST_CASE("A charged mixture in a skewed cell matches the reference", "[forces][quick]") {
  Sample sample = strained_mixture(kSkewed, 7);
  sample.add_ion(GENERATE(2.0, 0.009));  // the second is taken for rounding, and spread over all atoms
  check_against_reference(sample);
}

TEST_CASE("Extra points pass their forces on to flexible and rigid water", "[forces]") {
  const int sites = GENERATE(4, 5);
  const bool rigid = GENERATE(false, true);
  CAPTURE(sites, rigid);
  Sample sample = empty_cube(8);
  for (int water = 0; water < 6; ++water) sample.add_water(sites);
  sample.add_ion(1);
  sample.settings.dynamics.constrain_hydrogens = rigid;
  if (!rigid) sample.jiggle(0.12);
  check_against_reference(sample);
}

TEST_CASE("Lennard-Jones follows its table", "[forces]") {
  const int types = GENERATE(3, 17, 40);
  const bool combining_rule = GENERATE(true, false);
  CAPTURE(types, combining_rule);
  Sample sample = empty_cube(9);
  sample.add_chain(8);
  for (int ion = 0; ion < 62; ++ion) sample.add_ion(0);
  std::ranges::fill(sample.topology.charges, 0);
  std::vector<double> radii(types), depths(types);
  for (int type = 1; type < types; ++type) {
    radii[type] = sample.uniform(1.2, 1.9);
    depths[type] = sample.uniform(0.05, 0.5);
  }
  sample.set_lj_types(radii, depths);
  for (int atom = 0; atom < 70; ++atom) sample.topology.lj_types[atom] = atom % types;
  // Type 0 has nothing with itself, and now has something with one other type.
  if (!combining_rule)
    for (const auto& [i, j] : {AtomPair{0, types - 1}, {1, 2}}) {
      sample.topology.lj_a[i * types + j] = sample.topology.lj_a[j * types + i] = 4e5;
      sample.topology.lj_b[i * types + j] = sample.topology.lj_b[j * types + i] = 3e3;
    }
  check_against_reference(sample);
}

TEST_CASE("Options leave out the tail and the bonds to hydrogen", "[forces]") {
  Sample sample = strained_mixture(kSquare, 10);
  sample.settings.forces.dispersion_correction = false;
  sample.settings.forces.omitted = Omitted::hydrogen_bonds;
  const io::EnergyTable found = Run(sample)->evaluate(Detail::energy).energies;
  for (io::Bond& bond : sample.topology.bonds) bond.k *= !bond.has_hydrogen;
  CHECK_NEAR(found["vdw"], reference_energies(sample).dispersion, kEnergyTolerance);
  CHECK_NEAR(found["bond"], reference_energies(sample).bond, 1e-4);
}

TEST_CASE("Excluded pairs may lie on either side of a short cutoff", "[forces][quick]") {
  Sample sample({{12, 12, 12}, kSquare}, 3.5, 11);
  sample.set_cutoff(3.5, 1e-3);
  for (int chain = 0; chain < 2; ++chain) sample.add_chain(8);
  const auto is_long = [&](const io::Dihedral& term) {
    return norm(sample.position(term.atoms[0]) - sample.position(term.atoms[3])) > 3.5;
  };
  REQUIRE(std::ranges::any_of(sample.topology.dihedrals, is_long));
  REQUIRE(!std::ranges::all_of(sample.topology.dihedrals, is_long));
  check_against_reference(sample);
}

TEST_CASE("Only the bonded image of an atom is excluded", "[forces]") {
  Sample sample({{9, 9, 9}, kSquare}, 4.4, 19);
  sample.begin_molecule();
  sample.add_atom({0, 0, 0}, 12, 0.5, kCarbon);
  sample.add_atom({2.5, 1, 0}, 12, 0, kCarbon);
  sample.add_atom({5, 0, 0}, 12, -0.5, kCarbon);  // 4 Å from the first atom's image
  sample.add_bond(0, 1, 10);
  sample.add_bond(1, 2, 10);
  sample.add_angle(0, 1, 2, 10);
  check_against_reference(sample);
}

TEST_CASE("A soft bond that has stretched past the cutoff still excludes its atoms", "[forces]") {
  Sample sample({{24, 16, 16}, kSquare}, 7, 12);
  sample.begin_molecule();
  sample.add_atom({0, 0, 0}, 12, 0.5, kCarbon);
  sample.add_atom({7.5, 0, 0}, 12, -0.5, kCarbon);
  sample.topology.bonds.push_back({{0, 1}, 0.1, 5, false});  // the stretch costs one kT
  check_against_reference(sample);
}

TEST_CASE("A stiff bond that has stretched past the cutoff is a fault", "[forces]") {
  Sample sample({{24, 16, 16}, kSquare}, 7, 12);
  sample.begin_molecule();
  sample.add_atom({0, 0, 0}, 12, 0.5, kCarbon);
  sample.add_atom({7.5, 0, 0}, 12, -0.5, kCarbon);
  sample.topology.bonds.push_back({{0, 1}, 300, 1.5, false});
  CHECK_THROWS_AS(Run(sample)->evaluate(Detail::energy), Instability);
}

TEST_CASE("PME converges to Ewald's sum at the rate of its order", "[mesh]") {
  const io::Vector angles = GENERATE(values({kSquare, kSkewed}));
  Sample sample({{17, 18, 19}, angles}, 7, 13);
  for (int ion = 0; ion < 20; ++ion) sample.add_ion(ion % 2 ? 1 : -1);
  const reference::Points forces = reference_forces(sample);
  const reference::Energies energies = reference_energies(sample);
  for (const int order : {4, 5, 6})
    for (const Vec3i& grid : {Vec3i{16, 18, 20}, {17, 19, 21}, {35, 36, 37}}) {
      CAPTURE(angles, order, grid.x);
      sample.settings.forces.spline_order = order;
      sample.settings.forces.grid = grid;
      const Evaluation found = Run(sample)->evaluate(Detail::energy);
      // A spline of order n errs as (βh)^n, and its slope by one power less. These are unit charges, whose
      // screened forces are of the size of 332 β². The factors in front are empirical, with room for half as
      // much again.
      const double beta = sample.settings.forces.ewald_coefficient, step = beta * 17 / grid.x;
      CHECK(rms_error(found.forces, forces) <
            (order == 4 ? 0.06 : 0.02) * 332 * beta * beta * pow(step, order - 1));
      CHECK_NEAR(found.energies["elec"], energies.coulomb(), 0.006 * fabs(energies.self) * pow(step, order));
    }
}

TEST_CASE("On a coarse grid, even or odd, in any cell, the forces are the gradient of the energy", "[mesh]") {
  const io::Vector angles = GENERATE(values({kSquare, kOctahedron, kSkewed}));
  Sample sample({{19, 19, 19}, angles}, 7, 13);
  for (int ion = 0; ion < 6; ++ion) sample.add_ion(ion % 2 ? 2 : -2);
  sample.settings.forces.grid = GENERATE(values<Vec3i>({{6, 8, 6}, {7, 7, 9}}));
  sample.settings.forces.remove_net_force = false;
  const std::vector<Vec3d> forces = Run(sample)->evaluate(Detail::energy).forces;
  for (int atom = 0; atom < 6; ++atom) {
    constexpr double kStep = 0.02;  // Å; the energy is good to 1e-4 kcal/mol
    const Vec3d along = sample.direction();
    const auto energy_at = [&](double move) {
      Sample moved = sample;
      moved.start.positions[atom] = to_array(sample.position(atom) + along * move);
      return Run(moved)->probe(Detail::energy)["eptot"];
    };
    CHECK_NEAR(dot(forces[atom], along), (energy_at(-kStep) - energy_at(kStep)) / (2 * kStep), 0.02);
  }
}

TEST_CASE("Rock salt has Madelung's energy and no forces", "[mesh][quick]") {
  constexpr double kMadelung = 1.747564594633, kSpacing = 2.8;
  // Cubic and primitive cells, each repeated until it is wider than two cutoffs.
  const bool primitive = GENERATE(false, true);
  const int repeats = primitive ? 5 : 6;
  const double edge = repeats * kSpacing * (primitive ? sqrt(2) : 1);
  Sample sample({{edge, edge, edge}, primitive ? io::Vector{60, 60, 60} : kSquare}, 8, 14);
  sample.set_cutoff(8, 1e-8);
  use_fine_grid(sample);
  for (int site = 0; site < repeats * repeats * repeats; ++site) {
    const Vec3i index{site % repeats, site / repeats % repeats, site / repeats / repeats};
    const auto add = [&](double offset, double charge) {
      const Vec3d fraction = (index.as<double>() + Vec3d{offset, offset, offset}) * (1.0 / repeats);
      sample.add_lone_atom(sample.cell().cartesian(fraction), 23, charge, kNoLj);
    };
    add(0, primitive || (index.x + index.y + index.z) % 2 ? 1 : -1);
    if (primitive) add(0.5, -1);
  }
  const int ions = sample.topology.atom_count();
  const double expected = -ions / 2.0 * kMadelung * square(kElementaryCharge) / kSpacing;
  CHECK_NEAR(reference_energies(sample).coulomb(), expected, 1e-6 * fabs(expected));
  Run run(sample);
  REQUIRE(run.system.pair_model.form == PairForm::general);
  const Evaluation found = run->evaluate(Detail::energy);
  CHECK_NEAR(found.energies["elec"], expected, 3e-6 * fabs(expected));
  check_forces(found.forces, reference::Points(ions), 5e-3);  // the mesh's error, for unit charges
}

TEST_CASE("The prolate split gives the Ewald sum and its virial", "[mesh][quick]") {
  Sample sample = strained_mixture(GENERATE(values({kSquare, kOctahedron})), 17);
  sample.add_ion(1);
  sample.set_cutoff(6.9, 1e-9);
  sample.settings.forces.prolate_split = true;
  check_against_reference(sample);
}

// Lennard-Jones takes no part in the split, so it must be exactly what it is without it.
TEST_CASE("The prolate split's two cutoffs miss no pair, excluded or not", "[mesh]") {
  Sample sample({{27, 26, 25}, GENERATE(values({kSquare, kSkewed}))}, 10, 18);
  Vec3d start{};
  for (const double length : {6.9, 7.1, 9.9, 12.0, 17.5, 21.0}) {  // The last two meet their partner's image.
    sample.begin_molecule();
    start += Vec3d{0, 4, 3};
    const int atom = sample.add_atom(start, 12, 0.5, kCarbon);
    sample.add_bond(atom, sample.add_atom(start + Vec3d{length, 0, 0}, 12, -0.5, kCarbon), 0);
  }
  sample.add_mixture(3);
  use_fine_grid(sample);
  sample.settings.dynamics.barostat = Barostat::berendsen;
  sample.settings.forces.single_point = true;
  sample.set_cutoff(10, 1e-8);
  const Evaluation exact = Run(sample)->evaluate(Detail::energy);
  sample.set_cutoff(10, 1e-5);
  sample.settings.forces.prolate_split = true;
  Run run(sample);
  REQUIRE(run.system.pair_model.form == PairForm::two_cutoffs);
  const Evaluation found = run->evaluate(Detail::energy);
  CHECK(found.energies["vdw"] == exact.energies["vdw"]);
  CHECK_NEAR(found.energies["elec"], exact.energies["elec"], 0.02);
  CHECK_NEAR(found.energies["virial"], exact.energies["virial"], 0.2);
  check_forces(found.forces, to_points(mapped(exact.forces, to_array)), 0.01, 1e-6);
  CHECK((run->evaluate(Detail::virial).forces == found.forces &&
         run->evaluate(Detail::forces).forces == found.forces));
}

TEST_CASE("The ratio errs by far less than the force that the cutoff drops", "[mesh][quick]") {
  const auto [tolerance, share] = GENERATE(table<double, double>({{1e-4, 1e-3}, {1e-5, 1e-3}, {1e-6, 0.04}}));
  const double cutoff = GENERATE(8, 12);
  Sample sample = strained_mixture(kSquare, 19);
  sample.set_cutoff(cutoff, tolerance);
  Run run(sample);
  const PairModel& model = run.system.pair_model;
  REQUIRE(model.form == PairForm::usual);
  const double beta = sample.settings.forces.ewald_coefficient;
  const auto exact = [&](double r) {
    return (erfc(beta * r) / r + 2 * beta / sqrt(kPi) * exp(-square(beta * r))) / r;
  };
  for (int tenths = 20; tenths < 10 * cutoff; ++tenths) {
    const float r = 0.1F * static_cast<float>(tenths);
    const float found = coulomb_force<PairForm::general, false>(model, r * r, 1 / r);
    CHECK_NEAR(r * found, exact(r), share * exact(cutoff) + 1e-7);
  }
  const auto forces = run->evaluate(Detail::energy).forces;
  CHECK((run->evaluate(Detail::virial).forces == forces && run->evaluate(Detail::forces).forces == forces));
}

TEST_CASE("No cutoff or tolerance puts a pole in the Coulomb force", "[mesh][quick]") {
  const bool is_prolate = GENERATE(false, true);
  for (const double cutoff : {3.0, 6.0, 8.0, 9.0, 12.0, 30.0, 590.0})
    for (int hundredths = 20; hundredths < 400; ++hundredths) {  // of β × cutoff
      const EwaldSplit split(cutoff, hundredths / (100 * cutoff), is_prolate);
      std::vector<LennardJones> table;
      const PairModel model = make_pair_model(cutoff, split, 1, {}, table);
      double worst = 0;  // as a share of the bare force at the cutoff
      for (int k = 1; k <= 997; ++k) {
        const double r = split.cutoff() * k / 997;
        const double error = smooth_slope(model, static_cast<float>(r * r)) - split.smooth_slope(r);
        worst = larger(worst, fabs(error) * r * square(split.cutoff()));
      }
      CAPTURE(is_prolate, cutoff, hundredths, model.has_ratio);
      REQUIRE(worst < (hundredths < 290 ? 4e-6 : 2e-5));
      if (hundredths > 240 && hundredths < 320 && cutoff < 100) REQUIRE(model.has_ratio);
    }
}

TEST_CASE("A tight Ewald tolerance matches the reference", "[mesh]") {
  Sample sample = strained_mixture(kSquare, 15);
  sample.set_cutoff(8, 1e-8);
  REQUIRE(system_of(sample).pair_model.form == PairForm::general);
  check_against_reference(sample);
}

TEST_CASE("A pair's force is rounded to the nearest unit of its back end", "[forces][quick]") {
  const double distance = GENERATE(3.5, 4.125, 4.75, 5.375, 6.0);
  CAPTURE(distance);
  Sample sample = empty_cube(16);
  sample.add_lone_atom({4, 4, 4}, 16, 0, kOxygen);
  sample.add_lone_atom({4 + distance, 5.125, 2.25}, 16, 0, kOxygen);
  Run run(sample);
  const double unit = run.backend->is_gpu() ? 0x1p-14 : 0x1p-16;
  const reference::Point error =
      to_point(run->evaluate(Detail::forces).forces[0]) - reference_forces(sample)[0];
  for (const double along : {error.x, error.y, error.z}) CHECK_NEAR(along, 0, unit / 2 + 1e-6);
}

TEST_CASE("Close pairs have exact forces of any size", "[forces][quick]") {
  const double distance = GENERATE(2.25, 2.125, 1.5, 1.0);  // from 170 to 7e6 kcal/mol/Å
  CAPTURE(distance);
  Sample sample = empty_cube(16);
  // Two pairs in the open and one across the cell's corner, all on the lattice.
  for (const Vec3d& x : {Vec3d{4, 4, 4}, {8, 9, 10}, {15.5, 15.5, 15.5}}) {
    sample.add_lone_atom(x, 16, 0.2, kOxygen);
    sample.add_lone_atom(x + Vec3d{distance, 0.125, -0.25}, 16, -0.2, kOxygen);
  }
  for (int ion = 0; ion < 30; ++ion) sample.add_ion(0);
  const reference::Energies expected = reference_energies(sample);
  use_fine_grid(sample);
  const Evaluation found = Run(sample)->evaluate(Detail::energy);
  CHECK_NEAR(found.energies["vdw"], expected.vdw(), 1e-3 + 3e-6 * expected.vdw());
  check_forces(found.forces, reference_forces(sample), kForceTolerance, kRelativeTolerance);
  if (distance > 2) check_against_reference(sample);
}

TEST_CASE("Overlapping atoms stop the run, which names both", "[forces][quick]") {
  const double distance = GENERATE(0.0, 1e-5, 0.01, 0.5);
  const int cells_apart = GENERATE(0, 3);
  CAPTURE(distance, cells_apart);
  Sample sample = empty_cube(17);
  for (int ion = 0; ion < 40; ++ion) sample.add_ion(0.1);
  sample.start.positions[29] = to_array(sample.position(7) + Vec3d{distance, 16.0 * cells_apart, 0});
  const Fault fault = fault_of(sample);
  CHECK(fault.kind() == FaultKind::overlap);
  CHECK(fault.first_atom() == 7);
  CHECK(fault.second_atom() == 29);
}

TEST_CASE("A collapsed bond, a runaway atom and an impossible constraint stop the run", "[forces][quick]") {
  Sample sample = empty_cube(18);
  sample.add_ion(0);
  sample.add_hydride(1);
  FaultKind expected = FaultKind::runaway;
  SECTION("collapsed") {
    sample.start.positions[1] = sample.start.positions[2];
    expected = FaultKind::geometry;
  }
  SECTION("runaway") { sample.start.velocities[1] = {1e3, 0, 0}; }
  SECTION("constraint") {
    sample.settings.dynamics.constrain_hydrogens = true;
    sample.start.velocities[1] =
        to_array(unit(cross(sample.position(1) - sample.position(2), {0, 0, 1})) * 100);
    expected = FaultKind::constraint;
  }
  const Fault fault = fault_of(sample);
  CHECK(fault.kind() == expected);
  CHECK(fault.first_atom() == 1);
}

}  // namespace mdgpu::test
