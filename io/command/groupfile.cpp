// Reads a groupfile, which has the flags of one replica on each line. Words, quotes, comments and backslashes
// work as in a shell, but nothing is expanded.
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
  std::vector<CommandLine> replicas;
  std::vector<std::string> problems;
  const std::string plain = with_plain_blanks(text);
  text = plain;
  for (int line = 0; !text.empty() && problems.size() < most_problems;) {
    const Replica replica{.index = static_cast<int>(replicas.size()),
                          .origin = fmt::format("{}:{}", whole.groupfile, line + 1)};
    try {
      std::vector<std::string> words;
      do ++line;
      while (add_shell_words(take_line(text), words) && !text.empty());
      if (words.empty()) continue;
      if (whole.groups > 0 && replica.index == whole.groups) {
        warnings.push_back(
            fmt::format("{}: ignored from here on, since -ng is {}", replica.origin, whole.groups));
        break;
      }
      if (replica.index == most_replicas)
        throw Error("-groupfile", "the limit is {} replicas", most_replicas);
      replicas.push_back(parse_replica(whole, words, replica));
      const CommandLine &first = replicas.front(), &last = replicas.back();
      const auto require_same = [&](bool same, std::string_view flag) {
        if (!same)
          throw Error(flag, "is not as on {}; give it once, on the command line", first.replica->origin);
      };
      require_same(last.exchange == first.exchange, "-rem");
      require_same(last.files.exchange_log == first.files.exchange_log, "-remlog");
      require_same((last.device == Device::cpu) == (first.device == Device::cpu), "--device cpu");
    } catch (const Error& error) {
      problems.push_back(replica.origin + ": " + error.what());
    }
  }
  if (!problems.empty()) throw Error(fmt::format("{}", fmt::join(problems, "\n")));
  if (replicas.empty()) throw Error(whole.groupfile, "has no flags; give those of each replica on a line");
  if (std::ssize(replicas) < whole.groups) {
    throw Error(replicas.back().replica->origin,
                "the last replica is here, which makes {}, but -ng is {}; mend either", replicas.size(),
                whole.groups);
  }
  return replicas;
}

}  // namespace

std::vector<CommandLine> list_replicas(const CommandLine& whole, std::string_view groupfile, int drawn_seed,
                                       Warnings& warnings) {
  std::vector<CommandLine> replicas;
  if (whole.replicas == 0) replicas = parse_groupfile(whole, groupfile, warnings);
  for (int index = 0; index < whole.replicas; ++index) replicas.push_back(parse_replica(whole, {}, {index}));
  for (CommandLine& each : replicas) {
    each.replica->count = static_cast<int>(replicas.size());
    each.replica->drawn_seed = drawn_seed;
  }
  if (replicas.size() == 1 && replicas[0].in_lockstep())
    throw Error("-rem", "needs two replicas or more, and there is one; add to them");
  return replicas;
}

void check_apart(std::span<const CommandLine> replicas, std::span<const FilePlan> plans) {
  struct Use {
    const Replica& replica;
    std::string_view flag;
  };
  const auto place = [](const Replica& replica) {
    return replica.origin.empty() ? replica.name() : replica.origin;
  };
  std::map<std::string, Use> writers;
  for (const bool writes : {true, false}) {
    for (std::size_t k = 0; k < replicas.size(); ++k) {
      const Replica& replica = replicas[k].replica.value();
      for (const auto& [flag, path] : writes ? list_outputs(replicas[k].files, plans[k]) : plans[k].inputs) {
        if (is_special_file(path)) continue;
        const std::string file = identity_of(path);
        if (writes) writers.try_emplace(file, Use{replica, flag});
        const auto writer = writers.find(file);
        if (writer == writers.end()) continue;
        const Use& other = writer->second;
        if (&other.replica == &replica || (flag == "-inf" && other.flag == flag)) continue;
        throw Error(place(replica),
                    "{} names {}, which {} writes as {}; give each replica outputs of its own", flag,
                    printable(path), place(other.replica), other.flag);
      }
    }
  }
  if (const auto writer = writers.find(identity_of(replicas[0].groupfile));
      !replicas[0].groupfile.empty() && writer != writers.end())
    throw Error(place(writer->second.replica), "{} names the groupfile; give it another name",
                writer->second.flag);
}

}  // namespace mdgpu::io
