// The halo is the atoms that a rank needs from other ranks, for its non-bonded pairs and its bonded terms. It
// is chosen at every build of the neighbour list, from the atoms' actual positions. So a domain may have any
// thickness, and its atoms may stray any distance from it.
#pragma once

#include "mpi/channel.h"
#include "mpi/decomposition.h"
#include "mpi/selector.h"

namespace mdgpu::mpi {

class Halo {
 public:
  // Where the neighbour search must look.
  struct Reach {
    Window window;
    int paired;  // Slots below this take part in pairs; later halo atoms serve only bonded terms.
  };

  Halo(const RankContext& context, AtomStore& store, Channel& rebuild_channel)
      : context_(context), store_(store), rebuild_channel_(rebuild_channel) {}

  // Requests these atoms for the halo, wherever they are. It takes effect at the next choose().
  void request(std::vector<int> ids);
  Reach choose(const Decomposition& decomposition, const Cell& cell, double range);

  // The four parts of a step, in order. The caller must finish the relay's exchange before each take_ call.
  void send_positions();
  void take_positions();
  void return_forces();
  void take_forces();

  Relay& relay() { return relay_; }

 private:
  const RankContext& context_;
  AtomStore& store_;
  Channel& rebuild_channel_;
  Relay relay_{context_, kHaloTag};
  Selector exports_{context_.backend};
  int export_count_ = 0, request_count_ = 0;
  Buffer<HaloRequest> halo_requests_{context_.backend};  // The requests of all ranks.
  Buffer<Zone> zones_{context_.backend};
  Buffer<Overhang> overhang_{context_.backend, 1};
};

}  // namespace mdgpu::mpi
