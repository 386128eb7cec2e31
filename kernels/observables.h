// Energies and pressure from a step's sums, for the couplings on the device and the reports on the host.
#pragma once

#include "kernels/control.h"
#include "kernels/units.h"

namespace mdgpu {

// The two terms that depend on the volume alone, each as energy × volume.
struct VolumeTerms {
  double dispersion;  // the r⁻⁶ tail beyond the cutoff
  double plasma;      // the uniform background that neutralises a charged system
};

struct Observables {
  const Totals& totals;
  VolumeTerms terms;
  double volume;

  MDGPU_INLINE double vdw() const {
    return totals.pairs.twice_vdw.value() / 2 + totals.bonded.vdw.value() + terms.dispersion / volume;
  }

  MDGPU_INLINE double coulomb() const {
    return totals.pairs.twice_coulomb.value() / 2 + (totals.mesh.energy + totals.bonded.coulomb).value() +
           terms.plasma / volume;
  }

  MDGPU_INLINE double potential() const {
    const BondedSums& b = totals.bonded;
    return (b.bond + b.angle + b.dihedral + b.cmap + b.vdw_14 + b.coulomb_14).value() + vdw() + coulomb();
  }

  // Amber's convention: ½ dU/d(ln L) with molecules moved rigidly. The tail counts twice, since pairs also
  // cross the cutoff as the volume changes.
  MDGPU_INLINE double virial() const {
    const Vec3d sum = value_of(totals.pairs.virial) +
                      value_of(totals.bonded.virial + totals.mesh.virial + -totals.molecules.internal_virial);
    return -(sum.x + sum.y + sum.z + 3 * (2 * terms.dispersion + terms.plasma) / volume) / 2;
  }

  MDGPU_INLINE double molecular_kinetic() const {
    const Vec3<Energy>& kinetic = totals.molecules.kinetic;
    return (kinetic.x + kinetic.y + kinetic.z).value();
  }

  // In bar.
  MDGPU_INLINE double pressure() const {
    return 2 * kBarPerPressureUnit * (molecular_kinetic() - virial()) / (3 * volume);
  }
};

}  // namespace mdgpu
