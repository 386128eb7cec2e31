// Lines and numbers, as Fortran programs write them and text editors leave them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mdgpu::io {

std::string_view trim(std::string_view text);
std::string_view trim_right(std::string_view text);
// Undoes what `cat`, web pages and word processors leave in a file, and no editor shows: byte-order marks and
// other invisible characters go, and typeset spaces and line ends become plain ones.
std::string with_plain_blanks(std::string_view text);
// Typeset dashes, minus signs, quotes and primes become the ASCII that was typed.
std::string with_plain_punctuation(std::string_view text);
// Up to a ! or # that starts a word.
std::string_view without_comment(std::string_view line);
std::string lower_case(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);
bool is_one_of(std::string_view word, std::string_view words);
// `did you mean cut?`, if one of the known words is a slip or two away.
std::string suggestion(std::string_view unknown, std::span<const std::string_view> known,
                       std::string_view otherwise);

// Removes the first line from `text`, and returns it without its trailing blanks and line end.
std::string_view take_line(std::string_view& text);

// At most `width` bytes of someone else's text, on one line and with no control characters.
std::string printable(std::string_view text, std::size_t width = 80);

// A number in `width` columns. One that is too wide pushes the line along, and keeps a blank before it.
std::string fixed(double value, int width, int decimals);
std::string whole(std::int64_t value, int width);

// Both allow blanks around the number and nothing else. A real is finite; its exponent may be written
// `e5`, `d5` or, as Fortran does when it needs three digits, `+105`.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

}  // namespace mdgpu::io
