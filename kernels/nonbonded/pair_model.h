// The non-bonded pair interaction inside the cutoff, for one pair or for SIMD lanes of pairs:
//
//   U = q1 q2 [1/r - erf(βr)/r] + A/r¹² - B/r⁶
//
// The first term is the direct part of the Ewald sum. Its erf part is smooth in r², so a polynomial gives
// that part's energy, and a ratio of two its force. An excluded pair has 1/r set to 0, which leaves its Ewald
// correction; an atom paired with itself likewise leaves the Ewald self energy. Every formula gives the same
// bits when the two atoms are exchanged. Units are those of core/units.h. DistantExclusion, in
// bonded/bonded_terms.h, corrects the excluded pairs beyond the cutoff. With the prolate split of
// ewald_split.h, another function takes the place of erf, and the first term ends at a shorter cutoff.
#pragma once

#include <span>
#include <vector>

#include "kernels/core/atoms.h"
#include "kernels/nonbonded/clashes.h"
#include "kernels/nonbonded/ewald_split.h"

namespace mdgpu {

// The kernels' variants. The first two have that ratio and plain Lennard-Jones, and the second has a
// shorter cutoff for the Coulomb term. The general one serves any model, and gives the same forces.
enum class PairForm { usual, two_cutoffs, general };

// The ratio is a quadratic over a polynomial of this degree. That is as accurate as a polynomial of 12 terms,
// with three multiplications less. An error 40 times as large moves the pressure by 0.5 bar.
inline constexpr int kDenominatorDegree = 6;
// The numbers of coefficients in the energy's polynomial, whose error is far below a float's, and in both
// polynomials if the tolerance of the Ewald sum is too tight for the ratio.
inline constexpr int kEnergyTerms = 14, kMostTerms = 20;

// The pair loops count forces in units of 2^-16 kcal/mol/Å. Their rounding is noise that makes the total
// energy wander (docs/validation.md).
inline constexpr float kPairForceScale = 1 << kPairForceBits;

// In those units, the largest force that the loops sum in 32 bits. It is about 250 kcal/mol/Å, well above the
// 100 of a hydrogen bond in OPC water. Larger ones go to add_any_pair_force.
inline constexpr double kLargestUsualForce = 0.99 * 0x1p24;

// Adding 1.5 × 2²³ to a float below 2²² leaves the nearest integer in the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

// A GPU converts floats to integers slowly, so it rounds forces with kRounder. To reach kLargestUsualForce in
// 22 bits, it rounds to multiples of this many units.
inline constexpr int kGpuForceStep = 4;
static_assert(kLargestUsualForce < 0x1p22 * kGpuForceStep);

// Whether a float holds exactly the offset from a cluster's centre of every atom within the
// cutoff of the cluster.
MDGPU_INLINE bool has_exact_offsets(float cluster_radius, float cutoff) {
  return cluster_radius + cutoff < 31.9F;
}

struct alignas(8) LennardJones {
  float repulsion, attraction;  // 12 A and -6 B, times kPairForceScale
};

// CHARMM's force switch, for a potential that is the square of a power u = r⁻ᵖ. Beyond the start of the
// switch, u² becomes k (u - u(cutoff))². Steinbach and Brooks, J. Comput. Chem. 15, 667 (1994).
struct PowerSwitch {
  float at_start, at_cutoff, k;

  // The switched value that replaces one of the two factors u in the force.
  template <class T>
  MDGPU_INLINE T force(const T& u) const {
    return smaller(u, T(k) * (u - T(at_cutoff)));
  }

  template <class T>
  MDGPU_INLINE T energy(const T& u) const {
    const T all = larger(u, T(at_cutoff)), switched = smaller(all, T(at_start));
    return T(k) * square(switched - T(at_cutoff)) + (all - switched) * (all + switched);
  }
};

enum class LjForm { plain, force_switch, with_r4 };

// Each excluded pair is listed under both of its atoms. A rank may lack the lists of atoms that exclude none
// of its own.
struct Exclusions {
  const Range* of_atom;  // for each AtomId, its part of `partner`
  const AtomId* partner;
};

struct PairModel {
  float cutoff2, coulomb_cutoff2;
  float rounding_limit;  // while force/r is below this, the force is below kLargestUsualForce
  PairForm form;
  // Coefficients, lowest power first. The ratio's variable is r², and its denominator leads with a 1.
  float numerator[3], denominator[kDenominatorDegree];
  bool has_ratio;
  float per_r2;              // the variable of these two is r² × per_r2 - 1
  float slope[kMostTerms];   // serves in place of the ratio
  float energy[kMostTerms];  // zero beyond the terms in use
  int lj_types;              // the last type is that of every atom without Lennard-Jones, and pads clusters
  LjForm lj_form;
  PowerSwitch switch_6, switch_3;
  const LennardJones* lj;  // with_r4 adds a second table, whose attraction is -4 C
  Exclusions exclusions;

