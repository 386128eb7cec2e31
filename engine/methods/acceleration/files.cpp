// The logs of boosts and GaMD's restart, in Amber's layouts. Scripts that reweight skip the heading by its
// number of lines.
#include "engine/methods/acceleration/boost.h"
#include "io/common/text.h"

namespace mdgpu::acceleration {

std::string format_log_heading(BoostFunction::Form form) {
  if (form == BoostFunction::kScaled)
    return "# Accelerated Molecular Dynamics log file\n"
           "# ntwx,total_nstep, scaledMD_unscaled_energy,scaledMD_lambda,scaledMD_energy,scaledMD_weight\n";
  const bool is_gaussian = form == BoostFunction::kGaussian;
  return fmt::format(
      "{0}# {1}Accelerated Molecular Dynamics log file\n{0}# All energy terms stored in units of kcal/mol\n"
      "{0}# ntwx,total_nstep,Unboosted-Potential-Energy, Unboosted-Dihedral-Energy,Total-Force-Weight,"
      "Dihedral-Force-Weight,Boost-Energy-Potential,Boost-Energy-Dihedral\n",
      is_gaussian ? "  " : "", is_gaussian ? "Gaussian " : "");
}

std::string format_log_line(BoostFunction::Form form, int64_t interval, int64_t step,
                            const BoostState& state) {
  const Part &p = state.whole, &d = state.dihedrals;
  const auto line = [&](auto... values) {
    return "  " + io::whole(interval, 10) + io::whole(step, 10) + (io::fixed(values, 22, 12) + ...) + '\n';
  };
  if (form == BoostFunction::kScaled)
    return line(p.last_energy, p.last.weight, p.last_energy + p.last.boost, p.last.boost);
  return line(p.last_energy, d.last_energy, p.last.weight, d.last.weight, p.last.boost, d.last.boost);
}

std::string format_parameters(int64_t step, const BoostState& state) {
  std::string text;
  for (const auto& [letter, part] : {std::pair{'P', state.whole}, {'D', state.dihedrals}}) {
    if (!part.rule.is_on) continue;
    const auto& [highest, lowest, mean, deviation] = part.statistics;
    const double k = part.function.strength;
    text += fmt::format(
        "| GaMD updated parameters: step,Vmax{0},Vmin{0},Vavg{0},sigmaV{0},k0{0},k{0},Ethresh{0} = {1}",
        letter, io::whole(step, 10));
    for (const double value :
         {highest, lowest, mean, deviation, k * (highest - lowest), k, part.function.threshold})
      text += io::fixed(value, 14, 4);
    text += '\n';
  }
  return text;
}

std::string format_statistics(const BoostState& state) {
  std::string text;
  for (const Part& part : {state.whole, state.dihedrals})
    if (const Statistics& s = part.statistics; part.rule.is_on)
      text += fmt::format("{:26.17g}{:26.17g}{:26.17g}{:26.17g}\n", s.highest, s.lowest, s.mean, s.deviation);
  return text;
}

// A file with both lines also serves a run that boosts only one part.
void read_statistics(std::string_view text, const std::string& path, BoostState& state) {
  std::string plain = io::with_plain_blanks(text);
  std::ranges::replace_if(
      plain, [](char c) { return c == ',' || c == '\n' || c == '\r'; }, ' ');
  std::vector<double> numbers;
  for (const std::string_view word : io::split_words(plain)) {
    const std::optional<double> number = io::parse_real(word);
    if (!number)
      throw io::Error(path, "'{}' is not a number; give the file that a run with irest_gamd = 0 wrote",
                      io::printable(word));
    numbers.push_back(*number);
  }
  const bool is_dual = state.whole.rule.is_on && state.dihedrals.rule.is_on;
  if (numbers.size() != 8 && (is_dual || numbers.size() != 4))
    throw io::Error(path,
                    "holds {}, but this igamd needs {}; give the file that a run with the same igamd wrote",
                    io::counted(numbers.size(), "number"), is_dual ? 8 : 4);
  for (const auto& [part, first] :
       {std::pair{&state.whole, size_t{0}}, {&state.dihedrals, numbers.size() - 4}}) {
    if (!part->rule.is_on) continue;
    const Statistics& s =
        part->statistics = {numbers[first], numbers[first + 1], numbers[first + 2], numbers[first + 3]};
    if (s.highest < s.lowest || s.deviation < 0)
      throw io::Error(path,
                      "a line is not the highest, lowest and mean energy and its deviation; check the file");
    part->function = part->rule.function_for(s);
  }
}

}  // namespace mdgpu::acceleration
