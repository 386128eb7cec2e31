// Units are Å, amu and kcal/mol, which makes the unit of time 1/20.455 ps. A charge is stored multiplied by
// 18.2223, so that q1 q2 / r is in kcal/mol. The constants are Amber's, to match its output digit for digit.
#pragma once

namespace mdgpu {

inline constexpr double kTimeUnitsPerPs = 20.455;
inline constexpr double kElementaryCharge = 18.2223;
inline constexpr double kBoltzmann = 8.31441e-3 / 4.184;     // kcal/mol/K
inline constexpr double kBarPerPressureUnit = 69472.57948;   // bar in 1 kcal/mol/Å³
inline constexpr double kDensityUnitsPerGramCm3 = 0.602204;  // amu/Å³ in 1 g/cm³

// Amber's Monte Carlo barostat has constants of its own.
inline constexpr double kMonteCarloBoltzmann = 1.380658e-23 * 6.0221367e23 / 4184;
inline constexpr double kMonteCarloPressureUnitsPerBar = 6.0221367e-2 / 4184;

// A surface tension of 1 dyn/cm, in bar Å and in kcal/mol/Å².
inline constexpr double kBarAngstromsPerTension = 100, kEnergyPerTensionArea = 1.4393264316e-3;

}  // namespace mdgpu
