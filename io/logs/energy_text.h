// The energy blocks of mdout, for dynamics and for minimisation. Labels and line order are Amber's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/common/archive.h"
#include "io/common/geometry.h"
#include "io/logs/exchange_log.h"

namespace mdgpu::io {

// Units are ps, K, bar, kcal/mol, Å³, g/cm³ and dyn/cm.
struct EnergyRecord {
  std::int64_t step = 0;
  double time = 0;
  double temperature = 0;
  double pressure = 0;
  double etot = 0;
  double ektot = 0;
  double eptot = 0;
  double bond = 0;
  double angle = 0;
  double dihedral = 0;
  double vdw14 = 0;
  double elec14 = 0;
  double vdw = 0;
  double elec = 0;
  double restraint = 0;  // Positional and &rst together. Unless it is 0, the EAMBER line is added.
  double ekcmt = 0;
  double virial = 0;
  double volume = 0;
  double density = 0;
  double cmap = 0;
  bool has_pressure = false;  // Adds the EKCMT and Density lines.
  bool has_cmap = false;

  double urey_bradley = 0;
  double improper = 0;
  double egb = 0;
  double esurf = 0;
  double field = 0;  // Of the charges in the electric field.
  double surface_tension = 0;
  double nmr_bond = 0;  // The parts of `restraint` that come from &rst distances, angles and torsions.
  double nmr_angle = 0;
  double nmr_torsion = 0;
  bool has_charmm = false;  // A CHAMBER topology: the UB, IMP and CMAP line, in place of that of has_cmap.
  bool has_gb = false;      // igb > 0, vacuum included: EGB in place of EHBOND.
  bool has_surface = false;
  bool has_field = false;
  bool has_tension = false;  // csurften > 0
  bool has_nmr = false;      // nmropt = 1

  // Along x, y and z. Only mden shows them, and they are not averaged.
  Vector axis_pressure{};
  Vector axis_ekcmt{};
  Vector axis_virial{};
};

std::string format_energies(const EnergyRecord& record, const std::optional<ReplicaStamp>& replica = {});
// All that mdout shows of it.
void pass(Archive& archive, EnergyRecord& record);

// Running means and RMS fluctuations. Both bear the step, time and flags of the last record.
class EnergyStatistics {
 public:
  void add(const EnergyRecord& record);
  std::int64_t count() const { return count_; }
  const EnergyRecord& mean() const { return mean_; }
  EnergyRecord fluctuation() const;
  void serialize(Archive& archive);

 private:
  std::int64_t count_ = 0;
  EnergyRecord mean_;
  EnergyRecord squared_deviations_;
};

// The averages and RMS blocks: of a whole run, and of a window of ntave steps.
std::string format_averages(const EnergyStatistics& statistics);
std::string format_window_averages(const EnergyStatistics& statistics);

struct MinimisationRecord {
  EnergyRecord energies;     // `step` counts evaluations of the forces, and `eptot` is the ENERGY.
  double rms_force = 0;      // kcal/mol/Å
  double largest_force = 0;  // The size of the largest component,
  int atom = 0;              // and its atom, from 0.
  std::string atom_name;
};

// A block of mdout, and also the whole of mdinfo.
std::string format_minimisation(const MinimisationRecord& record);

enum class MinimisationEnd { converged, out_of_cycles, stalled };

// The reason, FINAL RESULTS and the last block.
std::string format_minimisation_end(const MinimisationRecord& record, MinimisationEnd end);

}  // namespace mdgpu::io
