// Where the simulations of an ensemble meet. A seat is a thread that works on a copy: with more processes
// than copies each process has one seat and a copy has several, and otherwise the other way round.
//
// All talk is by meetings, which every seat attends, whatever has become of its copy. So one that has failed
// leaves nobody waiting. Only the first seat of a process, on its main thread, talks to other processes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <set>

#include "engine/parallel/communicator.h"

namespace mdgpu {

// From `finished` on, a seat has left for good. An abandoned one has given up because another failed.
enum class Standing { working, resting, finished, stopped, failed, abandoned };

// What a seat brings to a meeting. All hear the text; the parcel reaches the process of one seat.
struct Word {
  static constexpr int kNobody = -1;

  Standing standing = Standing::working;
  std::string text{};
  int recipient = kNobody;
  std::string parcel{};

  bool has_left() const { return standing >= Standing::finished; }
};

using Minutes = std::shared_ptr<const std::vector<Word>>;  // by seat

class Assembly {
 public:
  Assembly(Team& processes, int copies, std::atomic<bool>& stop);

  int copies() const { return copies_; }
  int seats() const { return seats_; }
  int copy_of(int seat) const { return seat * copies_ / seats_; }
  int process_of(int seat) const { return seat * processes_.size() / seats_; }
  int leader_of(int copy) const { return divide_up(copy * seats_, copies_); }
  // The seats of this process.
  Range local() const { return local_; }
  Team& processes() const { return processes_; }

  Minutes meet(int seat, Word word);
  // Passes a request to stop on to the other processes, and takes theirs. It never waits.
  void share_stop(int seat);
  // False if a seat of this process has failed in the same words before.
  bool is_news(const std::string& failure);

 private:
  std::vector<Word> confer();
  void deliver(std::vector<Word>& words);

  Team& processes_;
  std::atomic<bool>& stop_;
  int copies_, seats_;
  Range local_;

  std::mutex mutex_;
  std::condition_variable all_present_, adjourned_;
  std::vector<Word> brought_;  // by this process's seats
  int present_ = 0;
  Minutes minutes_;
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
