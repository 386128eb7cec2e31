// Puts a job's restraints in the kernels' terms.
#pragma once

#include "engine/system/state.h"
#include "io/mdin/disang.h"

namespace mdgpu {

GeometricRestraints make_restraints(std::span<const io::NmrRestraint> records, const System& system);

// A line of DUMPAVE.
std::string format_restraint_values(std::span<const io::NmrRestraint> records,
                                    std::span<const RestraintValue> restraint_values, int64_t counter);

}  // namespace mdgpu
