// One copy's part in replica exchange. As in Amber, each cycle is an attempt and then steps. Temperatures
// move between copies, so a trajectory follows one configuration. Hamiltonians stay, and configurations move.
#pragma once

#include "engine/methods/replica_exchange/exchange_setup.h"
#include "engine/output/snapshot.h"

namespace mdgpu {

// All copies make the same calls. Steps count from the start of this run.
class Exchange {
 public:
  Exchange(const Job& job, Communicator& communicator, io::Warnings& warnings);

  // Before the first step.
  void take_up(Simulation& simulation) const;
  // Before each stretch of steps. Returns rem.log's lines on the first copy, if an attempt was due.
  std::string attempt_if_due(int64_t step, Simulation& simulation);
  // The next attempt, or output of any copy. So all take the same stretches.
  int64_t next_halt(int64_t step) const;

  io::ReplicaStamp stamp(int64_t step) const;
  void serialize(io::Archive& archive) { ladder_.serialize(archive); }

 private:
  std::vector<io::ExchangeRow> decide(int64_t step, const Candidate& own);
  std::vector<io::ExchangeRow> swap_temperatures(int64_t step, const Candidate& own, Simulation& simulation);
  std::vector<io::ExchangeRow> swap_configurations(int64_t step, Candidate own, Simulation& simulation);
  int64_t attempt_at(int64_t step) const { return step / interval_ + 1; }

  const Job& job_;
  Communicator& communicator_;
  ReplicaCommunicator& ensemble_;
  int replica_;
  int64_t interval_;
  Ladder ladder_;
  std::vector<OutputSchedule> schedules_;  // of each copy
  RandomKey key_{};                        // the first copy's,
  int64_t first_step_ = 0;                 // and its count of steps as this run began
};

}  // namespace mdgpu
