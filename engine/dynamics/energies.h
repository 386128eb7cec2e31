// From a step's sums to what is reported.
#pragma once

#include "engine/system/system.h"
#include "io/logs/energy_text.h"

namespace mdgpu {

// The step, the time and the flags that only choose mdout's labels are left to the reporter.
io::EnergyRecord observe(const StepRecord& step, double kinetic_factor, const System& system,
                         const Settings& settings);

// From the pressure along each axis, in bar: its mean, and the surface tension.
void set_pressure(io::EnergyRecord& record, const Vec3d& pressure, const Vec3d& lengths,
                  const Settings& settings);

}  // namespace mdgpu
