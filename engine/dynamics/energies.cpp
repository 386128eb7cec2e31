// Names the sums as Amber names them.
#include "engine/dynamics/energies.h"

namespace mdgpu {

io::EnergyRecord observe(const StepRecord& step, double kinetic_factor, const System& system,
                         const Settings& settings) {
  const Observables observed{step.totals, system.volume_terms, step.volume};
  const BondedSums& bonded = step.totals.bonded;
  const ExternalSums& external = step.totals.external;
  const std::optional<SolventSettings>& solvent = settings.forces.solvent;
  const double kinetic = step.totals.motion.kinetic.value() * kinetic_factor;
  io::EnergyRecord record{
      .temperature = 2 * kinetic / (system.degrees_of_freedom * kBoltzmann),
      .etot = kinetic + observed.potential(),
      .ektot = kinetic,
      .eptot = observed.potential(),
      .bond = bonded.bond.value(),
      .angle = bonded.angle.value(),
      .dihedral = bonded.dihedral.value(),
      .vdw14 = bonded.vdw_14.value(),
      .elec14 = bonded.coulomb_14.value(),
      .vdw = observed.vdw(),
      .elec = observed.coulomb(),
      .restraint = external.restraints(),
      .volume = solvent ? 0 : step.volume,
      .density = solvent ? 0 : system.total_mass / (kDensityUnitsPerGramCm3 * step.volume),
      .cmap = bonded.cmap.value(),
      .has_pressure = settings.dynamics.barostat != Barostat::none,
      .has_cmap = !std::get<std::vector<CorrectionMap>>(system.bonded.lists).empty(),
      .urey_bradley = bonded.urey_bradley.value(),
      .improper = bonded.improper.value(),
      .egb = step.totals.solvent.born.value(),
      .esurf = step.totals.solvent.surface.value(),
      .field = external.field.value(),
      .nmr_bond = external.distances.value(),
      .nmr_angle = external.angles.value(),
      .nmr_torsion = external.torsions.value(),
      .has_surface = solvent && solvent->surface_tension,
      .has_field = norm2(settings.forces.field) > 0};
  if (!record.has_pressure) return record;
  record.ekcmt = trace(observed.molecular_kinetic());
  record.virial = trace(observed.virial());
  record.axis_ekcmt = to_array(observed.molecular_kinetic());
  record.axis_virial = to_array(observed.virial());
  set_pressure(record, observed.pressure(), step.lengths, settings);
  return record;
}

void set_pressure(io::EnergyRecord& record, const Vec3d& pressure, const Vec3d& lengths,
                  const Settings& settings) {
  record.pressure = trace(pressure) / 3;
  record.axis_pressure = to_array(pressure);
  if (const CellFreedom& freedom = settings.dynamics.freedom; freedom.normal != CellFreedom::kNoAxis) {
    record.has_tension = true;
    record.surface_tension = lengths[freedom.normal] *
                             (pressure[freedom.normal] - freedom.in_plane(pressure)) /
                             (kBarAngstromsPerTension * settings.dynamics.interfaces);
  }
}

}  // namespace mdgpu
