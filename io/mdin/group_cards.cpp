// Reads Amber's GROUP input. A group is a title, a weight (for restraints), cards and END; a second END
// closes the list. Groups are recognised by their cards, so a title may be blank and remarks may precede it.
#include <algorithm>

#include "io/common/text.h"
#include "io/mdin/mdin_parts.h"

namespace mdgpu::io {
namespace {

// LRES and RRES mark ligand and receptor for energy decomposition. Here they act just like RES.
constexpr std::string_view span_cards = "atom res lres rres";

enum class Kind { remark, span, find, search, end };

struct Line {
  Line(std::string_view code, int line_number) : text(code), words(split_words(code)), number(line_number) {
    const std::string first = lower_case(words[0]);
    const bool numbered = words.size() > 1 && words[1].find_first_of("-0123456789") == 0;
    if (numbered && is_one_of(first, span_cards)) kind = Kind::span;
    if (words.size() > 1) return;
    kind = first == "end"      ? Kind::end
           : first == "find"   ? Kind::find
           : first == "search" ? Kind::search
                               : kind;
  }

  std::string_view text;
  std::vector<std::string_view> words;
  int number;
  Kind kind = Kind::remark;
};

class GroupReader {
 public:
  GroupReader(std::span<const LooseText> loose_text, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
    for (const LooseText& each : loose_text) {
      const std::string_view code = trim(without_comment(each.text));
      if (!code.empty() && !is_one_of(lower_case(code), "/ &end $end")) lines_.emplace_back(code, each.line);
    }
    // A line between a weight and END is meant as a card even if it is mistyped, as in `RESID 1 20`. Taking
    // it for a remark would silently drop its group.
    for (std::size_t i = 1; i + 1 < lines_.size(); ++i) {
      if (parse_real(lines_[i - 1].text) && lines_[i].kind == Kind::remark && lines_[i + 1].kind == Kind::end)
        lines_[i].kind = Kind::span;
    }
    rest_ = lines_;
  }

  std::vector<GroupCards> read_list(bool weighted) {
    std::vector<GroupCards> groups;
    while (next_span() != nullptr) {
      const auto is_remark = [](const Line& line) { return line.kind == Kind::remark; };
      const std::span<const Line> heading = take(std::ranges::find_if_not(rest_, is_remark) - rest_.begin());
      if (rest_.front().kind == Kind::end) {
        take(1);
        if (!groups.empty()) break;
      } else {
        GroupCards& group = groups.emplace_back();
        group.line = heading.empty() ? rest_.front().number : heading.back().number;
        read_heading(heading, weighted, group);
        read_cards(group);
      }
    }
    return groups;
  }

  const Line* next_span() const {
    const auto found = std::ranges::find(rest_, Kind::span, &Line::kind);
    return found == rest_.end() ? nullptr : &*found;
  }

 private:
  std::span<const Line> take(std::size_t count) {
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  void read_heading(std::span<const Line> heading, bool weighted, GroupCards& group) {
    const std::optional<double> weight = heading.empty() ? std::nullopt : parse_real(heading.back().words[0]);
    if (weighted && !(weight && *weight >= 0)) {
      diagnostics_.refuse(group.line,
                          "this group has no weight; put a number of 0 or more, in kcal/mol/Å², on "
                          "a line of its own below the title");
    } else if (weighted) {
      group.weight = *weight;
      heading = heading.first(heading.size() - 1);
    } else if (weight && heading.size() > 1 && heading.back().words.size() == 1) {
      diagnostics_.refuse(group.line, "a group of the belly takes no weight; remove this line");
    }
    if (!heading.empty()) group.title = printable(heading.back().text);
  }

  void read_cards(GroupCards& group) {
    bool finding = false;
    while (!rest_.empty()) {
      const Line& line = take(1).front();
      if (line.kind == Kind::end) {
        if (group.spans.empty() || finding || group.spans.back().filtered == group.filters.empty()) {
          diagnostics_.refuse(line.number,
                              "the group ends too soon; give it RES or ATOM cards, which must "
                              "follow SEARCH if there is a FIND");
        }
        return;
      }
      if (finding && line.kind == Kind::remark && line.words.size() == 4) {
        std::ranges::copy(line.words, group.filters.emplace_back().begin());
      } else if (finding ? line.kind == Kind::search : line.kind == Kind::find && group.filters.empty()) {
        finding = !finding;
      } else if (!finding && line.kind == Kind::span) {
        read_spans(line, group);
      } else {
        diagnostics_.refuse(line.number, "'{}' is not a card of a group; write {}", printable(line.text),
                            finding ? "an atom name, type, tree name and residue name (* is any), or SEARCH"
                                    : "RES first last, ATOM first last, one FIND, or END");
      }
    }
    diagnostics_.refuse(group.line, "this group is never closed; end it with END, and the list with another");
  }

  void read_spans(const Line& line, GroupCards& group) {
    const std::string card = lower_case(line.words[0]);
    bool valid = is_one_of(card, span_cards) && line.words.size() > 1;
    for (std::size_t i = 1; i < line.words.size(); i += 2) {
      // A minus sign makes each residue a group of its own, which selects the same atoms.
      const std::string_view word = line.words[i];
      const auto first = parse_integer(word.substr(word.starts_with('-') ? 1 : 0));
      auto last = i + 1 < line.words.size() ? parse_integer(line.words[i + 1]) : first;
      if (last == 0) last = first;
      if (i > 1 && first == 0 && last == 0) continue;  // Padding
      valid = valid && first && last && *first >= 1 && *last >= *first;
      group.spans.push_back({card != "atom", first.value_or(0), last.value_or(0), !group.filters.empty()});
    }
    if (valid) return;
    diagnostics_.refuse(line.number,
                        "'{}' is not a list of ranges; write RES or ATOM, then pairs of first and "
                        "last numbers with blanks between, as in RES 1 20",
                        printable(line.text));
  }

  std::vector<Line> lines_;
  std::span<const Line> rest_;
  Diagnostics& diagnostics_;
};

}  // namespace

void read_group_cards(std::span<const LooseText> lines, Mdin& mdin, Diagnostics& diagnostics) {
  GroupReader reader(lines, diagnostics);
  const auto read = [&](std::string_view name, std::string_view mask, bool weighted) {
    std::vector<GroupCards> groups = reader.read_list(weighted);
    if (groups.empty()) {
      diagnostics.refuse(mdin.line_of(name),
                         "{0} = 1 selects no atoms; give {1} or GROUP cards, or set {0} = 0", name, mask);
    }
    return groups;
  };
  const bool restraints = mdin.ntr == 1 && mdin.restraintmask.empty();
  const bool belly = mdin.ibelly == 1 && mdin.bellymask.empty();
  if (restraints) mdin.restraint_groups = read("ntr", "restraintmask", true);
  if (belly) mdin.belly_groups = read("ibelly", "bellymask", false);
  if (restraints && mdin.restraint_wt != 0) {
    diagnostics.warn(mdin.line_of("restraint_wt"),
                     "ignored: restraint_wt, since each group has its own weight");
  }

  const Line* unread = reader.next_span();
  if (unread == nullptr) return;
  if (restraints || belly) {
    diagnostics.refuse(unread->number,
                       "'{}' would not be read, since a second END has closed the list; leave "
                       "one END between groups",
                       printable(unread->text));
  } else {
    diagnostics.warn(unread->number, "the GROUP cards are ignored, since {}",
                     mdin.ntr == 1 || mdin.ibelly == 1 ? "a mask is given" : "ntr and ibelly are off");
  }
}

}  // namespace mdgpu::io
