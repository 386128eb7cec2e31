// Where the simulations of an ensemble meet. A seat is a thread that works on a copy: with more processes
// than copies each process has one seat and a copy has several, and otherwise the other way round.
//
// All talk is by meetings, which every seat attends, whatever has become of its copy. So one that has failed
// leaves nobody waiting. Only the first seat of a process, on its main thread, talks to other processes.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <set>

#include "engine/parallel/communicator.h"
#include "kernels/core/portable.h"

namespace mdgpu {

// From `finished` on, a seat has left for good. An abandoned one has given up because another failed.
enum class ReplicaStatus { working, resting, finished, stopped, failed, abandoned };

// What a seat brings to a meeting. All hear the text; the parcel reaches the process of one seat.
struct Message {
  static constexpr int kNobody = -1;

  ReplicaStatus status = ReplicaStatus::working;
  std::string text{};
  int recipient = kNobody;
  std::string parcel{};

  bool has_left() const { return status >= ReplicaStatus::finished; }
};

using Messages = std::shared_ptr<const std::vector<Message>>;  // by seat

inline bool any_is(const std::vector<Message>& messages, ReplicaStatus status) {
  return std::ranges::count(messages, status, &Message::status) > 0;
}

class ReplicaHub {
 public:
  // If the processes lose touch, the other threads would wait for ever. `end_job` is then called, and must
  // not return.
  using EndJob = std::function<void(const std::string&)>;
  ReplicaHub(Communicator& processes, int replicas, std::atomic<bool>& stop, EndJob end_job);

  int replicas() const { return replicas_; }
  int members() const { return members_; }
  int replica_of(int member) const { return member * replicas_ / members_; }
  int process_of(int member) const { return member * processes_.size() / members_; }
  int leader_of(int replica) const { return divide_up(replica * members_, replicas_); }
  // The seats of this process.
  Range local() const { return local_; }
  Communicator& processes() const { return processes_; }

  Messages all_gather(int member, Message message);
  // Passes a request to stop on to the other processes, and takes theirs. It never waits.
  void share_stop(int member);
  // False if a seat of this process has failed in the same words before.
  bool is_news(const std::string& failure);

 private:
  std::vector<Message> confer();
  void deliver(std::vector<Message>& messages);

  Communicator& processes_;
  std::atomic<bool>& stop_;
  EndJob end_job_;
  int replicas_, members_;
  Range local_;

  std::mutex mutex_;
  std::condition_variable all_present_, adjourned_;
  std::vector<Message> brought_;  // by this process's seats
  int present_ = 0;
  Messages messages_;
  std::set<std::string> failures_;
};

// Plain data in a text. The processes of a job are all of one build.
template <class T>
std::string as_text(std::span<const T> values) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

template <class T>
std::string as_text(const T& value) {
  return as_text(std::span(&value, 1));
}

// Removes them from the front of the text.
template <class T>
void take_from(std::string_view& text, std::span<T> values) {
  text.remove_prefix(text.copy(reinterpret_cast<char*>(values.data()), values.size_bytes()));
}

template <class T>
T take_from(std::string_view& text) {
  T value{};
  take_from(text, std::span(&value, 1));
  return value;
}

}  // namespace mdgpu
