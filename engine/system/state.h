// All that the next step depends on, on the host and in input order, and its way to and from Amber's files.
#pragma once

#include <vector>

#include "engine/system/images.h"
#include "engine/system/system.h"
#include "kernels/core/random.h"

namespace mdgpu {

struct State {
  std::vector<Vec3d> positions, velocities;
  Cell cell;
  Vec3d angles;            // degrees, as the file gave them
  Vec3i grid, asked_grid;  // for PME; the second is 0 where the engine chooses
  int64_t step;            // counted through all restarts
  RandomKey key;
  CouplingMemory memory;
  int64_t steps_into_run = 0;  // above 0 when a run is resumed
};

// Throws io::Error, naming `path`, if the restart does not fit (check_start says more), or if molecules
// cannot be made whole.
State make_state(const io::Restart& restart, const std::string& path, const io::Topology& topology,
                 const System& system, const Settings& settings);

// Wrapping moves whole molecules, and the continuation records by how much.
// Of the PME grid it records the axes that the engine chose, since only those are to be inherited.
io::Restart to_restart(const State& state, const System& system, Wrap wrap);

}  // namespace mdgpu
