// Writes the CSV file of --energy-log.
#include "io/logs/energy_log.h"

#include <boost/algorithm/string/replace.hpp>

namespace mdgpu::io {

void EnergyLog::begin(const EnergyTable& table) {
  if (std::exchange(begun_, true)) return;
  std::string header = has_time_ ? "NSTEP,TIME(PS)" : "NSTEP";
  for (const EnergyTerm& term : table.terms)
    if (term.shown) header += fmt::format(",{}", term.label);
  header += '\n';
  const std::int64_t size = is_plain_file(path_) ? size_of_file(path_) : 0;
  if (size == 0) return file_.append(header);
  std::string found = read_part(path_, 0, header.size());
  // Version 1.0 called this column EFIELD, and its runs must still resume.
  boost::replace_first(found, ",EFIELD,", ",ELECTRIC_FIELD,");
  if (!found.starts_with(header))
    throw Error(path_, "has the columns of another kind of run; give --energy-log another name");
  // Drop a last row that a crash has cut short, since a truncated number would pass for a whole number.
  constexpr std::int64_t longest_row = 4096;
  const std::int64_t tail = std::max<std::int64_t>(size - longest_row, 0);
  file_.truncate(tail + static_cast<std::int64_t>(read_part(path_, tail, longest_row).rfind('\n') + 1));
}

void EnergyLog::write(const EnergyTable& table) {
  begin(table);
  std::string row = has_time_ ? fmt::format("{},{}", table.step, table.time) : std::to_string(table.step);
  for (const EnergyTerm& term : table.terms)
    if (term.shown) row += fmt::format(",{}", term.value);
  file_.append(row + '\n');
}

}  // namespace mdgpu::io
