// What the tests of mdin files, masks and restraints share.
#pragma once

#include <string>

#include "io/common/text.h"
#include "io/logs/energy_table.h"
#include "io/mdin/mdin.h"
#include "io/topology/parm7.h"
#include "tests/io/support.h"

namespace mdgpu::io {

inline std::string cntrl(const std::string& settings) { return "Title\n&cntrl\n" + settings + "\n/\n"; }

inline Mdin parse(const std::string& text) {
  Warnings warnings;
  return parse_mdin(text, "in", warnings);
}

inline std::string warnings_of(const std::string& text) {
  Warnings warnings;
  parse_mdin(text, "in", warnings);
  std::string all;
  for (const std::string& warning : warnings) all += warning + '\n';
  return all;
}

// A table with all of Amber's terms. Those that are given are shown.
inline EnergyTable table_of(std::int64_t step, double time, std::vector<EnergyTerm> terms) {
  for (EnergyTerm& term : terms) term.shown = true;
  for (const std::string_view key : split_words("temperature pressure etot ektot eptot bond angle dihedral "
                                                "vdw14 elec14 vdw elec egb restraint ekcmt virial "
                                                "volume density pressure_x pressure_y pressure_z ekcmt_x "
                                                "ekcmt_y ekcmt_z virial_x virial_y virial_z"))
    terms.push_back({key});  // A lookup finds the first of two.
  return {step, time, terms};
}

// Twelve atoms in five residues, with the awkward names of sugars, nucleotides and ions.
inline Topology named_atoms() {
  Topology topology;
  topology.residues = {{"ALA", 0}, {"G5", 4}, {"4YB", 8}, {"Na+", 10}, {"Cl-", 11}};
  topology.atom_names = {"N", "CA", "1HB", "C", "C1'", "H5'", "H5''", "N9", "C1*", "C12", "Na+", "Cl-"};
  topology.atom_types = {"N", "CX", "HC", "C", "CT", "H1", "H1", "N*", "Cg", "2C", "Na+", "Cl-"};
  topology.tree_names = {"M", "M", "E", "M", "B", "E", "E", "S", "M", "M", "BLA", "BLA"};
  topology.atomic_numbers = {7, 6, 1, 6, 6, 1, 1, 7, 6, 6, 11, 17};
  topology.masses = {14, 12, 1, 12, 12, 1, 1, 14, 12, 12, 23, 35};
  topology.residue_numbers = {-1, 0, 101, 2, 2};
  topology.chain_ids = {"A", "a", "B", "", ""};
  for (const int atom : {1, 2, 3, 4, 5, 6, 7, 9}) topology.bonds.push_back({{atom - 1, atom}});
  return topology;
}

}  // namespace mdgpu::io
