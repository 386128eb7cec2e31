// Helpers that parse and format lines and numbers.
#include "io/common/text.h"

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

namespace mdgpu::io {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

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

// Replaces characters by a table. Each entry lists non-ASCII characters in UTF-8, and their replacement.
std::string translated(std::string_view text,
                       std::initializer_list<std::pair<std::string_view, std::string_view>> table) {
  std::string result;
  while (!text.empty()) {
    // The character's length in bytes, if it is not ASCII.
    const int lead = std::countl_one(static_cast<unsigned char>(text.front()));
    const std::string_view character = text.substr(0, lead);
    const auto* entry = std::ranges::find_if(table, [&](const auto& each) {
      return lead > 1 && std::ssize(character) == lead &&
             each.first.find(character) != std::string_view::npos;
    });
    result += entry == table.end() ? text.substr(0, 1) : entry->second;
    text.remove_prefix(entry == table.end() ? 1 : lead);
  }
  return result;
}

}  // namespace

std::string_view trim_right(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return trim_right(text);
}

std::string with_plain_blanks(std::string_view text) {
  std::string plain = translated(
      text, {{"\uFEFF\u00AD\u200B\u200C\u200D\u200E\u200F\u2060", ""},
             {"\u00A0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000", " "},
             {"\u0085\u2028\u2029", "\n"}});
  for (std::size_t at = 0; at + 1 < plain.size(); ++at) {
    if (plain[at] == '\r' && plain[at + 1] != '\n' && plain[at + 1] != '\r') plain[at] = '\n';
  }
  return plain;
}

std::string with_plain_punctuation(std::string_view text) {
  return translated(text, {{"‐‑‒–—―−", "-"}, {"‘’′", "'"}, {"″", "''"}, {"“”", "\""}});
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    if ((line[at] == '!' || line[at] == '#') && (at == 0 || is_blank(line[at - 1])))
      return line.substr(0, at);
  }
  return line;
}

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text), std::locale::classic());
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  while (!(text = trim(text)).empty()) {
    words.push_back(text.substr(0, std::find_if(text.begin(), text.end(), is_blank) - text.begin()));
    text.remove_prefix(words.back().size());
  }
  return words;
}

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split_words(words), word) > 0;
}

std::string suggestion(std::string_view unknown, std::span<const std::string_view> known,
                       std::string_view otherwise) {
  std::string_view nearest;
  std::size_t fewest = unknown.size() <= 4 ? 2 : 3;
  for (const std::string_view word : known) {
    const std::size_t slips = edit_distance(unknown.substr(0, 40), word);
    if (slips < fewest) {
      fewest = slips;
      nearest = word;
    }
  }
  return nearest.empty() ? std::string(otherwise) : fmt::format("did you mean {}?", nearest);
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim_right(line);
}

std::string printable(std::string_view text, std::size_t width) {
  // Cutting a UTF-8 character in two would make the whole file unreadable to Python.
  while (width > 0 && width < text.size() && (text[width] & 0xC0) == 0x80) --width;
  std::string line(text.substr(0, width));
  std::replace_if(
      line.begin(), line.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return line;
}

std::string fixed(double value, int width, int decimals) {
  return fmt::format(" {:{}.{}f}", value, width - 1, decimals);
}

std::string whole(std::int64_t value, int width) { return fmt::format(" {:{}}", value, width - 1); }

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse_whole<std::int64_t>(trim(text));
}

std::optional<double> parse_real(std::string_view text) {
  text = trim(text);
  std::optional<double> number = parse_whole<double>(text);
  if (const auto mark = text.find_first_of("dD+-", 1); !number && mark != std::string_view::npos) {
    const bool letter = text[mark] == 'd' || text[mark] == 'D';
    number = parse_whole<double>(std::string(text.substr(0, mark)) + 'e' +
                                 std::string(text.substr(letter ? mark + 1 : mark)));
  }
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> integer_in_environment(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? parse_integer(text) : std::nullopt;
}

}  // namespace mdgpu::io
