// The two kernels that evaluate every term with an atom of a region, other than PME. They also serve for the
// energy at another λ, and then add no force.
#pragma once

#include "engine/methods/alchemy/sites.h"

namespace mdgpu::alchemy {

// A ghost inside another atom has a huge energy in the state where it is whole. This cap keeps the sums in
// range.
template <class Real>
MDGPU_INLINE Energy capped(Real energy) {
  constexpr auto kCap = static_cast<Real>(kLargestEnergy), kScale = static_cast<Real>(Energy::kScale);
  const int64_t units = std::llrint(no_less_than(-kCap, energy < kCap ? energy : kCap) * kScale);
  return Energy{units};
}

// The shares of some pairs in DV/DL.
struct PairSlopes {
  Energy vdw, coulomb, vdw_softening, coulomb_softening;

  template <class Real>
  MDGPU_INLINE void add(const SoftPair<Real>& pair, const Sloped<Real>& weight) {
    vdw = vdw + capped(weight.slope * pair.vdw);
    coulomb = coulomb + capped(weight.slope * pair.coulomb);
    vdw_softening = vdw_softening + capped(weight.value * pair.vdw_softening);
    coulomb_softening = coulomb_softening + capped(weight.value * pair.coulomb_softening);
  }

  MDGPU_INLINE void add_to(AlchemySums& sums, bool is_14 = false) const {
    add_atomically(is_14 ? sums.slopes.vdw_14 : sums.slopes.vdw, vdw + vdw_softening);
    add_atomically(is_14 ? sums.slopes.coulomb_14 : sums.slopes.coulomb, coulomb + coulomb_softening);
    add_atomically(sums.vdw_softening, vdw_softening);
    add_atomically(sums.coulomb_softening, coulomb_softening);
  }
};

// Returns a pair's weighted force on atom `self`, which lies at displacement d from `other`, and adds its
// virial. A force that is too large is a fault or a clash (clashes.h). In a minimisation the limit on an
// attraction is lower, since a hydrogen with no repulsion could collapse onto an opposite charge.
template <class Real>
MDGPU_INLINE Vec3<Force> pair_force(const SoftPair<Real>& pair, Real weight, const Vec3<Real>& d, AtomId self,
                                    AtomId other, StepState& step_state, BondedSums& sums,
                                    bool has_sums = true) {
  constexpr Real kStrongestPull = 1000, kLargest = static_cast<Real>(kLargestForce);  // kcal/mol/Å
  const Real force_over_r = weight * pair.force_over_r;
  const Vec3<Real> force = d * force_over_r;
  const Real limit = step_state.minimising && force_over_r < 0 ? kStrongestPull : kLargest;
  if (norm2(force) < square(limit) && weight * pair.vdw < static_cast<Real>(kLargestEnergy)) {
    if (has_sums) sums.virial += to_fixed<Energy>(each_times(d, force));
    return to_fixed<Force>(force);
  }
  if (!step_state.minimising) step_state.fault.raise(FaultKind::overlap, self, other);
  ++sums.clashes;
  return to_fixed<Force>(push_apart(d.template as<double>(), self, other));
}

// A pair of sites.
struct SitePair {
  enum Kind : uint8_t {
    screened,  // the direct part of the Ewald sum, inside the cutoff
    whole,     // Coulomb's law, at any distance
    one_four,  // the same, in the sums of the 1-4 terms
    excluded   // takes the pair out of the PME sum
  };

  AtomId atom[2];
  Kind kind;
  bool spans_molecules;  // If so, the nearest images are taken.
  PairParameters<double> parameters;
};

using SiteSpans = TermSpans<CorrectionMap, Dihedral, Improper, Angle, Bond, UreyBradley, SitePair>;

// A term belongs to one end state. If it is kept, it has its full strength at every λ, and is no part of
// EPtot.
struct Role {
  int8_t state;
  bool is_kept;
};

// What both kernels need to know of the potential.
template <class Real>
struct Potential {
  Coupling<Real> coupling[2];
  int vdw_power;
  Fade fade;
  Real ewald_coefficient, cutoff2;
};

// The bonded terms of the regions, and the pairs of sites. The rank that owns a term's first atom takes it.
struct SiteTerms {
  using Sums = BondedSums;
  Sites sites;
  Potential<double> potential;
  SiteSpans terms;
  const Role* roles;  // for each item
  const double* table;
  bool pushes;  // If false, only energies are summed.
  Sums* totals;
  AlchemySums* further;  // may be null
  Energy* all_kept;      // for Monte Carlo volume moves; null if `further` is

  MDGPU_INLINE int items() const { return terms.items(); }

