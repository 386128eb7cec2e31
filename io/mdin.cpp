// Reads the control file against the keyword table, then checks the settings against each other.
#include "io/mdin.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "io/files.h"
#include "io/keywords.h"
#include "io/namelist.h"
#include "io/text.h"

namespace mdgpu::io {
namespace {

constexpr std::size_t largest_mdin = 16 << 20;

// Amber's other namelists, and the switch without which it does not read them.
constexpr std::pair<std::string_view, std::string_view> dormant_namelists[] = {
    {"wt", "nmropt"},  {"rst", "nmropt"},     {"qmmm", "ifqnt"},   {"pb", "ipb"},    {"rism", "irism"},
    {"pmd", "infe"},   {"smd", "infe"},       {"abmd", "infe"},    {"bbmd", "infe"}, {"stsm", "infe"},
    {"emap", "iemap"}, {"amoeba", "iamoeba"}, {"phmdin", "iphmd"}, {"evb", "ievb"},
};

// Levenshtein distance, with a swap of neighbours counted as one slip.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before, previous, row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before = std::exchange(previous, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

// The remedy for an unknown name, which should have been the `part` of some keyword.
std::string suggestion(std::string_view unknown, std::string_view Keyword::*part) {
  std::string_view nearest;
  std::size_t fewest = unknown.size() <= 4 ? 2 : 3;
  for (const Keyword& keyword : keywords()) {
    const std::size_t slips = edit_distance(unknown.substr(0, 40), keyword.*part);
    if (slips < fewest) {
      fewest = slips;
      nearest = keyword.*part;
    }
  }
  return nearest.empty() ? "remove it, or see docs/keywords.md" : fmt::format("did you mean {}?", nearest);
}

class Reader {
 public:
  explicit Reader(const std::string& path) : diagnostics_(path) { mdin_.path = path; }

  Mdin read(std::string_view text, Warnings& warnings) {
    mdin_.text = without_byte_order_mark(text);
    for (const Keyword& keyword : keywords()) store(keyword, keyword.fallback);
    const NamelistFile file = parse_namelists(text, diagnostics_);
    read_namelists(file.namelists);
    read_loose_text(file.loose_text);
    resolve_defaults();
    check_combinations();
    diagnostics_.finish(warnings);
    return std::move(mdin_);
  }

 private:
  int line_of(std::string_view name) const {
    const auto entry = mdin_.lines.find(name);
    return entry == mdin_.lines.end() ? 0 : entry->second;
  }

  void store(const Keyword& keyword, Number value) {
    std::visit(
        [&]<typename Member>(Member member, auto number) {
          if constexpr (std::is_member_pointer_v<Member>) {
            mdin_.*member = static_cast<std::remove_reference_t<decltype(mdin_.*member)>>(number);
          }
        },
        keyword.field, value);
  }

  void read_namelists(const std::vector<Namelist>& namelists) {
    std::set<std::string> seen;
    for (const Namelist& namelist : namelists) {
      const auto& [name, line, assignments] = namelist;
      const bool first = seen.insert(name).second;
      const auto* dormant = std::find_if(std::begin(dormant_namelists), std::end(dormant_namelists),
                                         [&](const auto& each) { return each.first == namelist.name; });
      if (dormant != std::end(dormant_namelists)) {
        if (first) diagnostics_.warn(line, "&{} is ignored, since {} is off", name, dormant->second);
      } else if (name != "cntrl" && name != "ewald" && name != "debugf") {
        diagnostics_.refuse(line, "&{} is not a namelist; {}", printable(name),
                            suggestion(name, &Keyword::namelist));
      } else if (first) {
        read_assignments(namelist);
      } else {
        diagnostics_.warn(line, "only the first &{} is read, as in Amber; merge the two", name);
      }
    }
    if (!seen.contains("cntrl")) {
      diagnostics_.refuse(0, "there is no &cntrl namelist; start one on a line of its own, or check -i");
    }
  }

