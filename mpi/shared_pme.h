// Some of the ranks compute the reciprocal part of the Ewald sum for all. Each PME rank holds a slab of the
// PME grid and is sent every charge that may touch it, so grid data is exchanged only in the transposes of
// the FFT. With one slab, the forces equal those of a single process bit for bit. With several, each slab's
// contribution to a force is rounded separately.
#pragma once

#include "mpi/channel.h"
#include "mpi/selector.h"

namespace mdgpu::mpi {

class SharedPme final : private Transposer {
 public:
  SharedPme(const RankContext& context, AtomStore& store, std::vector<int> pme_ranks, Stopwatch& watch);

  bool has_slab() const { return slab_ < std::ssize(ranks_); }
  // The caller must call choose() again afterwards.
  void set_model(const PmeModel& model);
  // Chooses the charges to send to each slab. The choice holds until some atom has moved `free_move` Å.
  void choose(const Cell& cell, double free_move);

  // The three parts of a step, in order. The caller must finish the relay's exchange before return_forces()
  // and before take_forces().
  void send_points();
  void return_forces(Detail detail);
  void take_forces();

  Relay& relay() { return relay_; }
  void disconnect();

 private:
  Boxes prepare(std::span<const size_t> sent, std::span<const size_t> received) override;
  void to_rows() override { transpose(waves_.there); }
  void to_planes() override { transpose(waves_.back); }
  void transpose(Channel& channel);

  const RankContext& context_;
  AtomStore& store_;
  Stopwatch& watch_;
  std::vector<int> ranks_;  // The rank that holds each slab.
  int slab_;                // This rank's slab, or the number of slabs if it has none.
  PmeModel model_{};
  Relay relay_{context_, kPmeTag}, waves_{context_, kTransposeTag};
  Selector points_{context_.backend};
  PmeRoutes routes_{};
  int received_ = 0;
  Buffer<int> sent_starts_{context_.backend}, received_starts_{context_.backend};
  Buffer<GatherSums> net_{context_.backend, 1};
  std::unique_ptr<PmeForces> forces_;
};

}  // namespace mdgpu::mpi
