// Gives the atoms new charges, in every array that holds a copy of them.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/implicit/tiles.h"

namespace mdgpu {

// Each item updates its index in every array that is long enough. The caller then sorts the atoms, which
// renews the copies that the pair forces and PME read.
struct SetCharges {
  const double* charges;  // by input index
  Atoms atoms;
  BondedSpans terms;
  Tiles tiles;             // empty if the system has a box
  double root_dielectric;  // √ε of the solute

  MDGPU_INLINE int items() const { return atoms.owned > terms.items() ? atoms.owned : terms.items(); }

  MDGPU_INLINE void operator()(int item) const {
    if (item < atoms.owned)
      atoms.parameters[item].charge = static_cast<float>(charges[index_of(atoms.parameters[item].id)]);
    if (item < tiles.atoms)
      tiles.field(AtomBlock::kCharge, item) = static_cast<float>(charges[item] / root_dielectric);
    update<Pair14>(item);
    update<DistantExclusion>(item);
  }

 private:
  template <class Term>
  MDGPU_INLINE void update(int item) const {
    const TermSpan<Term>& span = terms;
    if (item >= span.count) return;
    Term& term = span.terms[item];
    term.pair.charges = PlainPair::scaled(charges[index_of(term.atom[0])] * charges[index_of(term.atom[1])],
                                          term.pair.coulomb_divisor);
  }
};

}  // namespace mdgpu
