// Looks terms up, averages them, and saves them in checkpoints.
#include "io/logs/energy_table.h"

#include <algorithm>
#include <cmath>

namespace mdgpu::io {

std::size_t EnergyTable::index_of(std::string_view key) const {
  const auto found = std::ranges::find(terms, key, &EnergyTerm::key);
  if (found == terms.end()) throw std::logic_error(fmt::format("there is no energy term {}", key));
  return found - terms.begin();
}

bool EnergyTable::has(std::string_view key) const {
  return std::ranges::count(terms, key, &EnergyTerm::key) > 0;
}

bool EnergyTable::shows(std::string_view key) const {
  return std::ranges::any_of(terms, [&](const EnergyTerm& term) { return term.shown && term.key == key; });
}

void EnergyTable::serialize(Archive& archive, std::string_view name) {
  archive(name, step, time);
  for (EnergyTerm& term : terms) archive(fmt::format("{}.{}", name, term.key), term.value);
}

EnergyStatistics::EnergyStatistics(EnergyTable layout) {
  for (EnergyTerm& term : layout.terms) term.value = 0;
  mean_ = squared_deviations_ = layout;
}

// This is Welford's update (Technometrics 4, 419, 1962). Subtracting the squared mean from the mean square
// would lose a small fluctuation about a large energy.
void EnergyStatistics::add(const EnergyTable& table) {
  ++count_;
  const EnergyTable previous = std::exchange(mean_, table);
  for (std::size_t k = 0; k < table.terms.size(); ++k) {
    const double deviation = table.terms[k].value - previous.terms[k].value;
    mean_.terms[k].value = previous.terms[k].value + deviation / static_cast<double>(count_);
    squared_deviations_.terms[k].value += deviation * (table.terms[k].value - mean_.terms[k].value);
  }
}

EnergyTable EnergyStatistics::fluctuation() const {
  EnergyTable result{mean_.step, mean_.time, squared_deviations_.terms};
  const auto samples = static_cast<double>(std::max<std::int64_t>(count_, 1));
  for (EnergyTerm& term : result.terms) term.value = std::sqrt(term.value / samples);
  return result;
}

void EnergyStatistics::serialize(Archive& archive, const std::string& name) {
  archive(name + ".count", count_);
  mean_.serialize(archive, name + ".mean");
  squared_deviations_.serialize(archive, name + ".squares");
}

}  // namespace mdgpu::io