  MDGPU_INLINE int plain_type() const { return lj_types - 1; }
  // In Å. Pairs with an atom of that type end at the Coulomb cutoff, which is shorter by this much.
  MDGPU_INLINE float plain_shortening() const { return sqrtf(cutoff2) - sqrtf(coulomb_cutoff2); }
};

// U = A/r¹² - B/r⁶ - C/r⁴, with the coefficients in square tables over the types.
struct LjParameters {
  int types;
  std::span<const double> a, b, c;  // c may be empty
  double switch_start;              // Å; 0 for no switch

  bool acts_on(int type) const;
};

// Fills in all but the exclusions and the pointers.
PairModel make_pair_model(double cutoff, const EwaldSplit& split, double largest_charge,
                          const LjParameters& lj, std::vector<LennardJones>& lj_table);

template <class T>
MDGPU_INLINE T distance2(const Vec3<T>& d) {
  return mul_add(d.x, d.x, mul_add(d.y, d.y, d.z * d.z));
}

// Horner's rule, from a sum of the higher terms down through the first `Terms` coefficients.
template <int Terms, class T>
MDGPU_INLINE T horner(T sum, const float* coefficient, const T& x) {
  MDGPU_UNROLL
  for (int k = Terms - 1; k >= 0; --k) sum = mul_add(sum, x, T(coefficient[k]));
  return sum;
}

// Leading zero coefficients change no bit, so kMostTerms serves for any polynomial.
template <int Terms, class T>
MDGPU_INLINE T polynomial_at(const float* coefficient, const PairModel& model, const T& r2) {
  return horner<Terms - 1>(T(coefficient[Terms - 1]), coefficient, mul_add(r2, T(model.per_r2), T(-1.0F)));
}

// -erf(βr)/r
template <PairForm kForm = PairForm::general, class T>
MDGPU_INLINE T smooth_energy(const PairModel& model, const T& r2) {
  return polynomial_at<(kForm == PairForm::general ? kMostTerms : kEnergyTerms)>(model.energy, model, r2);
}

// d/dr [erf(βr)/r] / r
template <PairForm kForm = PairForm::general, class T>
MDGPU_INLINE T smooth_slope(const PairModel& model, const T& r2) {
  if (kForm == PairForm::general && !model.has_ratio)
    return polynomial_at<kMostTerms>(model.slope, model, r2);
  constexpr int kLast = kDenominatorDegree - 1;
  return quotient(horner<2>(T(model.numerator[2]), model.numerator, r2),
                  horner<kLast>(r2 + T(model.denominator[kLast]), model.denominator, r2));
}

// Force over distance, for unit charges. The caller applies the cutoff of the form, or for a pair without
// Lennard-Jones the Coulomb cutoff.
template <PairForm kForm, bool kHasLj, class T>
MDGPU_INLINE T coulomb_force(const PairModel& model, const T& r2, const T& inverse_r) {
  const T force = mul_add(inverse_r, square(inverse_r), smooth_slope<kForm>(model, r2));
  if constexpr (kForm == PairForm::usual || !kHasLj)
    return force;
  else
    return only_if(r2 < T(model.coulomb_cutoff2), force);
}

template <PairForm kForm = PairForm::general, class T>
MDGPU_INLINE T coulomb_energy(const PairModel& model, const T& r2, const T& inverse_r) {
  const T energy = inverse_r + smooth_energy<kForm>(model, r2);
  if constexpr (kForm == PairForm::usual)
    return energy;
  else
    return only_if(r2 < T(model.coulomb_cutoff2), energy);
}

template <class T>
MDGPU_INLINE T inverse_r6(const T& inverse_r) {
  return square(square(inverse_r)) * square(inverse_r);
}

// Force over distance.
template <class T>
MDGPU_INLINE T lj_force(const T& repulsion, const T& attraction, const T& inverse_r) {
  const T r6 = inverse_r6(inverse_r);
  return mul_add(repulsion, r6, attraction) * (r6 * square(inverse_r));
}

// Keeps a power of 1/r finite at r = 0, so that a pair without Lennard-Jones has no such energy, whether or
// not its batch computes it.
template <class T>
MDGPU_INLINE T kept_finite(const T& power) {
  return smaller(power, T(0x1p120F));
}

template <class T>
MDGPU_INLINE T lj_energy(const T& repulsion, const T& attraction, const T& inverse_r) {
  const T r6 = kept_finite(inverse_r6(inverse_r));
  return mul_add(repulsion * T(0.5F), r6, attraction) * r6 * T(1.0F / 6);
}

template <class T>
struct LjTerm {
  T force_over_r, energy;
};

// Lennard-Jones in whichever form the model has. `r4_attraction` is called only if it is needed.
template <class T, class Lookup>
MDGPU_INLINE LjTerm<T> any_lj(const PairModel& model, const T& repulsion, const T& attraction,
                              const T& inverse_r, const Lookup& r4_attraction) {
  const T r2 = square(inverse_r), r6 = inverse_r6(inverse_r);
  if (model.lj_form == LjForm::force_switch) {
    const T r3 = r2 * inverse_r;
    return {(repulsion * r6 * model.switch_6.force(r6) + attraction * r3 * model.switch_3.force(r3)) * r2,
            (repulsion * T(0.5F) * model.switch_6.energy(r6) + attraction * model.switch_3.energy(r3)) *
                T(1.0F / 6)};
  }
  const LjTerm<T> plain{lj_force(repulsion, attraction, inverse_r),
                        lj_energy(repulsion, attraction, inverse_r)};
  if (model.lj_form == LjForm::plain) return plain;
  const T c = r4_attraction();
  return {mul_add(c, r6, plain.force_over_r), mul_add(c * T(0.25F), kept_finite(square(r2)), plain.energy)};
}

// The pair loops include kPairForceScale in the charge product and the Lennard-Jones table, so their energies
// include it too. This factor converts those energies to the units of Energy.
inline constexpr float kPairEnergyScale = static_cast<float>(Energy::kScale) / kPairForceScale;

inline constexpr auto kLargestPairEnergy = static_cast<float>(kLargestEnergy * kPairForceScale);

MDGPU_INLINE Vec3<Force> from_pair_units(const Vec3l& f) {
  constexpr auto kRatio = static_cast<int64_t>(Force::kScale / kPairForceScale);
  return {{f.x * kRatio}, {f.y * kRatio}, {f.z * kRatio}};
}

// The sum of position × force over a cluster's atoms and their neighbours is the virial of their pairs.
// It is exact in integers, so it does not depend on the origin or on which cluster took which pair.
MDGPU_INLINE void add_pair_virial(PairSums& sums, const Vec3i& offset, const Vec3l& f) {
  MDGPU_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t product = static_cast<uint64_t>(offset[axis]) * static_cast<uint64_t>(f[axis]);
    sums.virial[axis] = sums.virial[axis] + PairVirial{static_cast<int64_t>(product)};
  }
}