  MDGPU_INLINE void operator()(int item, Sums& sums) const {
    terms.with_term(item, [&]<class Term>(const Term& term, int /*kind*/, int /*index*/) {
      int site[kAtomsIn<Term>];
      Vec3d x[kAtomsIn<Term>];
      MDGPU_UNROLL
      for (int k = 0; k < kAtomsIn<Term>; ++k)
        x[k] = sites.position[site[k] = sites.of_atom[index_of(term.atom[k])]];
      const Role role = roles[item];
      if (sites.owns(site[0]) && (pushes || !role.is_kept)) evaluate(term, site, x, role, sums);
    });
  }

 private:
  MDGPU_INLINE Sloped<double> weight_of(Role role) const {
    return role.is_kept ? Sloped<double>{1, 0} : potential.coupling[role.state].weight;
  }

  MDGPU_INLINE void keep(Role role, Energy BondedSums::*field, Energy energy) const {
    if (!further) return;
    add_atomically(further->kept[role.state].*field, energy);
    add_atomically(*all_kept, energy);
  }

  template <class Term>
  MDGPU_INLINE void evaluate(const Term& term, const int* site, const Vec3d* x, Role role, Sums& sums) const {
    StepState& step_state = *sites.atoms.step_state;
    const Sloped<double> weight = weight_of(role);
    BondedSums own{};
    Vec3d f[kAtomsIn<Term>];
    term(x, {table, step_state.cell}, f, own);
    constexpr Energy BondedSums::*kField = field_of<Term>();
    (sums.*kField).add(role.is_kept ? 0 : weight.value * (own.*kField).value());
    if (role.is_kept)
      keep(role, kField, own.*kField);
    else if (further)
      add_atomically(further->slopes.*kField, Energy::from(weight.slope * (own.*kField).value()));
    if (!pushes || !limit_forces(term, x, f, step_state, sums)) return;
    MDGPU_UNROLL
    for (int k = 1; k < kAtomsIn<Term>; ++k) {
      const Vec3<Force> force = to_fixed<Force>(f[k] * weight.value);
      atomic_add(&sites.force[site[k]], force);
      atomic_add(&sites.force[site[0]], -force);
      add(sums.virial, each_times(x[k] - x[0], f[k] * weight.value));
    }
  }

  template <class Term>
  MDGPU_INLINE static constexpr Energy BondedSums::*field_of() {
    return std::is_same_v<Term, Bond>          ? &BondedSums::bond
           : std::is_same_v<Term, Angle>       ? &BondedSums::angle
           : std::is_same_v<Term, Dihedral>    ? &BondedSums::dihedral
           : std::is_same_v<Term, Improper>    ? &BondedSums::improper
           : std::is_same_v<Term, UreyBradley> ? &BondedSums::urey_bradley
                                               : &BondedSums::cmap;
  }

  MDGPU_INLINE void evaluate(const SitePair& term, const int* site, const Vec3d* x, Role role,
                             Sums& sums) const {
    StepState& step_state = *sites.atoms.step_state;
    const Cell& cell = step_state.cell;
    const bool is_screened = term.kind == SitePair::screened, is_14 = term.kind == SitePair::one_four;
    Vec3d d = x[1] - x[0];
    if (is_screened || term.spans_molecules)
      d -= cell.cartesian(is_screened ? rounded(cell.fractional(d)) : cell.cells_from_origin(d));
    const double r2 = fmax(norm2(d), double{kLeastDistance2}), r = sqrt(r2);
    if (is_screened && !(r2 < potential.cutoff2)) return;
    Sloped<double> screening{1, 0};
    if (is_screened || term.kind == SitePair::excluded) {
      const double beta = potential.ewald_coefficient;
      screening = {is_screened - erf(beta * r),
                   -2 * std::numbers::inv_sqrtpi * beta * exp(-square(beta) * r2) / r};
    }
    const auto pair = SoftPair<double>::of(r2, r, screening, term.parameters, is_14 ? 6 : potential.vdw_power,
                                           potential.fade, potential.coupling[role.state]);
    const Sloped<double> weight = weight_of(role);
    const Energy vdw = capped(weight.value * pair.vdw), coulomb = capped(weight.value * pair.coulomb);
    if (role.is_kept) {
      keep(role, is_14 ? &BondedSums::vdw_14 : &BondedSums::vdw, vdw);
      keep(role, is_14 ? &BondedSums::coulomb_14 : &BondedSums::coulomb, coulomb);
    } else if (is_14) {
      sums.vdw_14 = sums.vdw_14 + vdw;
      sums.coulomb_14 = sums.coulomb_14 + coulomb;
    } else {
      sums.vdw = sums.vdw + vdw;
      sums.coulomb = sums.coulomb + coulomb;
    }
    if (further) {
      PairSlopes slopes{};
      slopes.add(pair, weight);
      slopes.add_to(*further, is_14);
    }
    if (!pushes) return;
    const Vec3<Force> force = pair_force(pair, weight.value, d, term.atom[1], term.atom[0], step_state, sums);
    atomic_add(&sites.force[site[1]], force);
    atomic_add(&sites.force[site[0]], -force);
  }
};

// The pairs of a site of a region with an owned atom that is no site. There is no neighbour list: a GPU tests
// every such pair, and the CPU every site against the bounds of a chunk of atoms. Displacements come from the
// fractional coordinates, whose integers wrap to the nearest image.
struct EnvironmentPairs {
  using Sums = BondedSums;
  static constexpr int kSitesInItem = 8, kChunkSlots = 128;  // for a GPU, and for the CPU

