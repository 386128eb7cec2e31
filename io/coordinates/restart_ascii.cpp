// Reads and writes Amber's ASCII restart. It has a title line; a line with the atom count, the time and
// perhaps temp0; and then positions, velocities and box in 6F12.7, each starting a new line. Only the number
// of lines tells whether velocities and box are present.
#include <algorithm>

#include "io/common/columns.h"
#include "io/common/text.h"
#include "io/coordinates/restart_formats.h"

namespace mdgpu::io {
namespace {

constexpr std::size_t field_width = 12;

class AsciiReader {
 public:
  AsciiReader(std::string_view text, const std::string& path)
      : rest_(trim_right(text)), ends_line_(text.ends_with('\n')), path_(path) {}

  Restart read() {
    Restart restart;
    restart.title = next_line();
    const std::int64_t atom_count = read_header(restart);
    const std::int64_t block = (atom_count + 1) / 2;
    const std::int64_t lines = rest_.empty() ? 0 : std::count(rest_.begin(), rest_.end(), '\n') + 1;
    const std::int64_t extra = lines - block;
    if (extra != 0 && extra != 1 && extra != block && extra != block + 1) {
      throw Error(path_,
                  "{} lines follow the header, where {} atoms take {}, or {} with velocities, and a box one "
                  "more; the file is truncated or is not a restart, so copy it again or use an earlier one",
                  lines, atom_count, block, 2 * block);
    }
    restart.positions = read_vectors(atom_count);
    if (extra >= block && !(extra == 1 && next_is_box())) restart.velocities = read_vectors(atom_count);
    if (!rest_.empty()) restart.box = read_box();
    return restart;
  }

 private:
  std::string where() const { return fmt::format("{}:{}", path_, line_); }

  std::string_view next_line() {
    ++line_;
    return take_line(rest_);
  }

  std::int64_t read_header(Restart& restart) {
    const std::string_view line = next_line();
    const std::vector<std::string_view> words = split_words(line);
    const std::int64_t atom_count = words.empty() ? 0 : parse_integer(words[0]).value_or(0);
    const std::optional<double> stamp = words.size() < 2 ? 0.0 : parse_real(words[1]);
    if (atom_count < 1 || atom_count > INT32_MAX || !stamp) {
      throw Error(where(), "'{}' is not an atom count and a time; give an Amber restart or inpcrd file",
                  printable(line, 40));
    }
    restart.time = *stamp;
    if (words.size() > 2) restart.temperature = parse_real(words[2]);
    return atom_count;
  }

  // Reads one line that holds `count` vectors.
  void read_line(std::size_t count, std::vector<Vector>& vectors) {
    const std::string_view line = next_line();
    const std::size_t width = 3 * count * field_width;
    if (line.find('*') != std::string_view::npos) {
      throw Error(where(),
                  "a value overflowed its field and was written as asterisks; use an earlier "
                  "restart, and set ntxo=2 or iwrap=1");
    }
    // A short last field is valid Fortran, but at the very end of the file it means a truncated number.
    if (line.size() > width || line.size() <= width - field_width ||
        (line.size() < width && rest_.empty() && !ends_line_)) {
      throw Error(where(),
                  "the line does not hold {} numbers of 12 columns each; the file is truncated or "
                  "is not a restart, so copy it again or use an earlier one",
                  3 * count);
    }
    for (std::size_t field = 0; field < 3 * count; ++field) {
      const std::string_view text = line.substr(field * field_width, field_width);
      const std::optional<double> value = parse_real(text);
      if (!value) {
        throw Error(where(), "'{}' is not a finite number; use an earlier restart", printable(trim(text)));
      }
      if (field % 3 == 0) vectors.emplace_back();
      vectors.back()[field % 3] = *value;
    }
  }

  std::vector<Vector> read_vectors(std::int64_t count) {
    std::vector<Vector> vectors;
    vectors.reserve(std::min<std::size_t>(count, rest_.size() / field_width));
    for (; count > 0; count -= 2) read_line(std::min<std::int64_t>(count, 2), vectors);
    return vectors;
  }

  // Old files give only the three lengths. Without a line end, they are a truncated line of six numbers.
  Box read_box() {
    std::vector<Vector> vectors;
    read_line(rest_.size() <= 3 * field_width && ends_line_ ? 1 : 2, vectors);
    vectors.resize(2);
    const Box box{vectors[0], vectors[1]};
    // Velocities cut off after their first line look like a box line, but are too small to be angles.
    if (!is_box_like(box) && box.lengths != Vector{} && box.angles != Vector{}) {
      throw Error(where(),
                  "this is not a box line; the file may be truncated, so copy it again or correct "
                  "the box");
    }
    return box;
  }

  static bool is_box_like(const Box& box) {
    constexpr double fastest = 10;  // A velocity in stored units; hydrogen at 300 K has about 1.
    return std::ranges::min(box.angles == Vector{} ? box.lengths : box.angles) > fastest;
  }

  // With one or two atoms, the velocities and the box each take one line, so only the values tell them apart.
  bool next_is_box() const {
    if (rest_.size() <= 3 * field_width) return false;
    std::vector<Vector> vectors;
    AsciiReader(*this).read_line(2, vectors);
    return is_box_like({vectors[0], vectors[1]});
  }

  std::string_view rest_;
  bool ends_line_;
  int line_ = 0;
  const std::string& path_;
};

void append_vectors(std::string& text, const std::vector<Vector>& vectors) {
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    for (const double x : vectors[i]) append_in_column<field_width, 7>(text, x);
    if (i % 2 == 1 || i + 1 == vectors.size()) text += '\n';
  }
}

}  // namespace

Restart parse_ascii_restart(std::string_view text, const std::string& path) {
  return AsciiReader(text, path).read();
}

std::string format_ascii_restart(const Restart& restart) {
  // Coordinates without velocities are written with no time, as Amber does after a minimisation.
  const std::optional<double> exchanged = restart.ph ? restart.ph : restart.temperature;
  const bool timeless = restart.velocities.empty() && restart.time == 0 && !exchanged;
  std::string text = fmt::format("{:<80}\n{:5}{}{}\n", printable(restart.title), restart.positions.size(),
                                 timeless ? "" : fmt::format("{:15.7E}", restart.time),
                                 exchanged ? fmt::format("{:15.7E}", *exchanged) : "");
  append_vectors(text, restart.positions);
  append_vectors(text, restart.velocities);
  if (restart.box) append_vectors(text, {restart.box->lengths, restart.box->angles});
  return text;
}

}  // namespace mdgpu::io
