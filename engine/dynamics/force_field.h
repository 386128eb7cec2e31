// The force field: the bonded terms, and either the pairs inside the cutoff and PME in a periodic box, or the
// non-bonded forces of a system without a box (tile_store.h). Every kind of domain evaluates its forces
// through this class.
#pragma once

#include "engine/dynamics/pair_store.h"
#include "engine/dynamics/term_store.h"
#include "engine/dynamics/tile_store.h"

namespace mdgpu {

// Bits that choose a part of the forces. Forces are summed as integers, so the parts add up to the whole
// exactly.
using ForceGroups = unsigned;
inline constexpr ForceGroups kBondsAndAngles = 1;  // with Urey-Bradley terms and CHARMM's impropers
inline constexpr ForceGroups kTorsions = 2;        // dihedrals and correction maps
inline constexpr ForceGroups kPairForces = 4;      // inside the cutoff, 1-4, and generalised Born
inline constexpr ForceGroups kLongRange = 8;       // reciprocal sum and dispersion tail, or surface area
inline constexpr ForceGroups kMethodForces = 16;
inline constexpr ForceGroups kAllForces = 31;

// What a rank does at set points of a force evaluation, when it owns only a part of a periodic system. The
// rank refreshes the neighbour list and spreads its charges beforehand.
struct HaloWork {
  Work poll, return_forces;
  std::vector<Work> transform_grid;  // these stages and `gather` replace the force field's own PME
  Work gather;
  Work all_reduce;  // follows both `return_forces` and `gather`
};

// The PME of a whole system.
PmeModel pme_model(bool on_gpu, const ForceSettings& settings, const Vec3i& grid);

class ForceField {
 public:
  // Without a box, the ranks of the communicator share the sums over pairs. A domain starts with no
  // bonded terms and no exclusions.
  ForceField(Backend& backend, const System& system, const ForceSettings& settings, const AtomStore& store,
             Communicator& communicator, bool is_domain);

  // The next four functions queue their work. The caller must sort the atoms after set_charges.
  void add_forces(Detail detail, ForceGroups groups);
  void add_forces(Detail detail, ForceGroups groups, const HaloWork& halo);
  void set_charges(const std::vector<double>& charges);
  void set_grid(const Vec3i& grid);
  // As set_charges, from an array in the back end's memory. Without a box, the atoms need no sorting.
  void apply_charges(const double* charges);
  // Adds the forces of the dihedrals, without the correction maps, to AtomStore::dihedral_forces.
  void add_dihedral_forces();

  const ForceSettings& settings() const { return settings_; }
  std::optional<PairStore>& pairs() { return pairs_; }
  const std::optional<TileStore>& tiles() const { return tiles_; }
  TermStore& terms() { return terms_; }
  PmePotential potential() const { return pme_->potential(); }
  // Gives a domain the terms of atoms that have arrived, with the present charges.
  void add_terms(std::span<const int> atoms);

 private:
  void add_bonded_forces(Detail detail, ForceGroups groups);
  void add_pme_forces(Detail detail);

  Backend& backend_;
  ForceSettings settings_;
  const AtomStore& store_;
  TermStore terms_;
  Buffer<double> table_, charges_{backend_};
  std::optional<PairStore> pairs_;  // if the system is periodic
  std::unique_ptr<PmeForces> pme_;
  std::optional<TileStore> tiles_;  // if the system has no box
};

}  // namespace mdgpu
