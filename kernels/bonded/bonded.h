// The kernel that evaluates all bonded terms, with one term as an item.
#pragma once

#include "kernels/bonded/bonded_terms.h"

namespace mdgpu {

// The terms of one kind.
template <class Term>
struct TermSpan {
  Term* terms;
  Count count;
  const int* chosen;  // the indices of the terms to evaluate, or null for all

  // The count is rounded up to whole warps, so that no warp holds two kinds of term.
  MDGPU_INLINE int padded_count() const { return round_up(count, 32); }
};

// The terms of all kinds, numbered as items.
template <class... Terms>
struct TermSpans : TermSpan<Terms>... {
  static constexpr int kKinds = sizeof...(Terms);
  template <template <class...> class List>
  using As = List<Terms...>;

  MDGPU_INLINE int items() const { return (TermSpan<Terms>::padded_count() + ...); }

  // Calls use(term, kind, index), unless the item is padding.
  template <class Use>
  MDGPU_INLINE void with_term(int item, const Use& use) const {
    int kind = 0;
    (take<Terms>(item, kind++, use), ...);
  }

 private:
  // Uses the item if it is a term of this kind. In either case, subtracts this kind's items from its number.
  template <class Term, class Use>
  MDGPU_INLINE void take(int& item, int kind, const Use& use) const {
    const TermSpan<Term>& span = *this;
    if (item >= 0 && item < span.count) use(span.terms[span.chosen ? span.chosen[item] : item], kind, item);
    item -= span.padded_count();
  }
};

// The slowest terms come first, so that they start first.
using BondedSpans =
    TermSpans<CorrectionMap, Dihedral, Improper, Angle, Pair14, Bond, UreyBradley, DistantExclusion>;

struct BondedForces {
  using Sums = BondedSums;
  BondedSpans terms;
  Atoms atoms;
  const double* table;
  Sums* totals;  // null when only forces are wanted

  MDGPU_INLINE int items() const { return terms.items(); }

  MDGPU_INLINE void operator()(int item, Sums& sums) const {
    terms.with_term(item, [&](const auto& term, int /*kind*/, int /*index*/) { evaluate(term, sums); });
  }

 private:
  // A term does not compute the force on its first atom. That atom gets minus the sum of the other rounded
  // forces, so the forces cancel exactly.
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
    term(x, {table, atoms.step_state->cell}, f, sums);
    double size2 = 0;
    MDGPU_UNROLL
    for (int k = 1; k < kAtoms; ++k) size2 += norm2(f[k]);
    if (!(size2 < square(kLargestForce))) {
      if (!atoms.step_state->minimising)
        return atoms.step_state->fault.raise(FaultKind::geometry, term.atom[0], term.atom[kAtoms - 1]);
      // Only atoms that lie nearly on top of each other give so large a force.
      ++sums.clashes;
      MDGPU_UNROLL
      for (int k = 1; k < kAtoms; ++k) f[k] = push_apart(x[k] - x[0], term.atom[k], term.atom[0]) * k;
    }
    Vec3<Force> total{};
    Vec3d virial{};
    MDGPU_UNROLL
    for (int k = 1; k < kAtoms; ++k) {
      const auto fixed = to_fixed<Force>(f[k]);
      atoms.add_force(slot[k], fixed);
      total += fixed;
      if (totals) virial += each_times(x[k] - x[0], f[k]);
    }
    atoms.add_force(slot[0], -total);
    add(sums.virial, virial);
  }
};

}  // namespace mdgpu