struct PairEnd {
  int slot;
  Vec3i offset;  // from the cluster's centre
};

// Applies a pair force of any size, rounded once, to the nearest multiple of kStep units. A pair inside one
// cluster is computed from both ends, so for such a pair only atom i gets the force.
template <int kStep = 1>
MDGPU_INLINE void add_any_pair_force(const PairModel& model, const Atoms& atoms, const PairEnd& i,
                                     const PairEnd& j, float force_over_r, bool same_cluster, bool minimising,
                                     PairSums& sums) {
  const Vec3d d = from_lattice(i.offset - j.offset).as<double>();
  Vec3d exact = d * force_over_r;
  const int times = same_cluster ? 1 : 2;
  bool clashes = !(norm2(exact) < square(kLargestForce * kPairForceScale));
  if (!clashes && force_over_r < -model.rounding_limit && minimising) {
    const double r = norm(d), wall = fmin(kWallDistance, r * cbrtf(-force_over_r / model.rounding_limit));
    const double depth = fmax(0.0, wall - r), energy = kWallStiffness * depth * depth;
    exact += d * (2 * kWallStiffness * kPairForceScale * depth / r);
    sums.twice_vdw = sums.twice_vdw + Energy{Energy::from(energy).raw * times};
    clashes = r < wall / 3;
  }
  if (clashes) {
    const AtomId self = atoms.parameters[i.slot].id, other = atoms.parameters[j.slot].id;
    if (!atoms.step_state->minimising) return atoms.step_state->fault.raise(FaultKind::overlap, self, other);
    exact = push_apart(d, self, other) * kPairForceScale;
    sums.clashes += times;
  }
  const Vec3d steps = exact * (1.0 / kStep);
  const Vec3l f = Vec3l{llrint(steps.x), llrint(steps.y), llrint(steps.z)} * int64_t{kStep};
  atoms.add_force(i.slot, from_pair_units(f));
  add_pair_virial(sums, i.offset, f);
  if (same_cluster) return;
  atoms.add_force(j.slot, from_pair_units(-f));
  add_pair_virial(sums, j.offset, -f);
}

// A quick test of the distance from x to a fixed point c: |x - c|² = |x|² + (scaled · x + length2). The part
// in brackets takes three multiply-adds for each c. A Probe holds its coefficients. cpu/prune.h evaluates it
// in SIMD, and cuda/prune_test.h in half precision.
struct alignas(16) Probe {
  Vec3f scaled;  // -2 c
  float length2;

  MDGPU_INLINE static Probe at(const Vec3f& c) { return {c * -2.0F, norm2(c)}; }

  // The squared distance to test against, widened by what the test can lose to rounding.
  MDGPU_INLINE static float limit(float distance, float cluster_radius) {
    return square(distance) + 0x1p-19F * square(distance + 2 * cluster_radius);
  }
};

}  // namespace mdgpu
