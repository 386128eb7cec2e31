// Exchanges the pieces of the PME grid between the stages of its computation.
#include "mpi/shared_pme.h"

#include <algorithm>

namespace mdgpu::mpi {

std::vector<Route> SharedPme::Pieces::set(const MpiCommunicator& world,
                                          const std::function<std::vector<GridBox>(int)>& boxes_for) {
  std::vector<GridPiece> pieces;
  std::vector<int> words(world.size());
  int64_t offset = 0;
  for (int rank = 0; rank < world.size(); offset += words[rank++]) {
    if (rank == world.rank()) continue;
    for (const GridBox& box : boxes_for(rank)) {
      if (smallest(box.size) == 0) continue;
      pieces.push_back({box, offset + words[rank]});
      words[rank] += box.size.x * box.size.y * box.size.z;
    }
  }
  list.upload(pieces);
  count.set(static_cast<int>(pieces.size()));
  return routes_of(words);
}

void SharedPme::set_model(const PmeModel& model) {
  transport_.backend().forget_recordings();
  model_ = model;
  model_.own_slabs = slabs_of(world_.rank());
  forces_.reset();
  forces_ = transport_.backend().make_pme_forces(model_);
  const auto waves = [&](const Range& with_planes, const Range& with_rows) {
    const Range planes = model_.planes(with_planes), rows = model_.rows(with_rows);
    return std::vector{GridBox{{planes.first, rows.first, 0},
                               {planes.size(), rows.size(), forces_->words_in_row_of_waves()}}};
  };
  const Range own = model_.own_slabs;
  waves_.relay.plan(waves_.outward.set(world_, [&](int rank) { return waves(own, slabs_of(rank)); }),
                    waves_.inward.set(world_, [&](int rank) { return waves(slabs_of(rank), own); }), 4, 4);
}

void SharedPme::choose(std::span<const std::optional<Bounds>> bounds, const Cell& cell, double free_move) {
  const auto box_of = [&](int rank) {
    const std::optional<Bounds>& atoms = bounds[rank];
    return atoms ? grid_box_around(*atoms, cell, free_move, model_) : GridBox{};
  };
  const auto parts = [&](const GridBox& box, const Range& slabs) {
    return parts_in(box, model_.planes(slabs), model_.size.x);
  };
  box_ = box_of(world_.rank());
  charges_.relay.plan(
      charges_.outward.set(world_, [&](int rank) { return parts(box_, slabs_of(rank)); }),
      charges_.inward.set(world_, [&](int rank) { return parts(box_of(rank), model_.own_slabs); }), 4, 4);
}

void SharedPme::send(GridMove move, const Pieces& pieces, Channel& channel, int before) {
  forces_->move(move, pieces.view(), channel.outbox<int32_t>());
  channel.start(before);
}

void SharedPme::receive(GridMove move, const Pieces& pieces, Channel& channel, Laps laps) {
  channel.finish(laps);
  forces_->move(move, pieces.view(), channel.inbox<int32_t>());
}

void SharedPme::spread() {
  forces_->spread(store_.atoms(), {box_.first.x, box_.first.x + box_.size.x});
  send(GridMove::take_charges, charges_.outward, charges_.relay.there, laps_.before);
}

void SharedPme::transform(Detail detail) {
  const Laps first = transport_.backend().is_gpu() ? Laps{kLists, kNoLap} : laps_;
  receive(GridMove::add_charges, charges_.inward, charges_.relay.there, first);
  if (has_slab()) {
    const bool transposes = model_.own_slabs.size() < model_.slabs;
    const auto transpose = [&](const Pieces& sent, const Pieces& received, Channel& channel) {
      if (!transposes) return;
      send(GridMove::pack_waves, sent, channel, laps_.before);
      receive(GridMove::unpack_waves, received, channel, laps_);
    };
    forces_->transform_planes();
    transpose(waves_.outward, waves_.inward, waves_.relay.there);
    forces_->convolve_rows(detail, store_.step_state());
    transpose(waves_.inward, waves_.outward, waves_.relay.back);
    forces_->transform_planes_back(store_.step_state());
  }
  send(GridMove::pack_potential, charges_.inward, charges_.relay.back, laps_.before);
}

void SharedPme::gather() {
  receive(GridMove::unpack_potential, charges_.outward, charges_.relay.back, {kPairs, kPmeWait});
  forces_->gather(store_.atoms());
}

void SharedPme::disconnect() {
  charges_.relay.disconnect();
  waves_.relay.disconnect();
}

}  // namespace mdgpu::mpi
