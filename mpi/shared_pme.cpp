// Sends charges to the ranks that hold the PME grid, and brings their forces back.
#include "mpi/shared_pme.h"

#include <algorithm>

namespace mdgpu::mpi {

SharedPme::SharedPme(const RankContext& context, AtomStore& store, std::vector<int> pme_ranks,
                     Stopwatch& watch)
    : context_(context),
      store_(store),
      watch_(watch),
      ranks_(std::move(pme_ranks)),
      slab_(static_cast<int>(std::ranges::find(ranks_, context.world.rank()) - ranks_.begin())) {}

void SharedPme::set_model(const PmeModel& model) {
  model_ = model;
  model_.slab = slab_;
  model_.slabs = static_cast<int>(ranks_.size());
  forces_.reset();
  if (has_slab()) forces_ = context_.backend.make_pme_forces(model_, this);
}

Transposer::Boxes SharedPme::prepare(std::span<const size_t> sent, std::span<const size_t> received) {
  constexpr size_t kWaveBytes = 2 * sizeof(float);
  std::vector<Route> sends, receives;
  for (size_t slab = 0; slab < ranks_.size(); ++slab) {
    sends.push_back({ranks_[slab], static_cast<int>(sent[slab] / kWaveBytes)});
    receives.push_back({ranks_[slab], static_cast<int>(received[slab] / kWaveBytes)});
  }
  waves_.plan(sends, receives, kWaveBytes, kWaveBytes);
  return {waves_.there.boxes(), waves_.back.boxes()};
}

void SharedPme::transpose(Channel& channel) {
  watch_.lap(kPme);
  channel.exchange();
  watch_.lap(kPmeWait);
}

void SharedPme::choose(const Cell& cell, double free_move) {
  const Atoms atoms = store_.atoms();
  const bool whole = model_.slabs == 1;
  const int margin = static_cast<int>(free_move / cell.widths().x * model_.size.x) + 1;
  const std::vector<int> lengths =
      whole ? std::vector{kPmeHeader + atoms.owned}
            : points_.choose(ChoosePmePoints{atoms, model_, margin, {}}, model_.slabs, kPmeHeader);
  std::vector<int> counts(context_.world.size());
  for (int slab = 0; slab < model_.slabs; ++slab) counts[ranks_[slab]] = lengths[slab];
  const std::vector<int> arriving = context_.world.all_to_all(counts);
  const std::vector<Route> sends = routes_of(counts), receives = routes_of(arriving);
  relay_.plan(sends, receives, sizeof(PmePoint), sizeof(Vec3f));
  sent_starts_.upload(starts_of(lengths));
  received_starts_.upload(starts_of(arriving));
  routes_ = {total_of(sends), model_.slabs, sent_starts_.data(), whole ? nullptr : points_.chosen().data()};
  received_ = total_of(receives);
}

void SharedPme::send_points() {
  context_.backend.run(PackPmePoints{store_.atoms(), routes_, relay_.there.outbox<PmePoint>()});
  relay_.there.start();
}

void SharedPme::return_forces(Detail detail) {
  if (has_slab()) {
    auto* reply = relay_.back.outbox<Vec3f>();
    net_.clear();
    forces_->add_forces(detail,
                        {store_.atoms(), received_, relay_.there.inbox<PmePoint>(), reply, net_.data()});
    context_.backend.run(AttachNetForce{context_.world.size(), received_starts_.data(), net_.data(), reply});
  }
  relay_.back.start();
}

void SharedPme::take_forces() {
  context_.backend.run(AddPmeForces{store_.atoms(), routes_, relay_.back.inbox<Vec3f>()});
}

void SharedPme::disconnect() {
  relay_.disconnect();
  waves_.disconnect();
}

}  // namespace mdgpu::mpi
