// The force field: bonded terms, and either pairs and PME in a periodic box, or the tiles of a system without
// one. Every kind of domain evaluates it through this class.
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
    kLongRange = 8,                                // PME's grid and the dispersion tail, or the surface
    kMethodForces = 16, kAllForces = 31;

// What a rank does at set points of an evaluation, when it has only a part of a periodic system.
struct HaloWork {
  Work during_own_pairs, after_own_pairs;
  Work receive_positions, during_halo_pairs, return_forces;
  Work shared_pme;  // in place of the force field's own grid
};

class ForceField {
 public:
  // Without a box, the ranks of the communicator share the sums over pairs.
  ForceField(Backend& backend, const System& system, const ForceSettings& settings, const AtomStore& store,
             Communicator& communicator);

  // These three are queued. The atoms must be sorted after their charges have changed.
  void add_forces(Detail detail, ForceGroups groups, const HaloWork* halo = nullptr);
  void set_charges(const std::vector<double>& charges);
  void set_grid(const Vec3i& grid);

  PmeModel pme_model(const Vec3i& grid) const {
    return {grid, settings_.spline_order, static_cast<float>(settings_.ewald_coefficient)};
  }
  std::optional<PairStore>& pairs() { return pairs_; }
  const std::optional<TileStore>& tiles() const { return tiles_; }

  BondedSpans all_terms() const;
  // From now on only the bonded terms with these indices are evaluated. They are given kind after kind.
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
  std::optional<PairStore> pairs_;  // with a box
  std::unique_ptr<PmeForces> pme_;
  std::optional<TileStore> tiles_;  // without one
};

}  // namespace mdgpu
