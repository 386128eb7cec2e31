// Amber's atom masks, of any length.
//
//   :1-5,ALA   residues, by number from 1 or by name     @1-20,CA   atoms, likewise
//   :1-5@CA    those atoms of those residues             @%CT,N*    atom types
//   *          everything                                @/C,Zn     elements
//   ^1-2       molecules, by their bonds                 ^1:ALA@CA  those atoms of those molecules
//   ::A,B      chains of the PDB file, in its case       :;101-120  residues, by their numbers in that file
//   M<@5       atoms within 5 Å of M, with no imaging    M<:5       residues that have such an atom
//   M>@5       all other atoms                           M>:5       all other residues; and ^ gives molecules
//
// From tightest to loosest, the operators are ( ), distances, !, & and |. Case does not matter. In a name ?
// is any character, and * any run of them, as is = at either end; but * stands for itself in a type, and in a
// name that the topology has (C1*). A range may end past the last atom or residue, and a name may be absent,
// but a range that holds nothing is refused, as is a name that no topology could have.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/common/geometry.h"
#include "io/topology/parm7.h"

namespace mdgpu::io {

inline constexpr int deepest_mask_nesting = 100;

// Empty if the syntax is sound; otherwise `'the mask' cause; remedy`.
std::string mask_problem(std::string_view mask);

// The atoms in rising order, which may be none. Only distances need `positions`, one for each atom.
// Throws Error, which starts with `where`.
std::vector<int> select_atoms(std::string_view mask, std::string_view where, const Topology& topology,
                              std::span<const Vector> positions);

}  // namespace mdgpu::io
