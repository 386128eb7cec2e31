// Chooses the halo, and exchanges its positions and forces.
#include "mpi/halo.h"

#include <algorithm>

namespace mdgpu::mpi {

// Only an atom's owner knows that it owns the atom, so every request goes to all ranks. Requests are few,
// since they come only from bonded terms that cross a domain boundary.
void Halo::request(std::vector<int> ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  const auto own = mapped(ids, [&](int id) { return HaloRequest{context_.world.rank(), AtomId{id}}; });
  const std::vector<HaloRequest> all = context_.world.gather(own, MpiCommunicator::To::all);
  halo_requests_.upload(all);
  request_count_ = static_cast<int>(all.size());
}

Halo::Reach Halo::choose(const Decomposition& decomposition, const Cell& cell, double range) {
  MpiCommunicator& world = context_.world;
  Backend& backend = context_.backend;
  backend.run(ForgetAtoms{store_.atoms(), store_.atoms().owned});

  const Bounds block = lattice_bounds(decomposition.blocks()[world.rank()], cell);
  const Vec3i frame = frame_origin(block, cell);
  overhang_.clear();
  backend.run(MeasureOverhang{store_.atoms(), frame, block, overhang_.data()});
  const Overhang overhang = overhang_.download()[0];
  const Bounds own{block.low - overhang.below.as<int32_t>(), block.high + overhang.above.as<int32_t>()};
  const auto bounds = world.all_gather(store_.atoms().owned > 0 ? std::optional(own) : std::nullopt);

  std::vector<Zone> zones;
  for (int other = 0; other < world.size(); ++other)
    if (const auto& theirs = bounds[other]; theirs && decomposition.imports(other, world.rank()))
      add_zones(other, *theirs, own, cell, range, zones);
  zones_.upload(zones);
  const std::vector<int> counts = exports_.choose(ChooseHalo{store_.atoms(),
                                                             zones_.data(),
                                                             static_cast<int>(zones.size()),
                                                             range,
                                                             halo_requests_.data(),
                                                             request_count_,
                                                             {}},
                                                  world.size());
  const std::vector<Route> sends = routes_of(counts);
  std::vector<Route> receives = routes_of(world.all_to_all(counts));
  const auto unpaired = std::partition(receives.begin(), receives.end(), [&](const Route& route) {
    return decomposition.imports(world.rank(), route.rank);
  });

  export_count_ = total_of(sends);
  store_.set_halo(total_of(receives));
  rebuild_channel_.plan(sends, receives, sizeof(HaloAtom));
  backend.run(PackHalo{store_.atoms(), export_count_, exports_.chosen().data(),
                       rebuild_channel_.outbox<HaloAtom>(), nullptr});
  rebuild_channel_.exchange();
  backend.run(UnpackHalo{store_.atoms(), rebuild_channel_.inbox<HaloAtom>(), nullptr});
  relay_.plan(sends, receives, sizeof(Vec3d), sizeof(Vec3<Force>));
  return {window_around(own, frame, cell, range),
          store_.atoms().owned + total_of({receives.begin(), unpaired})};
}

void Halo::send_positions() {
  context_.backend.run(PackHalo{store_.atoms(), export_count_, exports_.chosen().data(), nullptr,
                                relay_.there.outbox<Vec3d>()});
  relay_.there.start();
}

void Halo::take_positions() {
  context_.backend.run(UnpackHalo{store_.atoms(), nullptr, relay_.there.inbox<Vec3d>()});
}

void Halo::return_forces() {
  context_.backend.run(PackForces{store_.atoms(), relay_.back.outbox<Vec3<Force>>()});
  relay_.back.start();
}

void Halo::take_forces() {
  context_.backend.run(
      AddForces{store_.atoms(), export_count_, exports_.chosen().data(), relay_.back.inbox<Vec3<Force>>()});
}

}  // namespace mdgpu::mpi
