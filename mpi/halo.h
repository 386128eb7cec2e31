// The halo is the atoms that a rank needs from other ranks, for its non-bonded pairs and its bonded terms. It
// reaches a margin past the cutoff, and so serves until some atom has used up half that margin; see
// HaloLimits.
//
// It is chosen from the atoms' actual positions. So a domain may have any thickness, and its atoms may stray
// any distance from it.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/selector.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {

class Halo {
 public:
  Halo(Transport& transport, AtomStore& store, Channel& migration_channel)
      : transport_(transport), store_(store), migration_channel_(migration_channel) {}

  // Waits, and returns the bounds of each rank's atoms, if it has any.
  const std::vector<std::optional<Bounds>>& measure(const Decomposition& decomposition, const Cell& cell);
  // Requests these atoms for the halo, wherever they are. It takes effect at the next choose().
  void request(const std::vector<int>& ids);
  // Must follow `measure`. Waits, and returns the window that the neighbour list must cover.
  Window choose(const Decomposition& decomposition, const StepState& step_state, double margin,
                double growth);

  // The three parts of a step, in order.
  void exchange_positions(const Work& meanwhile);
  void return_forces(const Atoms& atoms);
  void receive_forces(const Atoms& atoms, bool precedes_all_reduce);

  Relay& relay() { return relay_; }

 private:
  Transport& transport_;
  MpiCommunicator& world_ = transport_.world();
  Backend& backend_ = transport_.backend();
  AtomStore& store_;
  Channel& migration_channel_;
  Relay relay_{transport_, kHaloTag};
  Vec3i frame_{};
  std::vector<std::optional<Bounds>> bounds_;
  Selector exports_{backend_};
  CountStore export_count_{backend_, true}, import_count_{backend_, true};
  int request_count_ = 0;
  Buffer<HaloRequest> halo_requests_{backend_, kSpareItems};  // The requests of all ranks.
  Buffer<Zone> zones_{backend_, kSpareItems};
  Buffer<Overhang> overhang_{backend_, 1};
  Buffer<HaloLimits> limits_{backend_, 1};
  // Of the owned atoms, when the halo was chosen.
  Buffer<Vec3i> start_point_{backend_, kSpareItems};
  Buffer<HaloStart> start_{backend_, kSpareItems};
};

}  // namespace mdgpu::mpi