  struct alignas(16) TypePair {
    float a, b, vdw_size, coulomb_size;
  };

  // The cell's vectors, in Å for each unit of a fractional coordinate.
  struct Edges {
    Vec3f a, b, c;

    MDGPU_INLINE explicit Edges(const Cell& cell)
        : a(from_lattice(cell.lattice[0]) * 0x1p-32F),
          b(from_lattice(cell.lattice[1]) * 0x1p-32F),
          c(from_lattice(cell.lattice[2]) * 0x1p-32F) {}

    template <class T>
    MDGPU_INLINE Vec3<T> cartesian(const Vec3<T>& s) const {
      return {mul_add(s.x, T(a.x), mul_add(s.y, T(b.x), s.z * T(c.x))), mul_add(s.y, T(b.y), s.z * T(c.y)),
              s.z * T(c.z)};
    }
  };

  Sites sites;
  Potential<float> potential;
  PairModel model;
  const TypePair* types;
  bool pushes;
  Sums* totals;
  AlchemySums* further;  // may be null

  MDGPU_INLINE int items() const { return divide_up(sites.in_regions, kSitesInItem) * sites.atoms.owned; }

  MDGPU_INLINE void operator()(int item, Sums& sums) const {
    const int owned = sites.atoms.owned, slot = item % owned, first = item / owned * kSitesInItem;
    const Vec3<uint32_t> fraction = sites.atoms.pme_point[slot].fraction;
    const Edges edges(sites.atoms.step_state->cell);
    PairSlopes slopes{};
    Vec3<Force> total{};
    bool has_force = false;
    for (int site = first; site < first + kSitesInItem && site < sites.in_regions; ++site) {
      const Vec3f d = edges.cartesian((fraction - sites.point[site].fraction).as<int32_t>().as<float>());
      if (!(distance2(d) < potential.cutoff2) || is_site(slot)) continue;
      const Vec3<Force> force =
          add_up(site, slot, d, evaluate(site, distance2(d), parameters(site, slot)), sums, slopes);
      if (pushes) contended_add(&sites.force[site], -force);
      total += force;
      has_force = pushes;
    }
    if (has_force) sites.atoms.add_force(slot, total);
    if (further) slopes.add_to(*further);
  }

  MDGPU_INLINE bool is_site(int slot) const {
    return sites.of_atom[index_of(sites.atoms.parameters[slot].id)] != kNoAtom;
  }

  MDGPU_INLINE PairParameters<float> parameters(int site, int slot) const {
    const AtomParameters atom = sites.atoms.parameters[slot];
    const TypePair pair = types[sites.site[site].row + atom.lj_type];
    return {sites.site[site].charge * atom.charge, pair.a, pair.b, pair.vdw_size, pair.coulomb_size};
  }

  template <class T>
  MDGPU_INLINE SoftPair<T> evaluate(int site, const T& any_r2, const PairParameters<T>& pair) const {
    const T r2 = larger(any_r2, T(kLeastDistance2)), inverse_r = inverse_sqrt(r2), r = r2 * inverse_r;
    const T smooth = smooth_energy(model, r2);
    const Sloped<T> rest{mul_add(r, smooth, T(1.0F)), smooth * inverse_r - r * smooth_slope(model, r2)};
    return SoftPair<T>::of(r2, r, rest, pair, potential.vdw_power, potential.fade,
                           potential.coupling[sites.site[site].state]);
  }

  // Adds the pair to the sums, and returns the force on the atom, which lies at displacement d from the site.
  MDGPU_INLINE Vec3<Force> add_up(int site, int slot, const Vec3f& d, const SoftPair<float>& pair, Sums& sums,
                                  PairSlopes& slopes) const {
    const Sloped<float> weight = potential.coupling[sites.site[site].state].weight;
    if (further) slopes.add(pair, weight);
    if (totals) {
      sums.vdw = sums.vdw + capped(weight.value * pair.vdw);
      sums.coulomb = sums.coulomb + capped(weight.value * pair.coulomb);
    }
    if (!pushes) return {};
    return pair_force(pair, weight.value, d, sites.atoms.parameters[slot].id, sites.site[site].mover,
                      *sites.atoms.step_state, sums, totals != nullptr);
  }
};

// These overloads, in pairs_simd.cpp, replace the CPU's generic loop over the items.
int chunks_for(const EnvironmentPairs& kernel, int threads);
void run_chunk(const EnvironmentPairs& kernel, int chunk, int chunks, BondedSums& sums);

}  // namespace mdgpu::alchemy
