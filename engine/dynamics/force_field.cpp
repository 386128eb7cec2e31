// Arranges the parts of the force field in three branches, which a GPU runs concurrently.
#include "engine/dynamics/force_field.h"

#include "kernels/implicit/set_charges.h"

namespace mdgpu {

ForceField::ForceField(Backend& backend, const System& system, const ForceSettings& settings,
                       const AtomStore& store, Communicator& communicator)
    : backend_(backend),
      settings_(settings),
      store_(store),
      terms_(std::apply([&](const auto&... lists) { return std::tuple{Buffer(backend, lists)...}; },
                        system.bonded.lists)),
      table_(backend, system.bonded.table) {
  if (system.is_periodic())
    pairs_.emplace(backend, system);
  else
    tiles_.emplace(backend, system, store.step_state(), communicator);
}

// PME is a chain of small kernels and takes longest, so the first branch (the pairs) has a lower priority.
void ForceField::add_forces(Detail detail, ForceGroups groups, const HaloWork* halo) {
  const bool energies = detail == Detail::energy, pairs = groups & kPairForces;
  if (tiles_) tiles_->load_positions(store_.atoms());
  backend_.side_by_side(
      [&] {
        if (pairs_ && !halo) pairs_->refresh();
        if (pairs && pairs_) pairs_->add_forces(detail, PairSet::own, halo ? halo->during_own_pairs : Work{});
        if (pairs && tiles_) tiles_->sum_pairs(energies);
        if (halo) halo->after_own_pairs();
      },
      [&] {
        if (halo) halo->receive_positions();
        if (halo && pairs) pairs_->add_forces(detail, PairSet::halo, halo->during_halo_pairs);
        add_bonded_forces(detail, groups);
        if (halo) halo->return_forces();
      },
      [&] {
        if (!(groups & kLongRange)) return;
        if (halo) return halo->shared_pme();
        tiles_ ? tiles_->sum_surface(energies) : pme_->add_forces(detail, PmeCharges::of(store_.atoms()));
      });
  if (tiles_) tiles_->add_to_forces(store_.atoms());
}

void ForceField::add_bonded_forces(Detail detail, ForceGroups groups) {
  BondedSpans terms = kept_terms_;
  const auto keep = [&]<class... Terms>(ForceGroups group) {
    if (!(groups & group)) ((terms.TermSpan<Terms>::count = 0), ...);
  };
  keep.operator()<Bond, Angle, UreyBradley, Improper>(kBondsAndAngles);
  keep.operator()<Dihedral, CorrectionMap>(kTorsions);
  keep.operator()<Pair14, DistantExclusion>(kPairForces);
  backend_.run(BondedForces{terms, store_.atoms(), table_.data(),
                            detail >= Detail::virial ? &store_.step_state()->totals.bonded : nullptr});
}

void ForceField::set_charges(const std::vector<double>& charges) {
  charges_.upload(charges);
  backend_.run(SetCharges{charges_.data(), store_.atoms(), all_terms(), tiles_ ? tiles_->tiles() : Tiles{},
                          tiles_ ? sqrt(settings_.solvent->inner_dielectric) : 1});
}

void ForceField::set_grid(const Vec3i& grid) {
  backend_.forget_recordings();
  pme_.reset();
  pme_ = backend_.make_pme_forces(pme_model(grid), nullptr);
}

BondedSpans ForceField::all_terms() const {
  return std::apply(
      [](const auto&... lists) {
        return BondedSpans{{lists.data(), static_cast<int>(lists.size()), nullptr}...};
      },
      terms_);
}

void ForceField::keep_terms(const int* chosen, std::span<const int> counts) {
  auto count = counts.begin();
  const auto next = [&]<class Term>(const Buffer<Term>& list) {
    const TermSpan<Term> span{list.data(), *count, chosen};
    chosen += *count++;
    return span;
  };
  kept_terms_ = std::apply([&](const auto&... lists) { return BondedSpans{next(lists)...}; }, terms_);
}

}  // namespace mdgpu
