// Sets up the force terms on a back end, and puts them in order.
#include "engine/forces.h"

namespace mdgpu {

Forces::Forces(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
               const Atoms& atoms)
    : backend_(backend),
      atoms_(atoms),
      bins_(backend, BinStore::shape_for(state.cell, atoms.count, 8), 1, atoms.count),
      clusters_(atoms.count / backend.cluster_size() + bins_.bins().shape.x * bins_.bins().shape.y),
      slot_at_(backend, clusters_ * backend.cluster_size()),
      place_of_(backend, atoms.count),
      lj_(backend, system.pair_tables.lj),
      first_exclusion_(backend, system.pair_tables.first_exclusion),
      exclusion_(backend, system.pair_tables.exclusion),
      mesh_model_{state.grid, settings.spline_order, static_cast<float>(settings.ewald_coefficient)},
      mesh_(backend.make_mesh_forces(mesh_model_, atoms)),
      terms_(std::apply([&](const auto&... lists) { return std::tuple{Buffer(backend, lists)...}; },
                        system.bonded.lists)),
      bonded_table_(backend, system.bonded.table) {
  PairModel model = system.pair_model;
  model.lj = lj_.data();
  model.first_exclusion = first_exclusion_.data();
  model.exclusion = exclusion_.data();
  pairs_ = backend.make_pair_forces(model, atoms, columns());
}

void Forces::add(Detail detail) {
  BondedSums* sums = detail >= Detail::virial ? &atoms_.control->totals.bonded : nullptr;
  const BondedForces bonded = std::apply(
      [&](const auto&... lists) {
        return BondedForces{
            {lists.data(), static_cast<int>(lists.size())}..., atoms_, bonded_table_.data(), sums};
      },
      terms_);
  // PME is a chain of small kernels, and the longer path through a step.
  backend_.side_by_side([&] { mesh_->add_forces(detail); },
                        [&] {
                          backend_.when_raised(&atoms_.control->list.stale, [&] { rebuild_list(); });
                          pairs_->add_forces(detail);
                        },
                        [&] { backend_.run(bonded); });
}

void Forces::set_grid(const Vec3i& grid) {
  if (grid == mesh_model_.size) return;
  backend_.forget_recordings();
  mesh_model_.size = grid;
  mesh_.reset();
  mesh_ = backend_.make_mesh_forces(mesh_model_, atoms_);
}

Columns Forces::columns() const {
  return {bins_.bins(), backend_.cluster_size(), clusters_, slot_at_.data(), place_of_.data()};
}

void Forces::rebuild_list() {
  backend_.run(ClearColumns{columns(), atoms_.control});
  backend_.run(BinAtoms{columns(), atoms_});
  bins_.accumulate();
  backend_.run(PlaceAtoms{columns(), atoms_.count});
  pairs_->search();
}

}  // namespace mdgpu
