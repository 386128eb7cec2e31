// The force field: the bonded terms, and either the pairs inside the cutoff and PME in a periodic box, or the
// non-bonded forces of a system without a box (tile_store.h). Every kind of domain evaluates its forces
// through this class.
#pragma once

#include "engine/dynamics/pair_store.h"
#include "engine/dynamics/tile_store.h"

namespace mdgpu {

// Bits that choose a part of the forces. Forces are summed as integers, so the parts add up to the whole
// exactly.
using ForceGroups = unsigned;
inline constexpr ForceGroups kBondsAndAngles = 1,  // with Urey-Bradley terms and CHARMM's impropers
    kTorsions = 2,                                 // dihedrals and correction maps
    kPairForces = 4,                               // inside the cutoff, 1-4, and generalised Born
    kLongRange = 8,                                // reciprocal sum and dispersion tail, or surface area
    kMethodForces = 16, kAllForces = 31;

// The communication that a rank does at set points of a force evaluation, when it owns only a part of a
// periodic system.
struct HaloWork {
  Work during_own_pairs, after_own_pairs;
  Work receive_positions, during_halo_pairs, return_forces;
  Work shared_pme;  // replaces the force field's own PME
};

class ForceField {
 public:
  // Without a box, the ranks of the communicator share the sums over pairs.
  ForceField(Backend& backend, const System& system, const ForceSettings& settings, const AtomStore& store,
             Communicator& communicator);

  // The next three functions queue their work. The caller must sort the atoms after set_charges.
  void add_forces(Detail detail, ForceGroups groups, const HaloWork* halo = nullptr);
  void set_charges(const std::vector<double>& charges);
  void set_grid(const Vec3i& grid);

  PmeModel pme_model(const Vec3i& grid) const {
    return {grid, settings_.spline_order, static_cast<float>(settings_.ewald_coefficient)};
  }
  std::optional<PairStore>& pairs() { return pairs_; }
  const std::optional<TileStore>& tiles() const { return tiles_; }

  BondedSpans all_terms() const;
  // Restricts later evaluations to some bonded terms. `chosen`, in the back end's memory, lists their indices
  // for one kind of term after another, and `counts` gives the number of each kind.
  void keep_terms(const int* chosen, std::span<const int> counts);

 private:
  void add_bonded_forces(Detail detail, ForceGroups groups);

  template <class... Terms>
  using TermBuffers = std::tuple<Buffer<Terms>...>;

  Backend& backend_;
  ForceSettings settings_;
  const AtomStore& store_;
  BondedSpans::As<TermBuffers> terms_;
  BondedSpans kept_terms_ = all_terms();
  Buffer<double> table_, charges_{backend_};
  std::optional<PairStore> pairs_;  // if the system is periodic
  std::unique_ptr<PmeForces> pme_;
  std::optional<TileStore> tiles_;  // if the system has no box
};

}  // namespace mdgpu
