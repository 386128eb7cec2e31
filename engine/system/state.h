// The state of a simulation, which is everything that the next step depends on, on the host and in input
// order. Also converts a state to and from Amber's restart files. Positions are in Å, and velocities in Å per
// 1/20.455 ps.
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
  Vec3i grid, asked_grid;  // PME grid sizes; asked_grid is 0 along axes that the engine chooses
  int64_t step;            // counted through all restarts
  RandomKey key;
  CouplingMemory memory;
  int64_t steps_into_run = 0;  // above 0 when a run is resumed
};

// Our cell vectors are rounded to a lattice, but another program's coordinates are periodic in the unrounded
// cell. A strain of some 1e-8 makes them periodic in ours, however many cells away a molecule has drifted.
Vec3d fitted_to_rounded_cell(Vec3d x, const Cell& cell);

// Reads the velocities, or draws them from the Maxwell-Boltzmann distribution. As in Amber, drawn velocities
// are neither constrained nor freed of drift. The random numbers depend on the seed alone.
std::vector<Vec3d> first_velocities(const io::Restart& restart, const System& system,
                                    const StartSettings& start);

// Throws io::Error, naming `path`, if the restart does not fit (check_start gives fuller messages), or if
// molecules cannot be made whole.
State make_state(const io::Restart& restart, const std::string& path, const io::Topology& topology,
                 const System& system, const Settings& settings);

// Wrapping moves whole molecules, and the restart's continuation records the translations. The continuation
// records only those sizes of the PME grid that the engine chose, since a later run inherits only those.
io::Restart to_restart(const State& state, const System& system, Wrap wrap);

}  // namespace mdgpu
