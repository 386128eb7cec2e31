// Chooses the halo, and exchanges its positions and forces.
#include "mpi/halo.h"

#include <algorithm>

namespace mdgpu::mpi {

void Halo::measure(const Decomposition& decomposition, const Cell& cell) {
  block_ = lattice_bounds(decomposition.blocks()[world_.rank()], cell);
  frame_ = frame_origin(block_, cell);
  start_.make_room(store_.owned());
  start_points_.make_room(store_.owned());
  backend_.run(MeasureOverhang{
      store_.atoms(), store_.groups(), frame_, block_, overhang_.data(), {start_points_.data()}});
  backend_.queue_download(&measured_, overhang_.data(), sizeof measured_);
}

// Only an atom's owner knows that it owns the atom, so every request goes to all ranks. Requests are few,
// since they come only from bonded terms that cross a domain boundary.
const std::vector<std::optional<Bounds>>& Halo::announce(const std::vector<int>& needed) {
  struct Header {
    std::optional<Bounds> bounds;
    int requests;
  };
  const Bounds own{block_.low - measured_.below.as<int32_t>(), block_.high + measured_.above.as<int32_t>()};
  const std::vector<Header> headers = world_.all_gather(
      Header{store_.owned() > 0 ? std::optional(own) : std::nullopt, static_cast<int>(needed.size())});
  const auto own_requests = mapped(needed, [&](int id) { return HaloRequest{world_.rank(), AtomId{id}}; });
  const std::vector<HaloRequest> requests =
      world_.gather(own_requests, mapped(headers, &Header::requests), MpiCommunicator::To::all);
  halo_requests_.upload(requests);
  request_count_ = static_cast<int>(requests.size());
  overhang_.clear();  // for the next time, since it here joins a batch of copies
  return bounds_ = mapped(headers, &Header::bounds);
}

Window Halo::choose(const Decomposition& decomposition, const StepState& step_state, double margin,
                    double growth) {
  const Cell& cell = step_state.cell;
  const double reach = step_state.list.cutoff + margin;
  const Bounds own = bounds_[world_.rank()].value_or(block_);
  if (store_.halo() > 0) backend_.run(ForgetAtoms{store_.atoms(), store_.owned()});

  std::vector<Zone> zones;
  for (int other = 0; other < world_.size(); ++other)
    if (const auto& theirs = bounds_[other]; theirs && decomposition.imports(other, world_.rank()))
      add_zones(other, *theirs, own, cell, reach, zones);
  // An atom that leaves the brick only to come back into the same block has not strayed.
  Zone own_zone{world_.rank(), in_angstroms(own.low), in_angstroms(own.high)};
  decomposition.extend(own_zone, cell);
  for (Zone& zone : zones) decomposition.extend(zone, cell);
  zones_.upload(zones);
  const HaloLimits limits{
      own_zone,
      zones_.data(),
      static_cast<int>(zones.size()),
      reach,
      margin,
      {from_lattice(cell.lattice[0]), from_lattice(cell.lattice[1]), from_lattice(cell.lattice[2])}};
  limits_.upload({limits});
  send_lists_.start(ChooseHalo{store_.atoms(),
                               limits,
                               {start_points_.data()},
                               start_.data(),
                               halo_requests_.data(),
                               request_count_,
                               {}});
  backend_.wait();
  const std::vector<int> counts = send_lists_.finish();
  const std::vector<Route> sends = routes_of(counts);
  std::vector<Route> receives = routes_of(world_.all_to_all(counts));
  // The atoms that take part in pairs come first. The rest serve only bonded terms.
  const auto unpaired = std::partition(receives.begin(), receives.end(), [&](const Route& route) {
    return decomposition.imports(world_.rank(), route.rank);
  });

  export_count_.set(total_of(sends));
  import_count_.set(total_of(receives));
  store_.set_halo(import_count_.value());
  migration_channel_.plan(sends, receives, sizeof(AtomParameters),
                          [&] { relay_.plan(sends, receives, sizeof(Vec3d), sizeof(Vec3<Force>)); });
  exports_.make_room(export_count_.value());
  const HaloState halo{cell.brick(),
                       window_around(own, frame_, cell, step_state.list.range + margin / 2),
                       static_cast<float>(margin / 2),
                       static_cast<float>(growth),
                       store_.owned() + total_of({receives.begin(), unpaired}),
                       {}};
  const uint64_t drift_and_ageing[] = {0, 0, 1};  // A new halo needs a new neighbour list.
  backend_.upload(&store_.step_state()->halo, &halo, sizeof halo);
  backend_.upload(&store_.step_state()->drift, drift_and_ageing, sizeof drift_and_ageing);

  backend_.run(PackHalo{store_.atoms(), send_lists_.lists(), exports_.data(),
                        migration_channel_.outbox<AtomParameters>()});
  migration_channel_.exchange({kLists, kLists});
  backend_.run(UnpackHalo{store_.atoms(), import_count_.count(), migration_channel_.inbox<AtomParameters>()});
  return halo.window;
}

void Halo::exchange_positions(const Work& meanwhile) {
  const auto fill = [&](const Outbox& outbox) {
    backend_.run(ExportPositions{store_.atoms(),
                                 limits_.data(),
                                 {start_points_.data()},
                                 start_.data(),
                                 export_count_.count(),
                                 exports_.data(),
                                 outbox});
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

void Halo::return_forces(const Atoms& atoms, bool has_all_reduce) {
  relay_.back.start(kPairs, [&](const Outbox& outbox) {
    backend_.run(
        PackForces{atoms, import_count_.count(), {has_all_reduce, transport_.joins_peers()}, outbox});
  });
}

void Halo::add_returned_forces(const Atoms& atoms, bool has_all_reduce) {
  backend_.run(AddForces{atoms,
                         export_count_.count(),
                         {has_all_reduce, transport_.joins_peers()},
                         exports_.data(),
                         relay_.back.inbox<Vec3<Force>>()});
}

}  // namespace mdgpu::mpi
