// Splits a parm7 file into sections, and reads their fields by their Fortran formats.
#include "io/topology/parm7_sections.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "io/common/error.h"
#include "io/common/text.h"

namespace mdgpu::io {
namespace {

// The old format has no labels: a title, then lines of twelve six-column counts.
bool is_old_format(std::string_view text) {
  take_line(text);
  const std::string_view line = take_line(text);
  return line.size() == 72 && line.find_first_not_of("0123456789 ") == std::string_view::npos;
}

}  // namespace

Parm7Sections::Parm7Sections(std::string_view text, std::string path) : path_(std::move(path)) {
  std::string_view rest = text;
  Section* section = nullptr;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (line.starts_with("%FLAG")) {
      const auto [entry, is_new] = sections_.try_emplace(std::string(trim(line.substr(5))));
      if (!is_new) {
        throw Error(fmt::format("{}:{}", path_, number), "section {} appears twice; remove one",
                    printable(entry->first));
      }
      section = &entry->second;
      section->flag_line = number;
    } else if (section != nullptr && line.starts_with("%FORMAT")) {
      section->format = line.substr(7);
    } else if (section != nullptr && !line.starts_with("%COMMENT")) {
      if (section->data_line == 0) section->data_line = number;
      section->data = {section->data_line == number ? line.data() : section->data.data(), rest.data()};
    }
  }
  if (!sections_.empty()) return;
  if (!is_old_format(text)) {
    throw Error(path_, "is not an Amber topology, since it has no %FLAG line; check the file given to -p");
  }
  unlabelled_ = text;
  unlabelled_line_ = 1;
}

void Parm7Sections::label_next(std::string_view name, std::string_view format, std::int64_t count) {
  Section& section = sections_[std::string(name)] = {unlabelled_line_, unlabelled_line_, format, unlabelled_};
  const auto per_line = static_cast<std::int64_t>(layout(name).per_line);
  // Some writers leave out the blank line of an empty section.
  if (std::string_view ahead = unlabelled_; count == 0 && take_line(ahead).empty()) count = 1;
  for (; count > 0 && !unlabelled_.empty(); count -= per_line, ++unlabelled_line_) take_line(unlabelled_);
  section.data.remove_suffix(unlabelled_.size());
}

bool Parm7Sections::has_any_starting(std::string_view prefix) const {
  const auto next = sections_.lower_bound(prefix);
  return next != sections_.end() && next->first.starts_with(prefix);
}

const Parm7Sections::Section& Parm7Sections::find(std::string_view name) const {
  const auto entry = sections_.find(name);
  if (entry == sections_.end()) {
    throw Error(path_, "section {} is missing; the file may be truncated, so copy or build it again", name);
  }
  return entry->second;
}

// Reads forms such as (10I8), (5E16.8), (8(F9.5)) and (a80).
Parm7Sections::Layout Parm7Sections::layout(std::string_view name) const {
  std::string format = lower_case(find(name).format);
  std::erase_if(format, [](char c) { return c == '(' || c == ')' || c == ' '; });
  const std::size_t letter = format.find_first_of("aiefdg");
  if (letter != std::string::npos) {
    const auto per_line = letter == 0 ? 1 : parse_integer(format.substr(0, letter)).value_or(0);
    const auto width = parse_integer(format.substr(letter + 1, format.find('.') - letter - 1)).value_or(0);
    if (per_line > 0 && per_line < 10000 && width > 0 && width < 10000) {
      return {static_cast<std::size_t>(per_line), static_cast<std::size_t>(width)};
    }
  }
  throw Error(where(name), "section {} has no usable %FORMAT line; give it one such as %FORMAT(5E16.8)",
              name);
}

template <typename Value, typename Parse>
std::vector<Value> Parm7Sections::values(std::string_view name, std::int64_t count,
                                         const Parse& parse) const {
  const Section& section = find(name);
  const auto [per_line, width] = layout(name);
  std::vector<Value> result;
  result.reserve(std::clamp<std::int64_t>(count, 0, section.data.size() / width + 1));
  std::string_view rest = section.data;
  for (int number = section.data_line; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (line.starts_with("%COMMENT")) continue;
    std::size_t fields = (line.size() + width - 1) / width;
    if constexpr (std::is_same_v<Value, std::string>) {
      // Blank names at the end of a line are lost with its trailing blanks.
      const std::size_t missing = std::max<std::int64_t>(count - std::ssize(result), 0);
      if (fields > 0) fields = std::max(fields, std::min({per_line, missing, std::size_t{80}}));
    }
    for (std::size_t field = 0; field < fields; ++field) {
      const std::string_view text = line.substr(std::min(field * width, line.size()), width);
      // A number that the end of the file has cut short might still parse, so it is refused.
      const bool cut_off = !std::is_same_v<Value, std::string> && text.size() < width && rest.empty() &&
                           !section.data.ends_with('\n');
      std::optional<Value> value = cut_off ? std::nullopt : parse(text);
      if (!value) {
        throw Error(fmt::format("{}:{}", path_, number),
                    "'{}' in {} is not a number that fits %FORMAT{}; the file is truncated or damaged, so "
                    "copy or build it again",
                    printable(text), name, printable(section.format));
      }
      result.push_back(std::move(*value));
    }
  }
  if (count != any_count && std::ssize(result) != count) {
    throw Error(where(name),
                "section {} holds {} where the file's counts (POINTERS) call for {}; the file is "
                "truncated or damaged, so copy or build it again",
                name, counted(result.size(), "value"), count);
  }
  return result;
}

std::vector<int> Parm7Sections::integers(std::string_view name, std::int64_t count) const {
  return values<int>(name, count, [](std::string_view text) {
    const auto number = parse_integer(text);
    // The lowest int is left out so that every value can be negated.
    return number && *number >= -INT32_MAX && *number <= INT32_MAX ? std::optional<int>(*number)
                                                                   : std::nullopt;
  });
}

std::vector<double> Parm7Sections::reals(std::string_view name, std::int64_t count) const {
  return values<double>(name, count, parse_real);
}

std::vector<std::string> Parm7Sections::names(std::string_view name, std::int64_t count) const {
  return values<std::string>(name, count,
                             [](std::string_view text) { return std::optional<std::string>(trim(text)); });
}

std::string_view Parm7Sections::first_line(std::string_view name) const {
  std::string_view data = find(name).data;
  return take_line(data);
}

std::string Parm7Sections::where(std::string_view name, std::int64_t index) const {
  return fmt::format("{}:{}", path_, find(name).data_line + index / layout(name).per_line);
}

std::string Parm7Sections::where(std::string_view name) const {
  return fmt::format("{}:{}", path_, find(name).flag_line);
}

}  // namespace mdgpu::io
