// What a thread that works on one copy of an ensemble has to do with the other copies.
#pragma once

#include "engine/parallel/replica_hub.h"

namespace mdgpu {

// Every seat makes the same calls, until it leaves. Under replica exchange they throw std::runtime_error once
// any copy has failed; independent copies go on without it.
class ReplicaCommunicator {
 public:
  ReplicaCommunicator(ReplicaHub& hub, int number, const io::CommandLine& command_line)
      : hub_(hub), number_(number), command_line_(command_line) {}

  // What the leader of each copy has given.
  std::vector<std::string> all_gather_texts(std::string own);
  template <class T>
  std::vector<T> gather(const T& own) {
    std::vector<T> all;
    for (std::string_view text : all_gather_texts(as_text(own))) all.push_back(take_from<T>(text));
    return all;
  }
  void sum(std::span<uint64_t> votes);
  void wait_for_all() { all_gather({}); }
  // Between the leaders of two copies. Other seats give and get nothing, as does a copy that names itself.
  std::string swap(int partner, std::string parcel);

  // For independent copies, in place of a vote. Seats may call it as often as they like.
  void share_stop() { hub_.share_stop(number_); }

  // The seats of a host choose together.
  Device open_device();

  // Waits until all seats have left. If any has failed, that is the end of the process.
  void leave(ReplicaStatus status, const std::string& text = "");
  // The message is empty if another seat of this copy has given it.
  [[noreturn]] void fail(const std::string& message);
  const std::vector<Message>& last_messages() const { return *last_messages_; }

 private:
  Messages all_gather(Message message);
  void give_up_if_failed(const Message& message, int member);
  std::string sum_up_failures() const;

  ReplicaHub& hub_;
  int number_;
  const io::CommandLine& command_line_;
  bool abandoned_ = false;
  Messages last_messages_;
};

}  // namespace mdgpu
