// The meetings that a copy holds, from the choice of its device to its end.
#include "engine/parallel/replica_communicator.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

namespace mdgpu {
namespace {

bool any_is(const std::vector<Word>& words, Standing standing) {
  return std::ranges::count(words, standing, &Word::standing) > 0;
}

// CUDA's own wait spins, and a host may have more copies than cores.
void doze(double waited) {
  if (waited > 20e-6) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace

Minutes Seat::meet(Word word) {
  Minutes words = assembly_.meet(number_, std::move(word));
  if (command_line_.exchanges())
    for (int seat = 0; seat < assembly_.seats(); ++seat) give_up_if_failed((*words)[seat], seat);
  return words;
}

void Seat::give_up_if_failed(const Word& word, int seat) {
  if (word.standing != Standing::failed) return;
  abandoned_ = true;
  throw std::runtime_error(
      fmt::format("stopped, since {} has failed", io::Copy{assembly_.copy_of(seat)}.name()));
}

std::vector<std::string> Seat::gather_texts(std::string own) {
  const Minutes words = meet({.text = std::move(own)});
  std::vector<std::string> texts(assembly_.copies());
  for (int copy = 0; copy < assembly_.copies(); ++copy)
    texts[copy] = (*words)[assembly_.leader_of(copy)].text;
  return texts;
}

void Seat::sum(std::span<uint64_t> votes) {
  const std::vector<std::string> ballots = gather_texts(as_text(std::span<const uint64_t>(votes)));
  std::ranges::fill(votes, 0);
  for (std::string_view ballot : ballots)
    for (uint64_t& vote : votes) vote += take_from<uint64_t>(ballot);
}

std::string Seat::trade(int partner, std::string parcel) {
  const int other = assembly_.leader_of(partner);
  const bool swaps = number_ == assembly_.leader_of(assembly_.copy_of(number_)) && other != number_;
  const Minutes words = meet(swaps ? Word{.recipient = other, .parcel = std::move(parcel)} : Word{});
  return swaps ? (*words)[other].parcel : "";
}

Device Seat::open_device() {
  const std::string host = std::to_string(assembly_.processes().host());
  const Minutes roll = meet({.text = host});
  std::vector<int> here;
  HostRanks neighbours;
  for (int seat = 0; seat < assembly_.seats(); ++seat) {
    if ((*roll)[seat].has_left() || (*roll)[seat].text != host) continue;
    if (seat == number_) neighbours.rank = static_cast<int>(here.size());
    here.push_back(seat);
    neighbours.processes.push_back(assembly_.process_of(seat));
  }
  neighbours.count = static_cast<int>(here.size());
  neighbours.all_gather = [&](const std::string& own) {
    const Minutes words = meet({.text = own});
    std::vector<std::string> texts;
    for (const int seat : here) {
      give_up_if_failed((*words)[seat], seat);
      texts.push_back((*words)[seat].text);
    }
    return texts;
  };
  Device device = mdgpu::open_device(command_line_, neighbours);
  if (neighbours.shares_process()) device.backend->keep_watch(doze);
  // Another host may need more rounds to settle.
  while (any_is(*meet({Standing::resting}), Standing::working)) continue;
  return device;
}

void Seat::leave(Standing standing, const std::string& text) {
  do last_words_ = assembly_.meet(number_, {standing, text});
  while (!std::ranges::all_of(*last_words_, &Word::has_left));
  if (!any_is(*last_words_, Standing::failed)) return;
  if (number_ == assembly_.local().first) assembly_.processes().fail(sum_up_failures());
  for (;;) pause();
}

// Nothing is unwound: a GPU that has failed may hang, and other ranks may still be using this one's memory.
void Seat::fail(const std::string& message) {
  const io::Copy& copy = command_line_.copy.value();
  if (!abandoned_ && !message.empty() && assembly_.is_news(message)) {
    const std::string origin = copy.origin.empty() ? "" : fmt::format(" ({})", copy.origin);
    std::fprintf(stderr, "mdgpu: error: %s%s: %s\n", copy.name().c_str(), origin.c_str(), message.c_str());
  }
  leave(abandoned_ ? Standing::abandoned : Standing::failed);
  std::abort();  // Some seat has failed, so leave() does not return.
}

std::string Seat::sum_up_failures() const {
  const std::vector<Word>& words = *last_words_;
  std::vector<std::string> failed;
  for (int seat = 0; seat < assembly_.seats(); ++seat)
    if (words[seat].standing == Standing::failed)
      failed.push_back(io::Copy{assembly_.copy_of(seat)}.number());
  failed.erase(std::unique(failed.begin(), failed.end()), failed.end());
  return fmt::format("{} of {} copies failed: {}{}", failed.size(), assembly_.copies(),
                     fmt::join(failed, ", "),
                     std::ssize(failed) == assembly_.copies() ? ""
                     : any_is(words, Standing::abandoned)     ? "; the others could not go on"
                     : any_is(words, Standing::stopped)       ? "; the others went on until they were stopped"
                                                              : "; the others went on to their end");
}

}  // namespace mdgpu
