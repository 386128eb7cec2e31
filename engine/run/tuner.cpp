// The search for the fastest switches, as a function of the times that it is told.
#include "engine/run/tuner.h"

#include <algorithm>
#include <cmath>

namespace mdgpu {
namespace {

constexpr double kShortestRun = 10, kShortestWindow = 0.03;  // s
constexpr double kAllowedLoss = 0.005;                       // of the whole run
constexpr double kLeastGain = 0.01;                          // for a round to count as won
constexpr int kWinsToKeep = 3, kLossesToDrop = 2;

}  // namespace

Tuner::Tuner(std::vector<TunedSwitch> switches, int64_t least_window, int64_t steps_in_run,
             std::function<void(const Choice&)> apply)
    : switches_(std::move(switches)),
      window_(least_window),
      steps_in_run_(steps_in_run),
      apply_(std::move(apply)) {
  if (!pick_candidate() || steps_in_run < 20 * window_) enter(Phase::done);
}

Tuner::Choice Tuner::best() const {
  Choice choice;
  for (const TunedSwitch& each : switches_) choice[each.name] = each.values[each.best];
  return choice;
}

void Tuner::prepare() {
  Choice wanted = best();
  if (tries_candidate_) wanted[switches_[current_].name] = switches_[current_].values[candidate_];
  if (wanted != applied_) apply_(applied_ = wanted);
}

void Tuner::enter(Phase phase) {
  phase_ = phase;
  phase_seconds_ = 0;
  steps_left_ = phase == Phase::first_step ? 1
                : phase == Phase::settling ? window_ / 4 + 2
                : phase == Phase::timing   ? window_
                                           : steps_in_run_;
}

void Tuner::review(int64_t steps, double seconds) {
  if (phase_ == Phase::done) return;
  phase_seconds_ += seconds;
  round_seconds_ += seconds;
  round_steps_ += steps;
  if ((steps_left_ -= steps) > 0) return;
  if (phase_ == Phase::timing) return end_window(phase_seconds_ / static_cast<double>(window_));
  enter(phase_ == Phase::first_step ? Phase::settling : Phase::timing);
}

void Tuner::end_window(double step_seconds) {
  if (!has_searched_) {  // The first window only finds the speed.
    const double run_seconds = step_seconds * static_cast<double>(steps_in_run_);
    if (run_seconds < kShortestRun) return enter(Phase::done);
    has_searched_ = true;
    allowance_ = kAllowedLoss * run_seconds;
    window_ *=
        static_cast<int64_t>(std::ceil(kShortestWindow / (step_seconds * static_cast<double>(window_))));
    round_seconds_ = 0;
    round_steps_ = 0;
    return enter(Phase::timing);
  }
  if (!std::exchange(tries_candidate_, !tries_candidate_)) {
    best_step_seconds_ = step_seconds;
    return enter(Phase::first_step);
  }
  allowance_ -= std::exchange(round_seconds_, 0) -
                best_step_seconds_ * static_cast<double>(std::exchange(round_steps_, 0));
  ++(step_seconds < (1 - kLeastGain) * best_step_seconds_ ? wins_ : losses_);
  if (wins_ == kWinsToKeep) switches_[current_].best = candidate_;
  const bool is_decided = wins_ == kWinsToKeep || losses_ == kLossesToDrop;
  enter(allowance_ < 0 || (is_decided && !pick_candidate()) ? Phase::done : Phase::first_step);
}

// Returns false if nothing is left to try.
bool Tuner::pick_candidate() {
  wins_ = losses_ = 0;
  for (; current_ < switches_.size(); ++current_, tried_.clear()) {
    const TunedSwitch& each = switches_[current_];
    tried_.resize(each.values.size());
    tried_[each.best] = true;
    for (candidate_ = static_cast<int>(tried_.size()) - 1; candidate_ >= 0; --candidate_)
      if (!tried_[candidate_] && (!each.is_ordered || std::abs(candidate_ - each.best) == 1))
        return tried_[candidate_] = true;
  }
  return false;
}

}  // namespace mdgpu
