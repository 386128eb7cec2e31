// The atoms that a rank needs from others: for the pairs that it computes, and for its bonded terms.
// They are chosen whenever the pair list is built, from where the atoms really are, so a domain may be of any
// thickness and its atoms may stray any distance from it.
#pragma once

#include "mpi/channel.h"
#include "mpi/decomposition.h"
#include "mpi/selector.h"

namespace mdgpu::mpi {

class Halo {
 public:
  // Where the pair search is to look.
  struct Reach {
    Window window;
    int paired;  // the slots before this one
  };

  Halo(const RankContext& context, AtomStore& store, Channel& errands);

  // Names the atoms to be had wherever they are, from the next choice on.
  void borrow(std::vector<int> ids);
  Reach choose(const Decomposition& decomposition, const Cell& cell, double range);

  // The four parts of a step. Before the second and the last, the caller finishes the exchange.
  void send_positions();
  void take_positions();
  void return_forces();
  void take_forces();

  Relay& relay() { return relay_; }

 private:
  const RankContext& context_;
  AtomStore& store_;
  Channel& errands_;
  Relay relay_{context_, kHaloTag};
  Selector exports_{context_.backend};
  int export_count_ = 0, request_count_ = 0;
  Buffer<HaloRequest> halo_requests_{context_.backend};  // of all ranks
  Buffer<Zone> zones_{context_.backend};
  Buffer<Overhang> overhang_{context_.backend, 1};
};

}  // namespace mdgpu::mpi
