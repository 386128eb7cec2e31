// Energies (kcal/mol) and pressure from the sums of a step, for the barostats on the device and the reports
// on the host. The pressure along an axis is P = 2 (K - virial) / V, where K is the kinetic energy of the
// molecules' centres of mass along that axis.
#pragma once

#include "kernels/core/step_state.h"
#include "kernels/core/units.h"

namespace mdgpu {

// The two energy terms that depend on the volume alone, each given as energy × volume.
struct VolumeTerms {
  double dispersion;  // the r⁻⁶ tail beyond the cutoff
  double plasma;      // the uniform background that neutralises a charged system
};

struct Observables {
  const Totals& totals;
  VolumeTerms terms;
  double volume;

  MDGPU_INLINE double vdw() const {
    constexpr int kMostClashes = 1000;  // more could overflow the sums
    if (const int64_t clashes = totals.pairs.clashes / 2; clashes > kMostClashes)
      return static_cast<double>(clashes) * kLargestEnergy;
    return totals.pairs.twice_vdw.value() / 2 + totals.bonded.vdw.value() + terms.dispersion / volume;
  }

  MDGPU_INLINE double coulomb() const {
    return totals.pairs.twice_coulomb.value() / 2 + (totals.pme.energy + totals.bonded.coulomb).value() +
           terms.plasma / volume;
  }

  MDGPU_INLINE double potential() const {
    const BondedSums& b = totals.bonded;
    return (b.bond + b.angle + b.dihedral + b.cmap + b.urey_bradley + b.improper + b.vdw_14 + b.coulomb_14 +
            totals.solvent.born + totals.solvent.surface + totals.methods.others())
               .value() +
           vdw() + coulomb() + totals.methods.restraints().value();
  }

  // Amber's convention: ½ dU/d(ln L) for each axis, with molecules moved rigidly. The dispersion tail counts
  // twice, since pairs also cross the cutoff as the volume changes.
  MDGPU_INLINE Vec3d virial() const {
    const Vec3d sum = value_of(totals.pairs.virial) +
                      value_of(totals.bonded.virial + totals.pme.virial + -totals.molecules.internal_virial);
    return (sum + Vec3d{1, 1, 1} * ((2 * terms.dispersion + terms.plasma) / volume)) * -0.5;
  }

  MDGPU_INLINE Vec3d molecular_kinetic() const { return value_of(totals.molecules.kinetic); }

  // In bar.
  MDGPU_INLINE Vec3d pressure() const {
    return (molecular_kinetic() - virial()) * (2 * kBarPerPressureUnit / volume);
  }
};

}  // namespace mdgpu
