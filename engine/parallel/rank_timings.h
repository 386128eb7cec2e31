// Where one rank's time went, in a run on several.
#pragma once

#include <array>
#include <cstdint>

namespace mdgpu {

// Pairs include the bonded terms, and lists include migration. The last is the time between steps.
enum Activity { kPairs, kLists, kPme, kUpdate, kHaloWait, kPmeWait, kOutput, kActivities };

struct RankTimings {
  std::array<double, kActivities> seconds;
  double atoms, halo_atoms;   // means over the steps
  double first_share, share;  // of the volume, at the start and at the end
  int64_t departures;         // of constraint groups
  bool has_pme;
  int64_t steps;  // or evaluations, in a minimisation

  double work() const { return seconds[kPairs] + seconds[kLists] + seconds[kPme] + seconds[kUpdate]; }
  double waiting() const { return seconds[kHaloWait] + seconds[kPmeWait]; }
};

}  // namespace mdgpu
