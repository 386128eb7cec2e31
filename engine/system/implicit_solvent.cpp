// Lays a topology out in blocks: charges, Lennard-Jones types and exclusions.
#include "engine/system/implicit_solvent.h"

#include <algorithm>

namespace mdgpu {
namespace {

void add_pair_terms(const io::Topology& topology, double dielectric, ImplicitSolvent& solvent) {
  for (int atom = 0; atom < solvent.atoms; ++atom) {
    solvent.set(AtomBlock::kCharge, atom, topology.charges[atom] / sqrt(dielectric));
    solvent.set_type(AtomBlock::kLennardJones, atom, topology.lj_types[atom]);
  }
  ImplicitSolvent::Table& table = solvent.tables[AtomBlock::kLennardJones];
  table.types = topology.lj_type_count;
  for (int k = 0; k < square(table.types); ++k)
    table.entries.push_back(
        {static_cast<float>(12 * topology.lj_a[k]), static_cast<float>(-6 * topology.lj_b[k])});
}

void add_exclusions(const Lists& exclusions, ImplicitSolvent& solvent) {
  std::vector<TileExclusions>& tiles = solvent.exclusions;
  for (int atom = 0; atom < solvent.atoms; ++atom) {
    if (atom % kBlockAtoms == 0) solvent.first_exclusions.push_back(static_cast<int>(tiles.size()));
    for (const int other : exclusions[atom]) {
      const int partner = other / kBlockAtoms;
      auto tile = std::ranges::find(tiles.begin() + solvent.first_exclusions.back(), tiles.end(), partner,
                                    &TileExclusions::partner);
      if (tile == tiles.end()) tile = tiles.insert(tile, {partner, {}});
      tile->bits[atom % kBlockAtoms] |= 1U << other % kBlockAtoms;
    }
  }
  solvent.first_exclusions.push_back(static_cast<int>(tiles.size()));
}

}  // namespace

std::shared_ptr<const ImplicitSolvent> make_implicit_solvent(const io::Topology& topology,
                                                             const std::string& path, const System& system,
                                                             const ForceSettings& settings, int atoms) {
  const SolventSettings& wanted = settings.solvent.value();
  const int blocks = divide_up(atoms, kBlockAtoms);
  ImplicitSolvent solvent;
  solvent.atoms = atoms;
  solvent.model.cutoff = static_cast<float>(fmin(settings.cutoff, kLongestReach));
  solvent.blocks.resize(blocks);
  for (int padding = atoms; padding < blocks * kBlockAtoms; ++padding) {
    solvent.set(AtomBlock::kCoarse, padding, kOutOfReach * (padding - atoms + 1.0));
    solvent.set(AtomBlock::kRadius, padding, 1);
  }
  add_pair_terms(topology, wanted.inner_dielectric, solvent);
  add_exclusions(system.connectivity.exclusions, solvent);
  if (wanted.model != 0) {  // as in Amber, a vacuum has no surface term either
    add_born_model(topology, path, wanted, solvent);
    if (wanted.surface_tension) add_surface(topology, system.connectivity, *wanted.surface_tension, solvent);
  }
  return std::make_shared<const ImplicitSolvent>(std::move(solvent));
}

}  // namespace mdgpu
