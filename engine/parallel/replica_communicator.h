// What a thread that works on one copy of an ensemble has to do with the other copies.
#pragma once

#include "engine/parallel/replica_hub.h"

namespace mdgpu {

// Every seat makes the same calls, until it leaves. Under replica exchange they throw std::runtime_error once
// any copy has failed; independent copies go on without it.
class Seat {
 public:
  Seat(Assembly& assembly, int number, const io::CommandLine& command_line)
      : assembly_(assembly), number_(number), command_line_(command_line) {}

  // What the leader of each copy has given.
  std::vector<std::string> gather_texts(std::string own);
  template <class T>
  std::vector<T> gather(const T& own) {
    std::vector<T> all;
    for (std::string_view text : gather_texts(as_text(own))) all.push_back(take_from<T>(text));
    return all;
  }
  void sum(std::span<uint64_t> votes);
  void wait_for_all() { meet({}); }
  // Between the leaders of two copies. Other seats give and get nothing, as does a copy that names itself.
  std::string trade(int partner, std::string parcel);

  // For independent copies, in place of a vote. Seats may call it as often as they like.
  void share_stop() { assembly_.share_stop(number_); }

  // The seats of a host choose together.
  Device open_device();

  // Waits until all seats have left. If any has failed, that is the end of the process.
  void leave(Standing standing, const std::string& text = "");
  // The message is empty if another seat of this copy has given it.
  [[noreturn]] void fail(const std::string& message);
  const std::vector<Word>& last_words() const { return *last_words_; }

 private:
  Minutes meet(Word word);
  void give_up_if_failed(const Word& word, int seat);
  std::string sum_up_failures() const;

  Assembly& assembly_;
  int number_;
  const io::CommandLine& command_line_;
  bool abandoned_ = false;
  Minutes last_words_;
};

}  // namespace mdgpu
