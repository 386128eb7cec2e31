// Sorts the atoms into columns, for the search that builds the neighbour list.
#include "engine/dynamics/pair_store.h"

namespace mdgpu {
namespace {

// At the edge of a domain some columns are nearly empty, and would give tall clusters with long neighbour
// lists. Clusters are therefore cut off at this height, which is twice that of a GPU's cluster in a liquid.
constexpr double kTallestCluster = 16;  // Å

}  // namespace

PairStore::PairStore(Backend& backend, const System& system)
    : backend_(backend),
      system_atoms_(system.atom_count()),
      lj_(backend, system.lj_table),
      first_exclusion_(backend, system.connectivity.exclusions.firsts()),
      exclusion_(backend,
                 mapped(system.connectivity.exclusions.values(), [](int id) { return AtomId{id}; })) {
  PairModel model = system.pair_model;
  model.lj = lj_.data();
  model.first_exclusion = first_exclusion_.data();
  model.exclusion = exclusion_.data();
  forces_ = backend.make_pair_forces(model);
}

void PairStore::lay_out(const Atoms& atoms, const Cell& cell, const Vec3i& extent, double widest_cluster) {
  const Vec3i shape = BinStore::shape_for(extent, cell.volume / system_atoms_, 8);
  const int sets = atoms.count > atoms.owned ? 2 : 1, size = backend_.cluster_size();
  widest_span_ =
      static_cast<int>(fmin(shape.z, fmax(8, widest_cluster * kLatticeScale * shape.z / extent.z)));
  const int most = atoms.count / size + sets * shape.x * shape.y * divide_up(shape.z, widest_span_);
  bins_.lay_out(shape, sets, atoms.count);
  slot_at_.reserve(static_cast<size_t>(most) * size);
  place_of_.reserve(atoms.count);
  atoms_ = atoms;
  columns_ = {bins_.bins(), size, sets, most, most, slot_at_.data(), place_of_.data()};
}

void PairStore::sort(int paired, const Window& window) {
  backend_.run(ClearColumns{columns_, atoms_.step_state, window});
  backend_.run(BinAtoms{columns_, atoms_, paired});
  backend_.run(PadColumns{columns_, widest_span_});
  bins_.accumulate();
  backend_.run(PlaceAtoms{columns_, atoms_.count});
}

void PairStore::lay_out(const Atoms& atoms, const Cell& cell) {
  lay_out(atoms, cell, cell.brick(), INFINITY);
  forces_->bind(atoms_, columns_);
}

void PairStore::refresh() {
  forces_->refresh(atoms_.step_state->list, [&] {
    sort(atoms_.count, {});
    search();
  });
}

void PairStore::search() {
  forces_->search();
  backend_.lap("SearchPairs");
}

void PairStore::rebuild(const Atoms& atoms, int paired, const Cell& cell, const Window& window) {
  lay_out(atoms, cell, window.extent, kTallestCluster);
  sort(paired, window);
  columns_.own_clusters = bins_.read_start(columns_.bins.count()) / columns_.cluster_size;
  columns_.clusters = bins_.read_start(columns_.sets * columns_.bins.count()) / columns_.cluster_size;
  forces_->bind(atoms_, columns_);
  do search();
  while (forces_->enlarge());
}

}  // namespace mdgpu
