// Formats mden. A record has lines L0 to L9 of four values each (five in L9), and L10 under surface tension.
#include "io/logs/mden.h"

#include <fmt/ranges.h>

#include "io/common/mapped.h"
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

struct TableRow {
  std::string_view labels;  // with blanks between them
  std::vector<double> values;
};

std::vector<TableRow> table_rows(const EnergyTable& e, const Vector& box) {
  std::vector<TableRow> rows = {
      {"time(ps) Etot EKinetic", {e.time, e["etot"], e["ektot"]}},
      {"Temp T_solute T_solv Pres_scal_solu", {e["temperature"], e["temperature"], 0, 1}},
      {"Pres_scal_solv BoxX BoxY BoxZ", {1, box[0], box[1], box[2]}},
      {"volume pres_X pres_Y pres_Z", {e["volume"], e["pressure_x"], e["pressure_y"], e["pressure_z"]}},
      {"Pressure EKCoM_x EKCoM_y EKCoM_z", {e["pressure"], e["ekcmt_x"], e["ekcmt_y"], e["ekcmt_z"]}},
      {"EKComTot VIRIAL_x VIRIAL_y VIRIAL_z", {e["ekcmt"], e["virial_x"], e["virial_y"], e["virial_z"]}},
      {"VIRIAL_tot E_pot E_vdw E_el", {e["virial"], e["eptot"], e["vdw"], e["elec"]}},
      {"E_hbon E_bon E_angle E_dih", {0, e["bond"], e["angle"], e["dihedral"]}},
      {"E_14vdw E_14el E_const E_pol", {e["vdw14"], e["elec14"], e["restraint"], 0}},
      {"AV_permMoment AV_indMoment AV_totMoment Density dV/dlambda",
       {0, 0, 0, e["density"], e.shows("dvdl") ? e["dvdl"] : 0}}};
  if (e.shows("surface_tension")) rows.push_back({"surften", {e["surface_tension"]}});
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
    labels += fmt::format(" {:<16}\n", fmt::join(split_words(row.labels), " "));
    values += fmt::format("{}\n", fmt::join(mapped(row.values, scientific), "  "));
    ++number;
  }
  file_.append(has_labels_ ? values : labels + values);
  has_labels_ = true;
}

}  // namespace mdgpu::io
