// Exchanges the pieces of the PME grid between the stages of its computation.
#include "mpi/shared_pme.h"

#include <algorithm>

namespace mdgpu::mpi {

std::vector<Route> SharedPme::Pieces::set(const MpiCommunicator& world,
                                          const std::function<std::vector<GridBox>(int)>& boxes_for) {
  std::vector<GridPiece> pieces;
  std::vector<int> words(world.size());
  int64_t offset = 0;
  int runs = 0;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (rank == world.rank()) continue;
    for (const GridBox& box : boxes_for(rank)) {
      if (box.size.x * box.size.y == 0) continue;
      pieces.push_back({box, offset + words[rank], runs});
      runs += box.size.x * box.size.y;
      words[rank] += box.size.x * box.size.y * box.size.z;
    }
    offset += words[rank];
  }
  list.upload(pieces);
  count.set(static_cast<int>(pieces.size()));
  return routes_of(words);
}

void SharedPme::set_model(const PmeModel& model) {
  transport_.backend().forget_recordings();
  model_ = decomposition_.share_of(world_.rank(), model);
  forces_.reset();
  forces_ = transport_.backend().make_pme_forces(model_);
  kept_.clear();
}

void SharedPme::choose(std::span<const std::optional<Bounds>> bounds, const Cell& cell, double free_move,
                       double growth) {
  constexpr size_t kWordBytes = sizeof(int32_t);
  const auto box_of = [&](int rank) {
    const std::optional<Bounds>& atoms = bounds[rank];
    return atoms ? grid_box_around(*atoms, cell, free_move, model_) : GridBox{};
  };
  const auto parts = [&](const GridBox& box, int rank) {
    return parts_in(box, model_of(rank).planes(), model_.size.x);
  };
  box_ = box_of(world_.rank());
  charges_.relay.plan(
      charges_.outward.set(world_, [&](int rank) { return parts(box_, rank); }),
      charges_.inward.set(world_, [&](int rank) { return parts(box_of(rank), world_.rank()); }), kWordBytes,
      kWordBytes);

  const std::vector<int> kept = kept_waves(model_, cell, growth);
  if (std::exchange(kept_, kept) == kept) return;
  waves_.relay.plan(
      waves_.outward.set(world_, [&](int rank) { return waves_between(model_, model_of(rank), kept); }),
      waves_.inward.set(world_, [&](int rank) { return waves_between(model_of(rank), model_, kept); }),
      kWordBytes, kWordBytes);
}

// A GPU awaits the other ranks in the kernel that sends.
void SharedPme::send(GridValues values, const Pieces& sent, const Pieces& received, Channel& channel) {
  const Channel::Fill fill = [&](const Outbox& outbox) { forces_->pack(values, sent.view(), outbox); };
  is_gpu() ? channel.exchange({kPme, kPmeWait}, fill) : channel.start(kPme, fill);
  awaited_ = {values, &received, &channel};
}

void SharedPme::transpose(const Pieces& sent, const Pieces& received, Channel& channel) {
  has_slab() && model_.share.of > 1 ? send(GridValues::waves, sent, received, channel) : lap_on_cpu(kPme);
}

void SharedPme::receive() {
  lap_on_cpu(kPairs);
  const auto [values, pieces, channel] = std::exchange(awaited_, {});
  if (!channel) return;
  if (!is_gpu()) channel->finish({kNoLap, kPmeWait});
  forces_->unpack(values, pieces->view(), channel->inbox<int32_t>());
}

void SharedPme::spread() {
  forces_->spread(PmeCharges::of(store_.atoms()), {box_.first.x, box_.first.x + box_.size.x});
}

void SharedPme::send_charges() {
  send(GridValues::charges, charges_.outward, charges_.inward, charges_.relay.there);
}

void SharedPme::transform_planes() {
  receive();
  if (has_slab()) forces_->transform_planes(&store_.step_state()->cell);
  transpose(waves_.outward, waves_.inward, waves_.relay.there);
}

void SharedPme::convolve_rows(Detail detail) {
  receive();
  StepState* const step_state = store_.step_state();
  if (has_slab())
    forces_->convolve_rows(&step_state->cell, detail >= Detail::virial ? &step_state->totals.pme : nullptr);
  transpose(waves_.inward, waves_.outward, waves_.relay.back);
}

void SharedPme::transform_planes_back() {
  receive();
  if (has_slab()) forces_->transform_planes_back();
  send(GridValues::potential, charges_.inward, charges_.outward, charges_.relay.back);
}

void SharedPme::gather() {
  receive();
  forces_->gather(store_.atoms());
  lap_on_cpu(kPme);
}

void SharedPme::disconnect() {
  charges_.relay.disconnect();
  waves_.relay.disconnect();
}

}  // namespace mdgpu::mpi
