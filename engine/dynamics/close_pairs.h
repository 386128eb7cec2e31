// Overlapping atoms in a single-point calculation. The kernels' fixed-point sums cannot hold the energy of
// such a pair, so the pair is excluded there, which leaves only its Ewald correction or Born term. The host
// adds the rest in double precision, in kcal/mol and Å:
//
//   U = qq/r + A/r¹² - B/r⁶ - C/r⁴
//
// The constant that a force switch adds, some 0.001 kcal/mol, is left out.
#pragma once

#include "engine/system/state.h"
#include "io/logs/energy_table.h"

namespace mdgpu {

struct ClosePair {
  AtomPair atoms;
  PlainPair pair;
  double c = 0;
  bool is_14 = false;
};

// Removes the overlapping pairs from the system, returns them, and warns of the closest. Throws io::Error if
// there are millions, as when the coordinates are not in Å.
std::vector<ClosePair> take_close_pairs(System& system, const State& state, const io::Topology& topology,
                                        const io::FileNames& files, const ForceSettings& settings,
                                        io::Warnings& warnings);

// Adds the pairs to the energies, the pressure and the forces. Atoms that coincide have an infinite energy,
// and no force.
void add_close_pairs(std::span<const ClosePair> pairs, const State& state, const System& system,
                     const Settings& settings, io::EnergyTable& energies, std::span<Vec3d> forces);

}  // namespace mdgpu