  void read_assignments(const Namelist& namelist) {
    std::map<const Keyword*, const Assignment*> settings;
    for (const Assignment& assignment : namelist.assignments) {
      const std::string& name = assignment.name;
      const Keyword* keyword = find_keyword(name);
      if (keyword == nullptr) {
        diagnostics_.refuse(assignment.line, "{} is not a keyword; {}", printable(name),
                            suggestion(name, &Keyword::name));
      } else if (keyword->namelist != namelist.name) {
        diagnostics_.refuse(assignment.line, "{} is not read in &{}; move it to &{}", name, namelist.name,
                            keyword->namelist);
      } else if (assignment.values.empty()) {
        diagnostics_.warn(assignment.line, "{} is given no value, so it is left as it was", name);
      } else {
        if (settings.contains(keyword) && assignment.subscript.empty()) {
          diagnostics_.warn(assignment.line, "{} is also set on line {}; the last value is used", name,
                            line_of(name));
        }
        settings[keyword] = &assignment;
        mdin_.lines[name] = assignment.line;
      }
    }

    // Templates hold dozens of idle keywords, so they share one warning for each reason.
    std::map<std::string, std::string> idle_by_reason;
    for (const auto& [keyword, assignment] : settings) {
      if (keyword->support == Support::ignored || keyword->support == Support::dependent) {
        std::string& names =
            idle_by_reason[keyword->parent.empty() ? fmt::format(". {}", keyword->meaning)
                                                   : fmt::format(", since {} is off", keyword->parent)];
        names += (names.empty() ? "" : ", ") + assignment->name;
      } else if (!assign(*keyword, *assignment)) {
        refused_.insert(keyword->name);
      }
    }
    for (const auto& [reason, names] : idle_by_reason) {
      diagnostics_.warn(line_of(names.substr(0, names.find(','))), "ignored: {}{}", names, reason);
    }
  }

  bool assign(const Keyword& keyword, const Assignment& assignment) {
    const NamelistValue& value = assignment.values.front();
    const auto refuse = [&](std::string_view fault) {
      diagnostics_.refuse(assignment.line, "{} = {} {}", keyword.name, printable(value.text), fault);
      return false;
    };
    if (assignment.values.size() > 1) {
      return refuse(fmt::format("is followed by '{}'; give one value, and start a comment with !",
                                printable(assignment.values.back().text)));
    }
    if (value.repeat > 1 || !assignment.subscript.empty()) return refuse("is not an array; give one value");
    if (keyword.is_text) {
      return trim(value.text).empty() ||
             refuse(fmt::format("asks for a feature that is not built yet: {}; remove it", keyword.meaning));
    }
    if (value.quoted) return refuse("is a number; remove the quotes");
    const std::optional<double> real = parse_real(value.text);
    const std::optional<std::int64_t> integer = parse_integer(value.text);
    if (!real) return refuse("is not a number; write one, with a comma or blank after it");
    if (keyword.is_integer() && !integer) return refuse("is not an integer; write it with digits only");

    const std::string range = keyword.range.describe();
    const auto not_built = [&](std::string_view feature) {
      return refuse(fmt::format("asks for a feature that is not built yet: {}; use {}", feature, range));
    };
    for (const auto& [values, feature] : keyword.unbuilt) {
      if (values.holds(*real)) return not_built(feature);
    }
    if (!keyword.range.holds(*real)) {
      return keyword.support == Support::off_only ? not_built(keyword.meaning)
                                                  : refuse("is out of range; use " + range);
    }
    store(keyword, keyword.is_integer() ? Number(*integer) : Number(*real));
    return true;
  }

  // Amber skips this text, which is how `gamma_ln=1/2, temp0=400` comes to run at 300 K.
  void read_loose_text(const std::vector<LooseText>& loose_text) {
    for (const auto& [text, line, closed_on] : loose_text) {
      if (closed_on == 0) {
        if (mdin_.title.empty()) mdin_.title = text;
        continue;
      }
      const std::string_view code = std::string_view(text).substr(0, text.find_first_of("!#"));
      const std::string name =
          assigned_name(code.substr(std::min(code.find_first_not_of(", \t"), code.size())));
      const bool cut_short = line == closed_on && !code.empty() &&
                             (code.find('=') != std::string_view::npos || (code[0] >= '0' && code[0] <= '9'));
      if (cut_short || find_keyword(name) != nullptr) {
        diagnostics_.refuse(line,
                            "'{}' would not be read, since the namelist ends on line {}; move it before "
                            "the closing /, or start it with !",
                            printable(trim(code)), closed_on);
      } else if (name == "disang" || name == "dumpave") {
        diagnostics_.warn(line, "'{}' is ignored, since nmropt is off", printable(text));
      }
    }
  }

