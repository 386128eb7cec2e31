// Turns a step's fixed-point sums into the table of energies that is reported. Energies are in kcal/mol,
// temperatures in K, pressures in bar, volumes in Å³, densities in g/cm³ and surface tensions in dyn/cm.
#pragma once

#include "engine/system/system.h"
#include "io/logs/energy_table.h"

namespace mdgpu {

// Describes each entry of MethodSums. An unused entry has an empty key.
using MethodTerms = std::array<io::EnergyTerm, MethodSums::kTerms>;

// Both kinds of energy count towards EPtot. Restraints also count towards RESTRAINT.
enum class TermKind { restraint, other };

// Gives the terms consecutive entries of MethodSums, and returns the index of the first.
int add_terms(MethodTerms& all, TermKind kind, std::initializer_list<io::EnergyTerm> terms);

// `kinetic_factor` multiplies the kinetic energy. The reporter fills in the table's step and time.
io::EnergyTable observe(const StepRecord& step, double kinetic_factor, const VolumeTerms& volume_terms,
                        MethodTerms method_terms, const System& system, const Settings& settings);

// Sets the virial and the pressure (bar), per axis and overall, and the surface tension
//
//   γ = L_normal (P_normal - P_in_plane) / interfaces.
void set_pressure(io::EnergyTable& table, const Vec3d& virial, const Vec3d& pressure, const Vec3d& lengths,
                  const Settings& settings);

}  // namespace mdgpu
