// All that the wall clock and signals decide in a run. None of it changes a result, and all processes agree,
// as do all copies that exchange.
#pragma once

#include "engine/parallel/clock.h"
#include "engine/run/launcher.h"

namespace mdgpu {

class WallClock {
 public:
  WallClock(const io::CommandLine& command_line, Communicator& communicator, const std::atomic<bool>& stop)
      : command_line_(command_line), communicator_(communicator), stop_(stop) {}

  // Before the first step.
  void start() { last_review_ = last_checkpoint_ = Clock::now(); }
  // After every stretch of steps, on every process.
  void review(int64_t steps, bool had_energies);
  void note_checkpoint() { last_checkpoint_ = Clock::now(); }

  Clock::time_point launched() const { return launched_; }
  // The most steps to take before the next review.
  int64_t stretch() const { return stretch_; }
  // So that mdinfo and the progress line stay current, however seldom energies are printed.
  bool wants_energies() const { return wants_energies_; }
  bool wants_checkpoint() const { return wants_checkpoint_; }
  std::optional<std::string_view> reason_to_stop() const { return reason_to_stop_; }

 private:
  const io::CommandLine& command_line_;
  Communicator& communicator_;
  const std::atomic<bool>& stop_;
  Clock::time_point launched_ = Clock::now(), last_review_, last_checkpoint_, last_energies_ = launched_;
  int64_t stretch_ = 1;
  bool wants_energies_ = false, wants_checkpoint_ = false;
  std::optional<std::string_view> reason_to_stop_;
};

}  // namespace mdgpu
