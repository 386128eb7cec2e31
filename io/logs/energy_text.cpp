// The energy blocks of mdout, for dynamics and for minimisation.
#include "io/logs/energy_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/common/text.h"

namespace mdgpu::io {
namespace {

using Record = EnergyRecord;
constexpr double Record::*averaged_terms[] = {
    &Record::temperature, &Record::pressure,  &Record::etot,         &Record::ektot,
    &Record::eptot,       &Record::bond,      &Record::angle,        &Record::dihedral,
    &Record::vdw14,       &Record::elec14,    &Record::vdw,          &Record::elec,
    &Record::restraint,   &Record::ekcmt,     &Record::virial,       &Record::volume,
    &Record::density,     &Record::cmap,      &Record::urey_bradley, &Record::improper,
    &Record::egb,         &Record::esurf,     &Record::field,        &Record::surface_tension,
    &Record::nmr_bond,    &Record::nmr_angle, &Record::nmr_torsion};

// Up to three terms. A minimisation has its first `=` one column later, and narrower numbers.
std::string format_terms(std::initializer_list<std::pair<std::string_view, double>> terms,
                         bool minimisation) {
  const int label_widths[] = {minimisation ? 8 : 7, 8, 11};
  std::string text;
  const int* width = label_widths;
  for (const auto& [label, value] : terms) {
    text += fmt::format("{}{:<{}}={}", text.empty() ? " " : "  ", label, *width++,
                        fixed(value, minimisation ? 14 : 15, 4));
  }
  return text + '\n';
}

std::string format_bonded(const Record& record, bool minimisation) {
  std::string text = format_terms(
      {{"BOND", record.bond}, {"ANGLE", record.angle}, {"DIHED", record.dihedral}}, minimisation);
  if (!record.has_charmm) return text;
  return text + format_terms({{"UB", record.urey_bradley}, {"IMP", record.improper}, {"CMAP", record.cmap}},
                             minimisation);
}

std::string format_nmr(const Record& record) {
  if (!record.has_nmr) return "";
  return fmt::format(" NMR restraints: Bond ={}   Angle ={}   Torsion ={}\n{:=<79}\n",
                     fixed(record.nmr_bond, 9, 3), fixed(record.nmr_angle, 10, 3),
                     fixed(record.nmr_torsion, 10, 3), "");
}

}  // namespace

std::string format_energies(const EnergyRecord& record, const std::optional<ReplicaStamp>& replica) {
  std::string text =
      fmt::format("\n NSTEP ={}   TIME(PS) ={}  TEMP(K) ={}  PRESS ={}\n", whole(record.step, 9),
                  fixed(record.time, 12, 3), fixed(record.temperature, 9, 2), fixed(record.pressure, 8, 1));
  const auto add = [&](std::initializer_list<std::pair<std::string_view, double>> terms) {
    text += format_terms(terms, false);
  };
  const auto add_last_column = [&](std::string_view label, double value) {
    text += fmt::format("{:52}{:<11}={}\n", "", label, fixed(value, 15, 4));
  };
  add({{"Etot", record.etot}, {"EKtot", record.ektot}, {"EPtot", record.eptot}});
  text += format_bonded(record, false);
  add({{"1-4 NB", record.vdw14}, {"1-4 EEL", record.elec14}, {"VDWAALS", record.vdw}});
  add({{"EELEC", record.elec},
       {record.has_gb ? "EGB" : "EHBOND", record.egb},
       {"RESTRAINT", record.restraint}});
  if (record.has_surface) text += fmt::format(" ESURF={}\n", fixed(record.esurf, 15, 4));
  if (record.restraint != 0) add({{"EAMBER (non-restraint)  ", record.eptot - record.restraint}});
  if (record.has_pressure) {
    add({{"EKCMT", record.ekcmt}, {"VIRIAL", record.virial}, {"VOLUME", record.volume}});
    if (record.has_tension) add_last_column("SURFTEN", record.surface_tension);
    add_last_column("Density", record.density);
  }
  // Last, because process_mdout.perl counts the lines down to Density.
  if (record.has_cmap && !record.has_charmm) add({{"CMAP", record.cmap}});
  if (record.has_field) add({{"ELECTRIC_FIELD ", record.field}});
  if (replica) {
    text += fmt::format(" TEMP0  ={}  REPNUM  ={:15}  EXCHANGE#  ={}\n", fixed(replica->temperature, 15, 4),
                        replica->number, whole(replica->exchanges, 15));
  }
  return text + fmt::format(" {:-<78}\n\n", "") + format_nmr(record);
}

void pass(Archive& archive, EnergyRecord& record) {
  archive(record.step, record.time, record.has_pressure, record.has_cmap, record.has_charmm, record.has_gb,
          record.has_surface, record.has_field, record.has_tension, record.has_nmr);
  for (const auto term : averaged_terms) archive(record.*term);
}

void EnergyStatistics::serialize(Archive& archive) {
  archive(count_);
  pass(archive, mean_);
  pass(archive, squared_deviations_);
}

// Welford's update: subtracting squared means would lose a small fluctuation about a large energy.
void EnergyStatistics::add(const EnergyRecord& record) {
  ++count_;
  const EnergyRecord previous = std::exchange(mean_, record);
  for (const auto term : averaged_terms) {
    const double deviation = record.*term - previous.*term;
    mean_.*term = previous.*term + deviation / static_cast<double>(count_);
    squared_deviations_.*term += deviation * (record.*term - mean_.*term);
  }
}

EnergyRecord EnergyStatistics::fluctuation() const {
  EnergyRecord result = mean_;
  const auto samples = static_cast<double>(std::max<std::int64_t>(count_, 1));
  for (const auto term : averaged_terms) result.*term = std::sqrt(squared_deviations_.*term / samples);
  return result;
}

std::string format_averages(const EnergyStatistics& statistics) {
  return fmt::format(
      "\n      A V E R A G E S   O V E R{} S T E P S\n\n{}\n      R M S  F L U C T U A T I O N S\n\n{}",
      whole(statistics.count(), 8), format_energies(statistics.mean()),
      format_energies(statistics.fluctuation()));
}

std::string format_window_averages(const EnergyStatistics& statistics) {
  return fmt::format("|{0:=<79}\n{1}|{0:=<79}\n", "", format_averages(statistics));
}

std::string format_minimisation(const MinimisationRecord& record) {
  const EnergyRecord& terms = record.energies;
  std::string text = fmt::format(
      "\n\n   NSTEP       ENERGY          RMS            GMAX         NAME    NUMBER\n"
      " {:6}  {:15.4E}{:15.4E}{:15.4E}     {:<4}  {:7}\n\n",
      terms.step, terms.eptot, record.rms_force, record.largest_force, printable(record.atom_name),
      record.atom + 1);
  const auto add = [&](std::initializer_list<std::pair<std::string_view, double>> line) {
    text += format_terms(line, true);
  };
  text += format_bonded(terms, true);
  add({{"VDWAALS", terms.vdw}, {"EEL", terms.elec}, {terms.has_gb ? "EGB" : "HBOND", terms.egb}});
  add({{"1-4 VDW", terms.vdw14}, {"1-4 EEL", terms.elec14}, {"RESTRAINT", terms.restraint}});
  if (terms.has_surface) add({{"ESURF", terms.esurf}});
  if (terms.has_cmap && !terms.has_charmm) add({{"CMAP", terms.cmap}});
  if (terms.has_field) add({{"ELECTRIC_FIELD ", terms.field}});
  if (terms.restraint != 0) add({{"EAMBER", terms.eptot - terms.restraint}});
  return text + format_nmr(terms);
}

std::string format_minimisation_end(const MinimisationRecord& record, MinimisationEnd end) {
  const std::string_view reason =
      end == MinimisationEnd::out_of_cycles ? "\n\n  Maximum number of minimization cycles reached.\n"
      : end == MinimisationEnd::stalled     ? "\n| The energy falls no further at this precision.\n"
                                            : "";
  return fmt::format("{}\n\n{:20}FINAL RESULTS\n\n{}", reason, "", format_minimisation(record));
}

}  // namespace mdgpu::io
