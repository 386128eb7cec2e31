// PME on some ranks for all. Each of them has a slab of the grid, and is sent every charge that may touch it,
// so no part of the grid is ever exchanged but its waves. With one slab, the forces are those of one process,
// bit for bit; with several, each slab's share of a force is rounded by itself.
#pragma once

#include "mpi/channel.h"
#include "mpi/selector.h"

namespace mdgpu::mpi {

class SharedPme final : private Transposer {
 public:
  SharedPme(const RankContext& context, AtomStore& store, std::vector<int> pme_ranks, Stopwatch& watch);

  bool has_slab() const { return slab_ < std::ssize(ranks_); }
  // The charges must be chosen anew afterwards.
  void set_model(const PmeModel& model);
  // For as long as no atom moves `free_move` Å.
  void choose(const Cell& cell, double free_move);

  // The three parts of a step. Before the second and the last, the caller finishes the exchange.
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
  std::vector<int> ranks_;  // by slab
  int slab_;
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
