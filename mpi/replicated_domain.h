// Runs a system without a box on several ranks. Every rank holds and moves all the atoms, and the force field
// divides the sums over pairs among the ranks. The all-reduce of those sums goes through the host, so steps
// cannot be recorded as a CUDA graph.
#pragma once

#include "engine/dynamics/domain.h"
#include "engine/parallel/clock.h"

namespace mdgpu::mpi {

class ReplicatedDomain final : public Domain {
 public:
  using Domain::Domain;

  void repeat(int /*key*/, int64_t times, const Work& step) override {
    const Clock::time_point began = Clock::now();
    for (int64_t k = 0; k < times; ++k) step();
    in_steps_ += seconds_since(began);
  }

  void add_forces(Detail detail, ForceGroups groups) override {
    const Clock::time_point began = Clock::now();
    const double waited_before = force_field_.tiles()->seconds_waited();
    Domain::add_forces(detail, groups);
    const double waited = force_field_.tiles()->seconds_waited() - waited_before;
    timings_.seconds[kHaloWait] += waited;
    timings_.seconds[kPairs] += seconds_since(began) - waited;
    ++timings_.steps;
  }

  void start_timings() override { timings_ = {}; }

  RankTimings finish() override {
    timings_.seconds[kUpdate] =
        std::max(0.0, in_steps_ - timings_.seconds[kPairs] - timings_.seconds[kHaloWait]);
    timings_.atoms = store_.atoms().owned;
    timings_.first_share = timings_.share = 1;
    return timings_;
  }

 private:
  double in_steps_ = 0;  // Seconds spent in repeat().
  RankTimings timings_{};
};

}  // namespace mdgpu::mpi
