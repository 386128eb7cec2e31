// Hands the constraint groups that have left a rank's block to the ranks whose blocks they have entered.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/send_list_store.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {

class Migration {
 public:
  Migration(Transport& transport, AtomStore& store, Channel& channel)
      : transport_(transport), store_(store), channel_(channel) {}

  // Queues the search for the groups that leave. Nothing may use the atoms until `finish`.
  void start(const Decomposition& decomposition);
  // Must follow `start` and a wait for the back end. It empties the halo, sorts the atoms, and returns the
  // AtomIds of those that have arrived.
  std::vector<int> finish();
  // The groups that have left since the last call.
  int64_t take_departures() { return std::exchange(departures_, 0); }

 private:
  Transport& transport_;
  MpiCommunicator& world_ = transport_.world();
  Backend& backend_ = transport_.backend();
  AtomStore& store_;
  Channel& channel_;
  Buffer<Block> blocks_{backend_, static_cast<size_t>(world_.size())};
  SendListStore leavers_{backend_, 2 * world_.size()};
  int64_t departures_ = 0;
};

}  // namespace mdgpu::mpi
