// Exchanges the pieces of the PME grid between the stages of its computation.
#include "mpi/shared_pme.h"

#include <algorithm>

namespace mdgpu::mpi {
namespace {

constexpr size_t kWordBytes = sizeof(int32_t);

}  // namespace

std::vector<Route> SharedPme::Pieces::set(const MpiCommunicator& world,
                                          const std::function<std::vector<GridBox>(int)>& boxes_for,
                                          const std::function<int64_t(int)>& origin_for) {
  std::vector<GridPiece> pieces;
  std::vector<int> words(world.size());
  int64_t offset = 0;
  int runs = 0;
  for (int rank = 0; rank < world.size(); ++rank) {
    if (rank == world.rank()) continue;
    for (const GridBox& box : boxes_for(rank)) {
      if (box.size.x * box.size.y == 0) continue;
      pieces.push_back({box, rank, runs, offset + words[rank], origin_for ? origin_for(rank) : 0});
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
  forces_ =
      transport_.backend().make_pme_forces(model_, in_place_ ? std::optional(plan_in_place()) : std::nullopt);
  kept_.clear();
}

// Every rank is linked with every rank that has a slab, so the links outlast any migration. Both transposes
// use the same array, and so the same channel.
GridInboxes SharedPme::plan_in_place() {
  std::vector<int> slab_holders, spreaders, transposers;  // among the other ranks
  for (int rank = 0; rank < world_.size(); ++rank) {
    if (rank == world_.rank()) continue;
    if (model_of(rank).share.has_slabs()) slab_holders.push_back(rank);
    if (has_slab()) spreaders.push_back(rank);
  }
  if (has_slab()) transposers = slab_holders;
  const size_t waves = has_slab() ? size_t{2} * model_.size.x * model_.row_count() * model_.row_length() : 0;
  charges_.relay.there.plan_in_place(slab_holders, spreaders,
                                     kWordBytes * world_.size() * model_.points_in(model_.planes()).size());
  charges_.relay.back.plan_in_place(spreaders, slab_holders,
                                    kWordBytes * model_.points_in({0, model_.size.x}).size());
  waves_.relay.there.plan_in_place(transposers, transposers, kWordBytes * waves);
  return {charges_.relay.there.inbox<int32_t>(), waves_.relay.there.inbox<float>(),
          charges_.relay.back.inbox<float>()};
}

// The copies of a rank's planes lie in its inbox in the order of their senders.
int64_t SharedPme::origin_in_inbox(int from, int to) const {
  const Range points = model_.points_in(model_of(to).planes());
  return int64_t{from} * points.size() - points.first;
}

void SharedPme::choose(std::span<const std::optional<Bounds>> bounds, const Cell& cell, double free_move,
                       double growth) {
  const auto box_of = [&](int rank) {
    const std::optional<Bounds>& atoms = bounds[rank];
    return atoms ? grid_box_around(*atoms, cell, free_move, model_) : GridBox{};
  };
  const auto parts = [&](const GridBox& box, int rank) {
    return parts_in(box, model_of(rank).planes(), model_.size.x);
  };
  const auto plan = [&](Relay& relay, const std::vector<Route>& outward, const std::vector<Route>& inward) {
    if (!in_place_) relay.plan(outward, inward, kWordBytes, kWordBytes);
  };
  const int own = world_.rank();
  box_ = box_of(own);
  plan(charges_.relay,
       charges_.outward.set(
           world_, [&](int rank) { return parts(box_, rank); },
           [&](int rank) { return origin_in_inbox(own, rank); }),
       charges_.inward.set(
           world_, [&](int rank) { return parts(box_of(rank), own); },
           [&](int rank) { return origin_in_inbox(rank, own); }));

  const std::vector<int> kept = kept_waves(model_, cell, growth);
  if (std::exchange(kept_, kept) == kept) return;
  plan(waves_.relay,
       waves_.outward.set(world_, [&](int rank) { return waves_between(model_, model_of(rank), kept); }),
       waves_.inward.set(world_, [&](int rank) { return waves_between(model_of(rank), model_, kept); }));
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
  transpose(waves_.inward, waves_.outward, in_place_ ? waves_.relay.there : waves_.relay.back);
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
