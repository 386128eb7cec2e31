// Positional restraints from reference coordinates.
#pragma once

#include "engine/system/state.h"
#include "io/mdin/selection.h"

namespace mdgpu {

// `given` is the start's file. Throws io::Error, naming `path`, for a reference that does not fit.
std::vector<PositionRestraint> make_position_restraints(std::span<const io::AtomGroup> groups,
                                                        const io::Restart& reference, const std::string& path,
                                                        const io::Restart& given, const State& start,
                                                        const io::Topology& topology, const System& system,
                                                        io::Warnings& warnings);

}  // namespace mdgpu
