// The energies that mdout prints, as CSV.
#include "io/logs/energy_log.h"

#include <boost/algorithm/string/replace.hpp>
#include <vector>

namespace mdgpu::io {
namespace {

struct Column {
  std::string_view label;
  double value;
  bool shown = true;
};

std::vector<Column> columns_of(const MinimisationRecord& record, bool minimisation) {
  const EnergyRecord& e = record.energies;
  const bool moves = !minimisation;
  std::vector<Column> columns = {{"TIME(PS)", e.time, moves},
                                 {"TEMP(K)", e.temperature, moves},
                                 {"PRESS", e.pressure, moves},
                                 {"Etot", e.etot, moves},
                                 {"EKtot", e.ektot, moves},
                                 {moves ? "EPtot" : "ENERGY", e.eptot},
                                 {"RMS", record.rms_force, !moves},
                                 {"GMAX", record.largest_force, !moves},
                                 {"BOND", e.bond},
                                 {"ANGLE", e.angle},
                                 {"DIHED", e.dihedral},
                                 {"UB", e.urey_bradley, e.has_charmm},
                                 {"IMP", e.improper, e.has_charmm},
                                 {"CMAP", e.cmap, e.has_charmm || e.has_cmap},
                                 {moves ? "1-4 NB" : "1-4 VDW", e.vdw14},
                                 {"1-4 EEL", e.elec14},
                                 {"VDWAALS", e.vdw},
                                 {moves ? "EELEC" : "EEL", e.elec},
                                 {"EGB", e.egb, e.has_gb},
                                 {"ESURF", e.esurf, e.has_surface},
                                 {"ELECTRIC_FIELD", e.field, e.has_field},
                                 {"RESTRAINT", e.restraint},
                                 {"NMR Bond", e.nmr_bond, e.has_nmr},
                                 {"NMR Angle", e.nmr_angle, e.has_nmr},
                                 {"NMR Torsion", e.nmr_torsion, e.has_nmr},
                                 {"EKCMT", e.ekcmt, moves && e.has_pressure},
                                 {"VIRIAL", e.virial, moves && e.has_pressure},
                                 {"VOLUME", e.volume, moves && e.has_pressure},
                                 {"SURFTEN", e.surface_tension, moves && e.has_tension},
                                 {"Density", e.density, moves && e.has_pressure}};
  std::erase_if(columns, [](const Column& column) { return !column.shown; });
  return columns;
}

}  // namespace

void EnergyLog::begin(const MinimisationRecord& record) {
  if (std::exchange(begun_, true)) return;
  std::string header = "NSTEP";
  for (const Column& column : columns_of(record, minimisation_)) header += fmt::format(",{}", column.label);
  header += '\n';
  const std::int64_t size = is_plain_file(path_) ? size_of_file(path_) : 0;
  if (size == 0) return file_.append(header);
  std::string found = read_part(path_, 0, header.size());
  boost::replace_first(found, ",EFIELD,", ",ELECTRIC_FIELD,");  // Its name in 1.0, whose runs must resume.
  if (!found.starts_with(header))
    throw Error(path_, "has the columns of another kind of run; give --energy-log another name");
  // Half a number would pass for a whole one, so a row that a crash has cut short is dropped.
  constexpr std::int64_t longest_row = 4096;
  const std::int64_t tail = std::max<std::int64_t>(size - longest_row, 0);
  file_.truncate(tail + static_cast<std::int64_t>(read_part(path_, tail, longest_row).rfind('\n') + 1));
}

void EnergyLog::write(const MinimisationRecord& record) {
  begin(record);
  std::string row = std::to_string(record.energies.step);
  for (const Column& column : columns_of(record, minimisation_)) row += fmt::format(",{}", column.value);
  file_.append(row + '\n');
}

}  // namespace mdgpu::io
