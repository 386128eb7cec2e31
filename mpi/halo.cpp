// Chooses the halo, and exchanges its positions and forces.
#include "mpi/halo.h"

#include <algorithm>

namespace mdgpu::mpi {

const std::vector<std::optional<Bounds>>& Halo::measure(const Decomposition& decomposition,
                                                        const Cell& cell) {
  const Bounds block = lattice_bounds(decomposition.blocks()[world_.rank()], cell);
  frame_ = frame_origin(block, cell);
  overhang_.clear();
  start_.reserve(store_.owned());
  start_point_.reserve(store_.owned());
  backend_.run(MeasureOverhang{store_.atoms(), frame_, block, overhang_.data(), start_point_.data()});
  const Overhang overhang = overhang_.download()[0];
  const Bounds own{block.low - overhang.below.as<int32_t>(), block.high + overhang.above.as<int32_t>()};
  return bounds_ = world_.all_gather(store_.owned() > 0 ? std::optional(own) : std::nullopt);
}

// Only an atom's owner knows that it owns the atom, so every request goes to all ranks. Requests are few,
// since they come only from bonded terms that cross a domain boundary.
void Halo::request(const std::vector<int>& ids) {
  const auto own = mapped(ids, [&](int id) { return HaloRequest{world_.rank(), AtomId{id}}; });
  const std::vector<HaloRequest> all = world_.gather(own, MpiCommunicator::To::all);
  halo_requests_.upload(all);
  request_count_ = static_cast<int>(all.size());
}

Window Halo::choose(const Decomposition& decomposition, const StepState& step_state, double margin,
                    double growth) {
  const Cell& cell = step_state.cell;
  const double reach = step_state.list.cutoff + margin;
  const Bounds own =
      bounds_[world_.rank()].value_or(lattice_bounds(decomposition.blocks()[world_.rank()], cell));
  backend_.run(ForgetAtoms{store_.atoms(), store_.owned()});

  std::vector<Zone> zones;
  for (int other = 0; other < world_.size(); ++other)
    if (const auto& theirs = bounds_[other]; theirs && decomposition.imports(other, world_.rank()))
      add_zones(other, *theirs, own, cell, reach, zones);
  zones_.upload(zones);
  const HaloLimits limits{
      {world_.rank(), in_angstroms(own.low), in_angstroms(own.high)},
      zones_.data(),
      static_cast<int>(zones.size()),
      reach,
      {from_lattice(cell.lattice[0]), from_lattice(cell.lattice[1]), from_lattice(cell.lattice[2])}};
  limits_.upload({limits});
  const std::vector<int> counts = exports_.choose(ChooseHalo{store_.atoms(),
                                                             limits,
                                                             start_point_.data(),
                                                             start_.data(),
                                                             halo_requests_.data(),
                                                             request_count_,
                                                             {}},
                                                  world_.size());
  const std::vector<Route> sends = routes_of(counts);
  std::vector<Route> receives = routes_of(world_.all_to_all(counts));
  // The atoms that take part in pairs come first. The rest serve only bonded terms.
  const auto unpaired = std::partition(receives.begin(), receives.end(), [&](const Route& route) {
    return decomposition.imports(world_.rank(), route.rank);
  });

  export_count_.set(total_of(sends));
  import_count_.set(total_of(receives));
  store_.set_halo(import_count_.value());
  relay_.plan(sends, receives, sizeof(Vec3d), sizeof(Vec3<Force>));
  migration_channel_.plan(sends, receives, sizeof(AtomParameters));
  backend_.run(PackHalo{store_.atoms(), export_count_.value(), exports_.chosen().data(),
                        migration_channel_.outbox<AtomParameters>()});
  migration_channel_.exchange({kLists, kLists});
  backend_.run(UnpackHalo{store_.atoms(), import_count_.count(), migration_channel_.inbox<AtomParameters>()});

  const HaloState halo{cell.brick(),
                       window_around(own, frame_, cell, step_state.list.range + margin / 2),
                       static_cast<float>(margin / 2),
                       static_cast<float>(growth),
                       store_.owned() + total_of({receives.begin(), unpaired}),
                       0};
  const uint64_t drift_and_ageing[] = {0, 1};  // A new halo needs a new neighbour list.
  backend_.upload(&store_.step_state()->halo, &halo, sizeof halo);
  backend_.upload(&store_.step_state()->drift, drift_and_ageing, sizeof drift_and_ageing);
  return halo.window;
}

void Halo::exchange_positions(const Work& meanwhile) {
  const auto fill = [&](const Outbox& outbox) {
    backend_.run(ExportPositions{store_.atoms(), limits_.data(), start_point_.data(), start_.data(),
                                 export_count_.count(), exports_.chosen().data(), outbox});
  };
  if (meanwhile) {
    relay_.there.start(kUpdate, fill);
    meanwhile();
    relay_.there.finish({kUpdate, kHaloWait});
  } else {
    relay_.there.exchange({kUpdate, kHaloWait}, fill);
  }
  backend_.run(ImportPositions{store_.atoms(), import_count_.count(), relay_.there.inbox<Vec3d>()});
}

void Halo::return_forces(const Atoms& atoms) {
  relay_.back.start(kPairs, [&](const Outbox& outbox) {
    backend_.run(PackForces{atoms, import_count_.count(), outbox});
  });
}

void Halo::receive_forces(const Atoms& atoms, bool precedes_all_reduce) {
  relay_.back.finish({backend_.is_gpu() ? kPme : kPairs, kHaloWait});
  backend_.run(AddForces{atoms, export_count_.count(), exports_.chosen().data(),
                         relay_.back.inbox<Vec3<Force>>(), precedes_all_reduce});
}

}  // namespace mdgpu::mpi
