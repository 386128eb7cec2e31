// Saves numbers in a checkpoint under keys, and restores them. An object has one function, `serialize`, that
// names its fields, and serves both directions:
//
//   archive("barostat.tally", attempts, successes);
//
// If the checkpoint lacks a key, its fields keep their values. So older checkpoints can still be read after a
// key has been added.
#pragma once

#include <map>
#include <span>
#include <sstream>

#include "io/common/error.h"

namespace mdgpu::io {

// The contents of an archive, as a checkpoint stores them.
struct NamedNumbers {
  std::string keys;  // A line for each key: the key, a space, and how many of the numbers belong to it.
  std::vector<double> numbers;

  void add_key(std::string_view key, std::size_t count) { keys += fmt::format("{} {}\n", key, count); }
  bool operator==(const NamedNumbers&) const = default;
};

class Archive {
 public:
  // Makes an archive that saves.
  Archive() = default;
  // Makes an archive that restores from `stored`, which must outlive it. `path` names the file in messages,
  // and must not be empty.
  Archive(const NamedNumbers& stored, std::string path) : path_(std::move(path)) {
    std::span<const double> rest = stored.numbers;
    std::istringstream lines(stored.keys);
    std::size_t count = 0;
    for (std::string key; lines >> key >> count;) unread_[key] = take(rest, count);
  }

  bool restores() const { return !path_.empty(); }

  // Consecutive calls with the same key make up a list. Keys have no blanks.
  template <typename... Numbers>
  void operator()(std::string_view key, Numbers&... numbers) {
    if (!restores()) {
      if (key != key_) start_key(key);
      (saved_.numbers.push_back(static_cast<double>(numbers)), ...);
    } else if (const auto found = unread_.find(key); found != unread_.end()) {
      ((numbers = static_cast<Numbers>(take(found->second, 1)[0])), ...);
    }
  }

  NamedNumbers take_saved() {
    start_key("");
    return std::move(saved_);
  }

 private:
  void start_key(std::string_view key) {
    if (!key_.empty()) saved_.add_key(key_, saved_.numbers.size() - key_start_);
    key_ = key;
    key_start_ = saved_.numbers.size();
  }

  std::span<const double> take(std::span<const double>& rest, std::size_t count) const {
    if (count > rest.size()) throw Error(path_, "the checkpoint is incomplete; remove it to start afresh");
    return std::exchange(rest, rest.subspan(count)).first(count);
  }

  NamedNumbers saved_;
  std::string key_;            // The key that was saved last.
  std::size_t key_start_ = 0;  // The index of its first number.
  std::map<std::string, std::span<const double>, std::less<>> unread_;
  std::string path_;
};

}  // namespace mdgpu::io
