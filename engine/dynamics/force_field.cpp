// Arranges the parts of the force field in three branches, which a GPU runs concurrently.
#include "engine/dynamics/force_field.h"

#include <algorithm>
#include <bit>

#include "kernels/implicit/set_charges.h"
#include "kernels/nonbonded/fits.h"

namespace mdgpu {
namespace {

template <class... Terms>
void leave_out(BondedSpans& spans) {
  ((spans.TermSpan<Terms>::count = Count(0)), ...);
}

}  // namespace

// The CPU transforms each plane and each row by itself, so any number of slabs gives the same bits. On a GPU
// the bits depend on that number, so it follows from the grid alone. Each slab must fill the card.
PmeModel pme_model(bool on_gpu, const ForceSettings& settings, const Vec3i& grid) {
  constexpr int64_t kMostGpuSlabs = 8;
  const auto gpu_slabs = static_cast<int>(std::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(int64_t{grid.x} * grid.y * grid.z / settings.gpu_slab_points, 1, kMostGpuSlabs))));
  const int most_slabs = std::min(grid.x, on_gpu ? grid.y : grid.z) / 2;
  const EwaldSplit split = settings.ewald_split();
  PmeModel model{.size = grid,
                 .order = settings.spline_order,
                 .ewald_coefficient = static_cast<float>(split.beta()),
                 .longest_wave = static_cast<float>(split.longest_wave()),
                 .halved_axis = on_gpu ? 2 : 1,
                 .slabs = on_gpu ? std::min(gpu_slabs, most_slabs) : most_slabs,
                 .is_prolate = split.is_prolate()};
  const auto spectrum = [&](double t) {
    return split.prolate_spectrum((t + 1) / 2 * square(split.longest_wave()));
  };
  if (split.is_prolate()) std::ranges::copy(fit_polynomial(spectrum, kSpectrumTerms), model.spectrum);
  return model;
}

ForceField::ForceField(Backend& backend, const System& system, const ForceSettings& settings,
                       const AtomStore& store, Communicator& communicator, bool is_domain)
    : backend_(backend),
      settings_(settings),
      store_(store),
      terms_(backend, system, is_domain),
      table_(backend, system.bonded.table) {
  if (system.is_periodic())
    pairs_.emplace(backend, system);
  else
    tiles_.emplace(backend, *system.solvent, store.step_state(), communicator);
}

// PME is a chain of small kernels and takes longest, so the first branch (the pairs) has a lower priority.
void ForceField::add_forces(Detail detail, ForceGroups groups) {
  const bool energies = detail == Detail::energy, pairs = groups & kPairForces;
  if (tiles_) tiles_->load_positions(store_.atoms());
  backend_.side_by_side(
      [&] {
        if (pairs_) pairs_->refresh();
        if (pairs && pairs_) pairs_->add_forces(detail, PairSet::own);
        if (pairs && tiles_) tiles_->sum_pairs(store_.atoms(), energies);
      },
      [&] { add_bonded_forces(detail, groups); },
      [&] {
        if (groups & kLongRange) tiles_ ? tiles_->sum_surface(energies) : add_pme_forces(detail);
      },
      {});
  if (tiles_) tiles_->add_to_forces(store_.atoms());
}

// The own pairs need no message, and so hide the messages of the rest. A GPU runs them beside the rest. The
// CPU computes some of them after each stage that sends, so that a rank which is early need not wait.
void ForceField::add_forces(Detail detail, ForceGroups groups, const HaloWork& halo) {
  const bool pairs = groups & kPairForces, has_pme = groups & kLongRange;
  const Work halo_forces = [&] {
    if (pairs) pairs_->add_forces(detail, PairSet::halo, {halo.poll, {}});
    add_bonded_forces(detail, groups);
    halo.return_forces();
  };
  std::vector<Work> stages = has_pme ? halo.transform_grid : std::vector<Work>{};
  if (!backend_.is_gpu()) stages.push_back(halo_forces);
  if (has_pme) stages.push_back(halo.gather);
  const Work all_stages = [&] {
    for (const Work& stage : stages) stage();
  };
  if (backend_.is_gpu()) {
    const Work own_pairs = [&] {
      if (pairs) pairs_->add_forces(detail, PairSet::own);
    };
    return backend_.side_by_side(own_pairs, halo_forces, all_stages, halo.all_reduce);
  }
  stages.push_back(halo.all_reduce);
  pairs ? pairs_->add_forces(detail, PairSet::own, {halo.poll, stages}) : all_stages();
}

void ForceField::add_pme_forces(Detail detail) {
  StepState* const step_state = store_.step_state();
  pme_->find_potential(PmeCharges::of(store_.atoms()), &step_state->cell,
                       detail >= Detail::virial ? &step_state->totals.pme : nullptr);
  pme_->gather(store_.atoms());
}

void ForceField::add_bonded_forces(Detail detail, ForceGroups groups) {
  BondedSpans terms = terms_.own();
  if (!(groups & kBondsAndAngles)) leave_out<Bond, Angle, UreyBradley, Improper>(terms);
  if (!(groups & kTorsions)) leave_out<Dihedral, CorrectionMap>(terms);
  if (!(groups & kPairForces)) leave_out<Pair14, DistantExclusion>(terms);
  backend_.run(BondedForces{terms, store_.atoms(), table_.data(),
                            detail >= Detail::virial ? &store_.step_state()->totals.bonded : nullptr,
                            detail == Detail::energy, settings_.float_energies});
}

void ForceField::add_dihedral_forces() {
  BondedSpans dihedrals{};
  static_cast<TermSpan<Dihedral>&>(dihedrals) = terms_.own();
  backend_.run(BondedForces{dihedrals, store_.dihedral_forces(), table_.data(), nullptr, false});
}

void ForceField::set_charges(const std::vector<double>& charges) {
  charges_.upload(charges);
  apply_charges(charges_.data());
}

void ForceField::add_terms(std::span<const int> atoms) {
  terms_.add(atoms);
  if (charges_.size() > 0) apply_charges(charges_.data());
}

void ForceField::apply_charges(const double* charges) {
  backend_.run(SetCharges{charges, store_.atoms(), terms_.held(), tiles_ ? tiles_->tiles() : Tiles{},
                          tiles_ ? sqrt(settings_.solvent->inner_dielectric) : 1});
}

void ForceField::set_grid(const Vec3i& grid) {
  backend_.forget_recordings();
  pme_.reset();
  pme_ = backend_.make_pme_forces(pme_model(backend_.is_gpu(), settings_, grid), {});
}

}  // namespace mdgpu
