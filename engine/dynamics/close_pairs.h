// The clashes of a single point. The kernels' integer sums cannot hold their energies, so those pairs are
// excluded there, which leaves only their Ewald correction or Born term, and the host adds the rest in
// double:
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

// Takes them out of the system, and warns of the closest. Throws io::Error if the atoms are all in a heap.
std::vector<ClosePair> take_close_pairs(System& system, const State& state, const io::Topology& topology,
                                        const io::FileNames& files, const ForceSettings& settings,
                                        io::Warnings& warnings);

// To the energies, the pressure and the forces. Atoms that coincide have an infinite energy, and no force.
void add_close_pairs(std::span<const ClosePair> pairs, const State& state, const System& system,
                     const Settings& settings, io::EnergyTable& energies, std::span<Vec3d> forces);

}  // namespace mdgpu
