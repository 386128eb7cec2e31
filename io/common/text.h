// Parses and formats lines and numbers, allowing for the habits of Fortran programs and text editors.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mdgpu::io {

std::string_view trim(std::string_view text);
std::string_view trim_right(std::string_view text);
// Cleans up the invisible characters that `cat`, web pages and word processors leave in a file. Byte-order
// marks and zero-width characters are removed, and typeset spaces and line ends become plain ones.
std::string with_plain_blanks(std::string_view text);
// Typeset dashes, minus signs, quotes and primes become the ASCII that was typed.
std::string with_plain_punctuation(std::string_view text);
// Returns the line up to the first ! or # that starts a word.
std::string_view without_comment(std::string_view line);
std::string lower_case(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);
// `words` is a list with blanks between its items.
bool is_one_of(std::string_view word, std::string_view words);
// Returns, say, `did you mean cut?` if a known word is one or two typing slips away, or else `otherwise`.
std::string suggestion(std::string_view unknown, std::span<const std::string_view> known,
                       std::string_view otherwise);

// Removes the first line from `text`, and returns it without its trailing blanks and line end.
std::string_view take_line(std::string_view& text);

// Makes outside text safe to print: at most `width` bytes, on one line, with no control characters.
std::string printable(std::string_view text, std::size_t width = 80);

// As in `1 thread` and `2 threads`.
inline std::string counted(auto count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Both format a number in `width` columns. A wider number takes more, and keeps a blank before it.
std::string fixed(double value, int width, int decimals);
std::string whole(std::int64_t value, int width);

// Both allow blanks around the number and nothing else. A real must be finite; its exponent may be written
// `e5`, `d5` or, as Fortran does when it needs three digits, `+105`.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// Empty if the environment variable is unset, or is not an integer.
std::optional<std::int64_t> integer_in_environment(const char* variable);

}  // namespace mdgpu::io
