// The force field's groups, and charges that change.
#include "tests/engine/checks.h"

namespace mdgpu::test {

Sample solvated_chain() {
  Sample sample({{20, 20, 20}, kSquare}, 999, 1);
  for (int copy = 0; copy < 6; ++copy) sample.add_chain(8);
  sample.topology.atomic_numbers.assign(sample.topology.atom_count(), 6);
  sample.topology.radii.assign(sample.topology.atom_count(), 1.7);
  sample.topology.screen.assign(sample.topology.atom_count(), 0.8);
  sample.heat(300);
  sample.settings.forces.solvent = SolventSettings{.model = 5, .salt = 0.1, .inner_dielectric = 2};
  sample.settings.forces.remove_net_force = sample.settings.forces.dispersion_correction = false;
  return sample;
}

std::vector<AtomCharge> change_charges(Sample& sample, Sample& edited) {
  std::vector<AtomCharge> changes;
  for (int atom = 0; atom < sample.topology.atom_count(); atom += 3) {
    if (atom % 2 == 0) sample.topology.charges[atom] = 0;
    changes.push_back({atom, edited.topology.charges[atom] = sample.uniform(0, 0.3) * kElementaryCharge});
  }
  sample.settings.forces.largest_charge = 3 * kElementaryCharge;
  return changes;
}

TEST_CASE("The groups of forces add up to the whole, exactly", "[forces][quick]") {
  const bool in_solvent = GENERATE(false, true);
  Sample sample = solvated_chain();
  if (!in_solvent) {
    sample.set_cutoff(6);
    sample.settings.forces.solvent.reset();
    sample.settings.forces.dispersion_correction = true;
  }
  sample.jiggle(0.05);
  Run run(sample);
  const Evaluation whole = run->evaluate(Detail::energy);
  std::vector<Vec3d> forces(whole.forces.size());
  double energy = 0;
  for (const ForceGroups group : {kBondsAndAngles, kTorsions, kPairForces, kLongRange}) {
    CAPTURE(in_solvent, group);
    const Evaluation part = run->evaluate(Detail::energy, group);
    for (size_t atom = 0; atom < forces.size(); ++atom) forces[atom] += part.forces[atom];
    energy += part.energies["eptot"];
    CHECK((part.energies["bond"] != 0) == (group == kBondsAndAngles));
    CHECK((part.energies["cmap"] != 0) == (group == kTorsions));
    CHECK((part.energies["elec14"] != 0) == (group == kPairForces));
  }
  CHECK((forces == whole.forces));
  CHECK_NEAR(energy, whole.energies["eptot"], 1e-9);
}

TEST_CASE("New charges give the bits of a topology that has them", "[forces]") {
  const bool in_solvent = GENERATE(false, true), nearly_neutral = GENERATE(false, true);
  CAPTURE(in_solvent, nearly_neutral);
  Sample sample = in_solvent ? solvated_chain() : hot_mixture(1, kSkewed, Barostat::berendsen);
  // A cutoff so short that some excluded pairs lie beyond it.
  if (!in_solvent) sample.set_cutoff(4);
  Sample edited = sample;
  std::vector<AtomCharge> changes = change_charges(sample, edited);
  if (std::vector<double>& charges = edited.topology.charges; nearly_neutral) {
    const double excess = std::accumulate(charges.begin(), charges.end(), -0.005 * kElementaryCharge);
    for (AtomCharge& change : changes)
      change.charge = charges[change.atom] -= excess / static_cast<double>(changes.size());
  }
  Run changed(sample), fresh(edited);
  CHECK((in_solvent || !std::get<std::vector<DistantExclusion>>(changed.system.bonded.lists).empty()));
  const State start = changed->state();
  changed->step(12);  // so that lists and graphs hold the old charges
  changed->set_state(start);
  changed->set_charges(changes);
  changed->step(12, {.energies = true});
  fresh->step(12, {.energies = true});
  check_same_bits(changed->state(), fresh->state());
  CHECK(changed->energies()["etot"] == fresh->energies()["etot"]);

  const AtomCharge too_large[] = {{0, 4 * kElementaryCharge}};
  CHECK_THROWS_AS(changed->set_charges(too_large), std::invalid_argument);
}

}  // namespace mdgpu::test
