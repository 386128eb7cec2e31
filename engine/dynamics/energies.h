// From a step's sums to the table of energies that is reported.
#pragma once

#include "engine/system/system.h"
#include "io/logs/energy_table.h"

namespace mdgpu {

// The term in each place of MethodSums. A free place has no key.
using MethodTerms = std::array<io::EnergyTerm, MethodSums::kTerms>;

// The step and the time are left to the reporter.
io::EnergyTable observe(const StepRecord& step, double kinetic_factor, const VolumeTerms& volume_terms,
                        MethodTerms method_terms, const System& system, const Settings& settings);

// Sets the virial and the pressure (bar), along each axis and in all, and the surface tension.
void set_pressure(io::EnergyTable& table, const Vec3d& virial, const Vec3d& pressure, const Vec3d& lengths,
                  const Settings& settings);

}  // namespace mdgpu