  void resolve_defaults() {
    if (line_of("ntb") == 0 && mdin_.ntp > 0) mdin_.ntb = 2;
    if (line_of("ntwr") == 0) mdin_.ntwr = mdin_.nstlim;
    if (mdin_.ntx > 1) mdin_.ntx = 5;
  }

  // A rule is passed over if one of its keywords was refused, since that keyword's value is not known.
  void check(bool broken, std::initializer_list<std::string_view> names, std::string_view text) {
    if (!broken ||
        std::any_of(names.begin(), names.end(), [&](auto name) { return refused_.contains(name); })) {
      return;
    }
    diagnostics_.refuse(line_of(*names.begin()), "{}", text);
  }

  void check_combinations() {
    const Mdin& in = mdin_;
    const bool monte_carlo = in.ntp > 0 && in.barostat == 2;
    check(in.irest == 1 && in.ntx == 1, {"irest", "ntx"},
          "irest = 1 needs the velocities, which ntx = 1 does not read; set ntx = 5, or irest = 0");
    check(in.ntp > 0 && in.ntb == 1, {"ntb", "ntp"},
          "ntb = 1 fixes the volume, but ntp asks for a barostat; set ntb = 2, or ntp = 0");
    check(in.ntp == 0 && in.ntb == 2, {"ntb", "ntp"},
          "ntb = 2 asks for constant pressure, but ntp = 0 gives no barostat; set ntp = 1, or ntb = 1");
    check(
        in.ntf == 2 && in.ntc == 1, {"ntf", "ntc"},
        "ntf = 2 drops the bonds to hydrogen, and ntc = 1 does not constrain them; set ntc = 2, or ntf = 1");
    check(in.gamma_ln > 0 && in.ntt != 3, {"gamma_ln", "ntt"},
          "gamma_ln is the friction of the Langevin thermostat, which is off; set ntt = 3, or gamma_ln = 0");
    check(in.ntt == 1 && in.tautp == 0, {"tautp"}, "ntt = 1 needs a coupling time; set tautp above 0");
    check(in.ntp > 0 && in.barostat == 1 && in.taup == 0, {"taup", "barostat"},
          "the Berendsen barostat needs a coupling time; set taup above 0");
    check(monte_carlo && in.temp0 == 0, {"temp0"},
          "the Monte Carlo barostat needs a temperature; set temp0 above 0, or barostat = 1");
    check(in.ioutfm == 0 && (in.ntwx > 0 || in.ntwf > 0), {"ioutfm"},
          "ioutfm = 0 asks for an ASCII trajectory, which is not built yet; use 1, and convert with cpptraj");
    for (const auto& [name, size] :
         {std::pair{"nfft1", in.nfft1}, {"nfft2", in.nfft2}, {"nfft3", in.nfft3}}) {
      check(size > 0 && size < in.order, {name, "order"},
            fmt::format("{} = {} is less than order = {}; raise it, or use 0", name, size, in.order));
    }

    if (in.ntt == 3 && in.gamma_ln == 0) {
      diagnostics_.warn(line_of("ntt"), "ntt = 3 with gamma_ln = 0 holds no temperature; set gamma_ln");
    }
    if (monte_carlo && in.ntt == 0) {
      diagnostics_.warn(line_of("barostat"),
                        "barostat = 2 assumes temp0, but no thermostat holds it; set ntt");
    }
    if (in.irest == 0 && in.ntx == 5 && in.tempi > 0) {
      diagnostics_.warn(line_of("tempi"), "tempi is ignored, since ntx = 5 reads the velocities");
    }
  }

  Mdin mdin_;
  Diagnostics diagnostics_;
  std::set<std::string_view> refused_;
};

}  // namespace

std::string Mdin::where(std::string_view keyword) const {
  const auto entry = lines.find(keyword);
  return entry == lines.end() ? path : fmt::format("{}:{}", path, entry->second);
}

Mdin parse_mdin(std::string_view text, const std::string& path, Warnings& warnings) {
  if (text.size() > largest_mdin) {
    throw Error(path, "is over {} MiB, too large for an mdin; check -i", largest_mdin >> 20);
  }
  return Reader(path).read(text, warnings);
}

Mdin read_mdin(const std::string& path, Warnings& warnings) {
  return parse_mdin(read_file(path), path, warnings);
}

}  // namespace mdgpu::io
