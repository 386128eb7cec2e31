// Evaluates Amber's atom masks, which may be of any length.
//
//   :1-5,ALA   residues, by number from 1 or by name     @1-20,CA   atoms, likewise
//   :1-5@CA    those atoms of those residues             @%CT,N*    atom types
//   *          everything                                @/C,Zn     elements
//   ^1-2       molecules, by their bonds                 ^1:ALA@CA  those atoms of those molecules
//   ::A,B      chains of the PDB file, in its case       :;101-120  residues, by their numbers in that file
//   M<@5       atoms within 5 Å of M, with no imaging    M<:5       residues that have such an atom
//   M>@5       all other atoms                           M>:5       all other residues; and ^ gives molecules
//
// From tightest to loosest, the operators are ( ), distances, !, & and |. Case does not matter. In a name, ?
// matches any character, and * matches any run of characters, as does = at either end. But * stands for
// itself in an atom type, and in a name that the topology has (C1*). A range may end past the last atom or
// residue, and a name may be absent. A range that holds nothing is refused, as is a name that no topology
// could have.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/common/geometry.h"
#include "io/topology/parm7.h"

namespace mdgpu::io {

inline constexpr int deepest_mask_nesting = 100;

// Returns "" if the syntax is valid, and otherwise `'the mask' cause; remedy`.
std::string mask_problem(std::string_view mask);

// Returns the selected atoms, perhaps none, in ascending order. Only distance operators need `positions`,
// which has an entry for each atom. Throws an Error that starts with `where`.
std::vector<int> select_atoms(std::string_view mask, std::string_view where, const Topology& topology,
                              std::span<const Vector> positions);

}  // namespace mdgpu::io
