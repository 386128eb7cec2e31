// Tells mistyped input from remarks, by the settings that a line holds and the words before them.
#include "io/mdin/unread_text.h"

#include <algorithm>
#include <cctype>

#include "io/common/text.h"
#include "io/mdin/keywords.h"

namespace mdgpu::io {
namespace {

// An occurrence of `name =` somewhere in a line.
struct Setting {
  std::string name;
  std::string word_before;       // Empty if there is none.
  bool follows_opening = false;  // That word has & or $ before it.
  bool is_first = false;         // Only commas come before the name.
};

bool is_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::vector<Setting> settings_in(std::string_view code) {
  std::vector<Setting> settings;
  Setting next{.name = "", .word_before = "", .is_first = true};
  for (char mark = 0; !code.empty();) {
    const std::string_view word(code.begin(), std::ranges::find_if_not(code, is_in_name));
    if (word.empty()) {
      if (code[0] != ' ' && code[0] != '\t' && code[0] != ',') mark = code[0];
      code.remove_prefix(1);
      continue;
    }
    next.name = assigned_name(code);
    next.is_first = next.is_first && mark == 0;
    if (!next.name.empty()) settings.push_back(next);
    next = {"", lower_case(word), mark == '&' || mark == '$'};
    mark = 0;
    code.remove_prefix(word.size());
  }
  return settings;
}

// Returns the namelist that a keyword belongs to, or "" if the name is not a keyword.
std::string_view namelist_of(std::string_view name) {
  if (const Keyword* keyword = find_keyword(name)) return keyword->namelist;
  if (is_one_of(name, pmd_keywords)) return "pmd";
  if (is_one_of(name, colvar_keywords)) return "colvar";
  return is_one_of(name, wt_keywords) ? "wt" : is_one_of(name, rst_keywords) ? "rst" : "";
}

// Detects a faulty opening, as in `& ewald nfft1=64`, `wt type='END'` and `HB1: &rst iat=9,60`.
bool opens_namelist(const Setting& setting) {
  return is_namelist(setting.word_before) &&
         (setting.follows_opening || setting.word_before == namelist_of(setting.name));
}

// Returns the cause and remedy, or "" for an acceptable line. `next` is the line below, if that too is
// outside the namelists.
std::string problem_of(const LooseText& line, std::string_view next, ControlFile file) {
  const std::string_view code = trim(without_comment(line.text));
  if (code.empty()) return "";
  const bool in_mdin = file == ControlFile::mdin, in_title = in_mdin && line.closed_on == 0;
  const bool closes = code.ends_with('/') || lower_case(code).ends_with("&end");
  const std::vector<Setting> settings = settings_in(code);

  // A namelist's first setting may be on the line below its name.
  const std::string next_name = assigned_name(next);
  const std::vector<Setting> opening =
      settings_in(next_name.empty() ? std::string(code) : fmt::format("{} {}=", code, next_name));
  const auto opener = std::ranges::find_if(opening, opens_namelist);
  // A title may well say `with &ewald order=6`.
  const bool is_title = in_title && line.line == 1 && !closes && next_name.empty();
  if (opener != opening.end() && !is_title) {
    return fmt::format("as it does not open a namelist; start the line with &{}, or with ! if it is a remark",
                       opener->word_before);
  }
  if (code.starts_with("ncsu_"))
    return "as the ncsu_ blocks are obsolete; write an umbrella with infe = 1 and &pmd, or remove it";

  bool stranded = line.line == line.closed_on && (!settings.empty() || (code[0] >= '0' && code[0] <= '9'));
  for (const Setting& setting : settings) {
    if (is_one_of(setting.name, redirections) && !(in_mdin && (setting.is_first || in_title)))
      return "as a file is named only in the mdin, at the start of a line; move it there, or start it with !";
    const std::string_view home = namelist_of(setting.name);
    const bool belongs = in_mdin ? !home.empty() : home == (file == ControlFile::disang ? "rst" : "colvar");
    stranded |= belongs && (closes || setting.name == "iat" || (setting.is_first && line.closed_on > 0));
  }
  if (!stranded) return "";
  if (line.closed_on == 0)
    return "as no namelist is open; open one with & and its name, or start the line with !";
  return fmt::format("since the namelist ends on line {}; move it before the closing /, or start it with !",
                     line.closed_on);
}

}  // namespace

std::vector<LooseText> refuse_unread(std::span<const LooseText> lines, ControlFile file,
                                     Diagnostics& diagnostics) {
  std::vector<LooseText> others;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const LooseText& line = lines[i];
    const bool goes_on = i + 1 < lines.size() && lines[i + 1].closed_on == line.closed_on;
    const std::string problem = problem_of(line, goes_on ? without_comment(lines[i + 1].text) : "", file);
    if (problem.empty()) {
      others.push_back(line);
    } else {
      diagnostics.refuse(line.line, "'{}' would not be read, {}", printable(trim(without_comment(line.text))),
                         problem);
    }
  }
  return others;
}

}  // namespace mdgpu::io
