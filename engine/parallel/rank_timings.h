// How one rank spent its time, in a run on several ranks.
#pragma once

#include <array>
#include <cstdint>

namespace mdgpu {

// kPairs includes the bonded terms, and kLists the migration of atoms. kOutput is the time between steps.
enum Activity { kPairs, kLists, kPme, kUpdate, kHaloWait, kPmeWait, kOutput, kActivities };

struct RankTimings {
  std::array<double, kActivities> seconds;
  double atoms, halo_atoms;     // means over the steps
  double first_share, share;    // of the volume, at the start and at the end
  int64_t departures;           // constraint groups that moved to another rank
  int64_t migrations, replays;  // times that the domains were renewed, and that a step was replayed for it
  bool has_pme;
  int64_t steps;  // or evaluations, in a minimisation

  double work() const { return seconds[kPairs] + seconds[kLists] + seconds[kPme] + seconds[kUpdate]; }
  double waiting() const { return seconds[kHaloWait] + seconds[kPmeWait]; }
};

}  // namespace mdgpu
