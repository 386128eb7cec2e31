// Formats mden. A record has lines L0 to L9 of four values each (five in L9), and L10 under surface tension.
#include "io/logs/mden.h"

#include <fmt/format.h>

#include "io/common/text.h"

namespace mdgpu::io {
namespace {

// Formats as Fortran's E16.10, in which all significant digits follow the point.
std::string scientific(double value) {
  const std::string text = fmt::format("{:+.9E}", value);
  if (text.find('E') == std::string::npos) return fmt::format("{:>16}", text);
  const std::int64_t exponent = value == 0 ? 0 : parse_integer(text.substr(13)).value_or(0) + 1;
  return fmt::format("{}.{}{}E{:+03}", value < 0 ? '-' : '0', text[1], text.substr(3, 9), exponent);
}

using TableRow = std::vector<std::pair<std::string_view, double>>;

std::vector<TableRow> table_rows(const EnergyTable& e, const Vector& box) {
  std::vector<TableRow> rows = {
      {{"time(ps)", e.time}, {"Etot", e["etot"]}, {"EKinetic", e["ektot"]}},
      {{"Temp", e["temperature"]}, {"T_solute", e["temperature"]}, {"T_solv", 0}, {"Pres_scal_solu", 1}},
      {{"Pres_scal_solv", 1}, {"BoxX", box[0]}, {"BoxY", box[1]}, {"BoxZ", box[2]}},
      {{"volume", e["volume"]},
       {"pres_X", e["pressure_x"]},
       {"pres_Y", e["pressure_y"]},
       {"pres_Z", e["pressure_z"]}},
      {{"Pressure", e["pressure"]},
       {"EKCoM_x", e["ekcmt_x"]},
       {"EKCoM_y", e["ekcmt_y"]},
       {"EKCoM_z", e["ekcmt_z"]}},
      {{"EKComTot", e["ekcmt"]},
       {"VIRIAL_x", e["virial_x"]},
       {"VIRIAL_y", e["virial_y"]},
       {"VIRIAL_z", e["virial_z"]}},
      {{"VIRIAL_tot", e["virial"]}, {"E_pot", e["eptot"]}, {"E_vdw", e["vdw"]}, {"E_el", e["elec"]}},
      {{"E_hbon", 0}, {"E_bon", e["bond"]}, {"E_angle", e["angle"]}, {"E_dih", e["dihedral"]}},
      {{"E_14vdw", e["vdw14"]}, {"E_14el", e["elec14"]}, {"E_const", e["restraint"]}, {"E_pol", 0}},
      {{"AV_permMoment", 0},
       {"AV_indMoment", 0},
       {"AV_totMoment", 0},
       {"Density", e["density"]},
       {"dV/dlambda", 0}}};
  if (e.shows("surface_tension")) rows.push_back({{"surften", e["surface_tension"]}});
  return rows;
}

}  // namespace

MdenWriter::MdenWriter(const std::string& path, Opening opening)
    : file_(path, opening), has_labels_(size_of_file(path) > 0) {
  if (has_labels_ && read_part(path, size_of_file(path) - 1, 1) != "\n") file_.append("\n");
}

void MdenWriter::write(const EnergyTable& record, const Vector& box_lengths) {
  std::string labels, values;
  int number = 0;
  for (const TableRow& row : table_rows(record, box_lengths)) {
    labels += number == 0 ? fmt::format("L0  {:<16}", "Nsteps") : fmt::format("L{} ", number);
    values += number == 0 ? fmt::format("L0 {:8}  ", record.step) : fmt::format("L{} ", number);
    for (const auto& each : row) {
      labels += fmt::format(" {:<16}", each.first);
      values += scientific(each.second) + (&each == &row.back() ? "\n" : "  ");
    }
    labels += '\n';
    ++number;
  }
  file_.append(has_labels_ ? values : labels + values);
  has_labels_ = true;
}

}  // namespace mdgpu::io
