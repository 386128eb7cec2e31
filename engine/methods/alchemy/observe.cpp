// Turns the sums of a free-energy calculation into the terms that io/logs/alchemy_text.h describes.
#include "engine/methods/alchemy/alchemy.h"

namespace mdgpu::alchemy {
namespace {

// The table holds views of its keys, so each is spelt out.
struct RegionKeys {
  std::string_view temperature, etot, ektot, atoms, core_temperature, core_etot, core_ektot, core_eptot, bond,
      angle, dihedral, vdw_14, coulomb_14, vdw, coulomb, distances, angles, torsions;
};

#define MDGPU_REGION_KEYS(n)                                                                           \
  {                                                                                                    \
    "temperature@" n, "etot@" n, "ektot@" n, "sc_atoms@" n, "sc_temperature@" n, "sc_etot@" n,         \
        "sc_ektot@" n, "sc_eptot@" n, "sc_bond@" n, "sc_angle@" n, "sc_dihedral@" n, "sc_vdw14@" n,    \
        "sc_elec14@" n, "sc_vdw@" n, "sc_elec@" n, "sc_distances@" n, "sc_angles@" n, "sc_torsions@" n \
  }
constexpr RegionKeys kRegionKeys[] = {MDGPU_REGION_KEYS("1"), MDGPU_REGION_KEYS("2")};
#undef MDGPU_REGION_KEYS

void add(io::EnergyTable& table, std::string_view key, double value) {
  table.terms.push_back({key, {}, value});
}

double temperature_of(double kinetic, int freedoms) {
  return 2 * kinetic / (std::max(freedoms, 1) * kBoltzmann);
}

void add_slopes(const AlchemySums& sums, double rate, io::EnergyTable& table) {
  const BondedSums& slopes = sums.slopes;
  const Differences& differences = sums.differences;
  table.terms.push_back({"dvdl", "DV/DL", total_of(slopes).value() + rate * differences.all().value()});
  add(table, "bond@dvdl", slopes.bond.value());
  add(table, "angle@dvdl", slopes.angle.value());
  add(table, "dihedral@dvdl", slopes.dihedral.value());
  add(table, "urey_bradley@dvdl", slopes.urey_bradley.value());
  add(table, "improper@dvdl", slopes.improper.value());
  add(table, "cmap@dvdl", slopes.cmap.value());
  add(table, "vdw14@dvdl", slopes.vdw_14.value());
  add(table, "elec14@dvdl", slopes.coulomb_14.value());
  add(table, "vdw@dvdl", slopes.vdw.value() + rate * differences.vdw.value());
  add(table, "elec@dvdl", slopes.coulomb.value() + rate * differences.coulomb.value());
  add(table, "restraint@dvdl", rate * differences.restraints.value());
  add(table, "softening_vdw", sums.vdw_softening.value());
  add(table, "softening_elec", sums.coulomb_softening.value());
  add(table, "softening", (sums.vdw_softening + sums.coulomb_softening).value());
}

// A region's motion is that of all atoms but the other region's core.
void add_region(const AlchemySums& sums, int state, const Transformation& fixed, int freedoms,
                io::EnergyTable& table) {
  const RegionKeys& keys = kRegionKeys[state];
  const double kinetic = table["ektot"] - sums.core_kinetic[1 - state].value();
  add(table, keys.temperature, temperature_of(kinetic, freedoms - fixed.core_freedoms[1 - state]));
  add(table, keys.etot, kinetic + table["eptot"]);
  add(table, keys.ektot, kinetic);

  const BondedSums& kept = sums.kept[state];
  const double core_kinetic = sums.core_kinetic[state].value(), potential = total_of(kept).value();
  const size_t atoms = fixed.regions.cores[state].size();
  add(table, keys.atoms, static_cast<double>(atoms));
  add(table, keys.core_temperature, temperature_of(core_kinetic, fixed.core_freedoms[state]));
  add(table, keys.core_etot, core_kinetic + potential);
  add(table, keys.core_ektot, core_kinetic);
  add(table, keys.core_eptot, potential);
  add(table, keys.bond, kept.bond.value());
  add(table, keys.angle, (kept.angle + kept.urey_bradley).value());
  add(table, keys.dihedral, (kept.dihedral + kept.improper + kept.cmap).value());
  add(table, keys.vdw_14, kept.vdw_14.value());
  add(table, keys.coulomb_14, kept.coulomb_14.value());
  add(table, keys.vdw, kept.vdw.value());
  add(table, keys.coulomb, kept.coulomb.value());
  const auto& [distances, angles, torsions] = sums.kept_restraints[state];
  add(table, keys.distances, distances.value());
  add(table, keys.angles, angles.value());
  add(table, keys.torsions, torsions.value());
  table["kept"] += potential + (distances + angles + torsions).value();
}

}  // namespace

void Alchemy::observe(io::EnergyTable& table, bool other_states) const {
  const AlchemySums sums = sums_.download()[0];
  add_slopes(sums, weight_.slope, table);
  table.terms.push_back({"kept", "SC_EPtot"});
  for (const int state : {0, 1})
    add_region(sums, state, fixed_, simulation_.system().degrees_of_freedom, table);
  if (!other_states) return;
  const std::vector<double> changes = energy_changes(fixed_.other_lambdas, sums);
  for (size_t k = 0; k < changes.size(); ++k)
    table.other_states.emplace_back(fixed_.other_lambdas[k], table["eptot"] + changes[k]);
}

}  // namespace mdgpu::alchemy
