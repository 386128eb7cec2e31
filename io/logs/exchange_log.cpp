// Formats the header and rows of rem.log.
#include "io/logs/exchange_log.h"

#include <fmt/format.h>

#include <cmath>

#include "io/common/text.h"

namespace mdgpu::io {
namespace {

// Formats as F10.2. cpptraj counts columns, so a larger number loses decimals and keeps its width.
std::string in_ten_columns(double value) {
  for (const int decimals : {2, 1, 0})
    if (std::string text = fmt::format("{: 10.{}f}", value, decimals); text.size() == 10) return text;
  return fmt::format("{: 10.2E}", value);
}

}  // namespace

std::string format_exchange_header(ExchangeKind kind, std::int64_t attempts, const std::string& path) {
  return fmt::format(
      "# Replica Exchange log file\n# numexchg is {:10}\n# REMD filenames:\n#   remlog= {}\n"
      "#   remtype= rem.type\n# Rep#, {}\n",
      attempts, printable(path),
      kind == ExchangeKind::temperature
          ? "Velocity Scaling, T, Eptot, Temp0, NewTemp0, Success rate (i,i+1), ResStruct#"
      : kind == ExchangeKind::ph
          ? "N_prot, old_pH, new_pH, Success rate (i,i+1)"
          : "Neibr#, Temp0, PotE(x_1), PotE(x_2), left_fe, right_fe, Success, Success rate (i,i+1)");
}

std::string format_exchange_title(std::int64_t attempt) { return fmt::format("# exchange {:8}\n", attempt); }

std::string format_exchange_row(ExchangeKind kind, const ExchangeRow& row) {
  const auto columns = [](auto... values) { return (in_ten_columns(values) + ...); };
  if (kind == ExchangeKind::ph)
    return fmt::format("{:6} {:7} {}{} {:8.4f}\n", row.number, row.protons, fixed(row.ph, 7, 3),
                       fixed(row.new_ph, 7, 3), row.success_rate);
  if (kind == ExchangeKind::temperature) {
    const double scaling = row.accepted ? std::sqrt(row.new_temperature / row.temperature) : -1;
    // A number over 99 is written as asterisks, as in Fortran; cpptraj expects that.
    return fmt::format("{:>2}{}{:8}\n", row.number < 100 ? std::to_string(row.number) : "**",
                       columns(scaling, row.kinetic_temperature, row.potential, row.temperature,
                               row.new_temperature, row.success_rate),
                       -1);
  }
  return fmt::format(
      "{:6}{:6}{}    {}  {}\n", row.number, row.partner,
      columns(row.temperature, row.potential, row.potential_of_partner, row.over_left, row.over_right),
      row.accepted ? 'T' : 'F', columns(row.success_rate));
}

}  // namespace mdgpu::io
