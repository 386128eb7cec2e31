// A groupfile has the flags of one copy on each line. Words, quotes, comments and backslashes are a shell's,
// but nothing is expanded.
#include "io/command/groupfile.h"

#include <fmt/ranges.h>

#include "io/common/text.h"

namespace mdgpu::io {
namespace {

// Returns whether a backslash carries the flags on to the next line. Throws Error.
bool add_shell_words(std::string_view line, std::vector<std::string>& words) {
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const bool escapes = letter == '\\' && quote == 0;
    if (letter == '\0') throw Error("this is not text; check -groupfile");
    if (letter == '$' && quote != '\'') throw Error("$", "variables are not expanded here; write the value");
    if (escapes && at + 1 == line.size()) return true;
    if (letter == '#' && !in_word) break;
    if (quote == 0 && (letter == ' ' || letter == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote)
      quote = quote == 0 ? letter : '\0';
    else
      words.back() += line[at += escapes ? 1 : 0];
  }
  if (quote != 0) throw Error(std::string(1, quote), "the quote is not closed on its line; close it");
  return false;
}

std::vector<CommandLine> parse_groupfile(const CommandLine& whole, std::string_view text,
                                         Warnings& warnings) {
  constexpr std::size_t most_problems = 20;
  std::vector<CommandLine> copies;
  std::vector<std::string> problems;
  const std::string plain = with_plain_blanks(text);
  text = plain;
  for (int line = 0; !text.empty() && problems.size() < most_problems;) {
    const Copy copy{.index = static_cast<int>(copies.size()),
                    .origin = fmt::format("{}:{}", whole.groupfile, line + 1)};
    try {
      std::vector<std::string> words;
      do ++line;
      while (add_shell_words(take_line(text), words) && !text.empty());
      if (words.empty()) continue;
      if (whole.groups > 0 && copy.index == whole.groups) {
        warnings.push_back(
            fmt::format("{}: ignored from here on, since -ng is {}", copy.origin, whole.groups));
        break;
      }
      if (copy.index == most_copies) throw Error("-groupfile", "the limit is {} copies", most_copies);
      copies.push_back(parse_copy(whole, words, copy));
      const CommandLine &first = copies.front(), &last = copies.back();
      const auto require_same = [&](bool same, std::string_view flag) {
        if (!same)
          throw Error(flag, "is not as on {}; give it once, on the command line", first.copy->origin);
      };
      require_same(last.exchange == first.exchange, "-rem");
      require_same(last.files.exchange_log == first.files.exchange_log, "-remlog");
      require_same((last.device == Device::cpu) == (first.device == Device::cpu), "--device cpu");
    } catch (const Error& error) {
      problems.push_back(copy.origin + ": " + error.what());
    }
  }
  if (!problems.empty()) throw Error(fmt::format("{}", fmt::join(problems, "\n")));
  if (copies.empty()) throw Error(whole.groupfile, "has no flags; give those of each copy on a line");
  if (std::ssize(copies) < whole.groups) {
    throw Error(copies.back().copy->origin,
                "the last copy is here, which makes {}, but -ng is {}; mend either", copies.size(),
                whole.groups);
  }
  return copies;
}

}  // namespace

std::vector<CommandLine> list_copies(const CommandLine& whole, std::string_view groupfile, int drawn_seed,
                                     Warnings& warnings) {
  std::vector<CommandLine> copies;
  if (whole.replicas == 0) copies = parse_groupfile(whole, groupfile, warnings);
  for (int index = 0; index < whole.replicas; ++index) copies.push_back(parse_copy(whole, {}, {index}));
  for (CommandLine& each : copies) {
    each.copy->count = static_cast<int>(copies.size());
    each.copy->drawn_seed = drawn_seed;
  }
  if (copies.size() == 1 && copies[0].exchanges())
    throw Error("-rem", "needs two copies or more, and there is one; add to them");
  return copies;
}

void check_apart(std::span<const CommandLine> copies, std::span<const OutputPlan> plans) {
  struct Use {
    const Copy& copy;
    std::string_view flag;
  };
  const auto place = [](const Copy& copy) { return copy.origin.empty() ? copy.name() : copy.origin; };
  std::map<std::string, Use> writers;
  for (const auto list : {list_outputs, list_inputs}) {
    for (std::size_t k = 0; k < copies.size(); ++k) {
      const Copy& copy = copies[k].copy.value();
      for (const auto& [flag, path] : list(copies[k].files, plans[k])) {
        if (is_special_file(path)) continue;
        const std::string file = identity_of(path);
        if (list == list_outputs) writers.try_emplace(file, Use{copy, flag});
        const auto writer = writers.find(file);
        if (writer == writers.end()) continue;
        const Use& other = writer->second;
        if (&other.copy == &copy || (flag == "-inf" && other.flag == flag)) continue;
        throw Error(place(copy), "{} names {}, which {} writes as {}; give each copy outputs of its own",
                    flag, printable(path), place(other.copy), other.flag);
      }
    }
  }
  if (const auto writer = writers.find(identity_of(copies[0].groupfile));
      !copies[0].groupfile.empty() && writer != writers.end())
    throw Error(place(writer->second.copy), "{} names the groupfile; give it another name",
                writer->second.flag);
}

}  // namespace mdgpu::io
