// Sends charges to the ranks that have the grid, and brings their forces back.
#include "mpi/shared_pme.h"

#include <algorithm>

namespace mdgpu::mpi {

SharedMesh::SharedMesh(const Crew& crew, AtomStore& store, std::vector<int> mesh_ranks, Stopwatch& watch)
    : crew_(crew),
      store_(store),
      watch_(watch),
      ranks_(std::move(mesh_ranks)),
      slab_(static_cast<int>(std::ranges::find(ranks_, crew.world.rank()) - ranks_.begin())) {}

void SharedMesh::set_model(const MeshModel& model) {
  model_ = model;
  model_.slab = slab_;
  model_.slabs = static_cast<int>(ranks_.size());
  forces_.reset();
  if (has_slab()) forces_ = crew_.backend.make_mesh_forces(model_, this);
}

Transposer::Boxes SharedMesh::prepare(std::span<const size_t> sent, std::span<const size_t> received) {
  constexpr size_t kWaveBytes = 2 * sizeof(float);
  std::vector<Route> sends, receives;
  for (size_t slab = 0; slab < ranks_.size(); ++slab) {
    sends.push_back({ranks_[slab], static_cast<int>(sent[slab] / kWaveBytes)});
    receives.push_back({ranks_[slab], static_cast<int>(received[slab] / kWaveBytes)});
  }
  waves_.plan(sends, receives, kWaveBytes, kWaveBytes);
  return {waves_.there.boxes(), waves_.back.boxes()};
}

void SharedMesh::transpose(Channel& channel) {
  watch_.lap(kMesh);
  channel.exchange();
  watch_.lap(kMeshWait);
}

void SharedMesh::choose(const Cell& cell, double free_move) {
  const Atoms atoms = store_.atoms();
  const bool whole = model_.slabs == 1;
  const int margin = static_cast<int>(free_move / cell.widths().x * model_.size.x) + 1;
  const std::vector<int> lengths =
      whole ? std::vector{kMeshHeader + atoms.owned}
            : points_.choose(ChooseMeshPoints{atoms, model_, margin, {}}, model_.slabs, kMeshHeader);
  std::vector<int> counts(crew_.world.size());
  for (int slab = 0; slab < model_.slabs; ++slab) counts[ranks_[slab]] = lengths[slab];
  const std::vector<int> arriving = crew_.world.trade(counts);
  const std::vector<Route> sends = routes_of(counts), receives = routes_of(arriving);
  relay_.plan(sends, receives, sizeof(MeshPoint), sizeof(Vec3f));
  sent_starts_.upload(starts_of(lengths));
  received_starts_.upload(starts_of(arriving));
  routes_ = {total_of(sends), model_.slabs, sent_starts_.data(), whole ? nullptr : points_.chosen().data()};
  received_ = total_of(receives);
}

void SharedMesh::send_points() {
  crew_.backend.run(PackMeshPoints{store_.atoms(), routes_, relay_.there.outbox<MeshPoint>()});
  relay_.there.start();
}

void SharedMesh::return_forces(Detail detail) {
  if (has_slab()) {
    auto* reply = relay_.back.outbox<Vec3f>();
    net_.clear();
    forces_->add_forces(detail,
                        {store_.atoms(), received_, relay_.there.inbox<MeshPoint>(), reply, net_.data()});
    crew_.backend.run(SignMeshForces{crew_.world.size(), received_starts_.data(), net_.data(), reply});
  }
  relay_.back.start();
}

void SharedMesh::take_forces() {
  crew_.backend.run(AddMeshForces{store_.atoms(), routes_, relay_.back.inbox<Vec3f>()});
}

void SharedMesh::disconnect() {
  relay_.disconnect();
  waves_.disconnect();
}

}  // namespace mdgpu::mpi
