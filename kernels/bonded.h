// The kernel that evaluates all bonded terms, one term an item.
#pragma once

#include "kernels/bonded_terms.h"

namespace mdgpu {

template <class Term>
struct TermSpan {
  const Term* terms;
  int count;

  // Whole warps, so that no warp holds two kinds of term.
  MDGPU_INLINE int padded_count() const { return round_up(count, 32); }
};

template <class... Terms>
struct BondedKernel : TermSpan<Terms>... {
  using Sums = BondedSums;
  template <template <class...> class List>
  using WithTerms = List<Terms...>;

  Atoms atoms;
  const double* table;
  Sums* totals;  // null when only forces are wanted

  MDGPU_INLINE int items() const { return (TermSpan<Terms>::padded_count() + ...); }

  MDGPU_INLINE void operator()(int item, Sums& sums) const { (take<Terms>(item, sums), ...); }

 private:
  // Evaluates the item if it is of this kind, and counts it down past this kind either way.
  template <class Term>
  MDGPU_INLINE void take(int& item, Sums& sums) const {
    if (item >= 0 && item < TermSpan<Term>::count) evaluate(TermSpan<Term>::terms[item], sums);
    item -= TermSpan<Term>::padded_count();
  }

  // A term leaves out the force on its first atom, which gets what makes the rounded forces cancel.
  template <class Term>
  MDGPU_INLINE void evaluate(const Term& term, Sums& sums) const {
    constexpr int kAtoms = std::extent_v<decltype(Term::atom)>;
    int slot[kAtoms];
    Vec3d x[kAtoms], f[kAtoms];
    MDGPU_UNROLL
    for (int k = 0; k < kAtoms; ++k) {
      slot[k] = atoms.slot_of(term.atom[k]);
      x[k] = atoms.position[slot[k]];
    }
    term(x, {table, atoms.control->cell}, f, sums);
    Vec3<Force> total{};
    Vec3d virial{};
    double size2 = 0;
    MDGPU_UNROLL
    for (int k = 1; k < kAtoms; ++k) {
      const auto fixed = to_fixed<Force>(f[k]);
      atoms.add_force(slot[k], fixed);
      total += fixed;
      size2 += norm2(f[k]);
      if (totals) virial += each_times(x[k] - x[0], f[k]);
    }
    atoms.add_force(slot[0], -total);
    add(sums.virial, virial);
    if (!(size2 < square(kLargestForce)))
      atoms.control->fault.raise(FaultKind::geometry, term.atom[0], term.atom[kAtoms - 1]);
  }
};

// The slowest terms come first, so that they start first.
using BondedForces = BondedKernel<CorrectionMap, Dihedral, Angle, Pair14, Bond, DistantExclusion>;

}  // namespace mdgpu
