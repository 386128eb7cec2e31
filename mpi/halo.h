// The halo is the atoms that a rank needs from other ranks, for its non-bonded pairs and its bonded terms. It
// reaches a margin past the cutoff, and serves until moving atoms have used up that margin; see HaloLimits.
//
// It is chosen from the atoms' actual positions. So a domain may have any thickness, and its atoms may stray
// any distance from it.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/send_list_store.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {

class Halo {
 public:
  Halo(Transport& transport, AtomStore& store, Channel& migration_channel)
      : transport_(transport), store_(store), migration_channel_(migration_channel) {}

  // The three parts of choosing a halo, in order. The back end must be waited for after the first.
  void measure(const Decomposition& decomposition, const Cell& cell);
  // Tells all ranks of the bounds of this rank's atoms, and of the atoms that it needs wherever they are.
  // Returns the bounds of each rank's atoms, if it has any.
  const std::vector<std::optional<Bounds>>& announce(const std::vector<int>& needed);
  // Waits, and returns the window that the neighbour list must cover.
  Window choose(const Decomposition& decomposition, const StepState& step_state, double margin,
                double growth);

  // The three parts of a step, in order. The caller finishes the exchange that the second starts, on
  // relay().back.
  void exchange_positions(const Work& meanwhile);
  void return_forces(const Atoms& atoms, bool has_all_reduce);
  void add_returned_forces(const Atoms& atoms, bool has_all_reduce);

  Relay& relay() { return relay_; }

 private:
  Transport& transport_;
  MpiCommunicator& world_ = transport_.world();
  Backend& backend_ = transport_.backend();
  AtomStore& store_;
  Channel& migration_channel_;
  Relay relay_{transport_, kHaloTag};
  Bounds block_{};
  Vec3i frame_{};
  Overhang measured_{};
  std::vector<std::optional<Bounds>> bounds_;
  SendListStore send_lists_{backend_, world_.size()};
  Buffer<int> exports_{backend_, kSpareItems};  // slots
  CountStore export_count_{backend_, true}, import_count_{backend_, true};
  int request_count_ = 0;
  Buffer<HaloRequest> halo_requests_{backend_, kSpareItems};  // The requests of all ranks.
  Buffer<Zone> zones_{backend_, kSpareItems};
  Buffer<Overhang> overhang_{backend_, 1};
  Buffer<HaloLimits> limits_{backend_, 1};
  // Of the owned atoms, when the halo was chosen.
  Buffer<StartPoints::Entry> start_points_{backend_, kSpareItems};
  Buffer<HaloStart> start_{backend_, kSpareItems};
};

}  // namespace mdgpu::mpi
