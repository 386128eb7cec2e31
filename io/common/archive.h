// A row of numbers in a checkpoint. One function that names an object's fields both saves and restores it.
// The order of those fields is part of the restart format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/common/error.h"

namespace mdgpu::io {

class Archive {
 public:
  // Records.
  Archive() = default;
  // Plays back what `path` held.
  Archive(std::span<const double> numbers, std::string path) : rest_(numbers), path_(std::move(path)) {}

  bool plays() const { return !path_.empty(); }
  std::vector<double> take_recording() { return std::move(recording_); }

  template <typename... Numbers>
  void operator()(Numbers&... numbers) {
    (pass(numbers), ...);
  }

 private:
  template <typename Number>
  void pass(Number& number) {
    if (!plays()) return recording_.push_back(static_cast<double>(number));
    if (rest_.empty()) throw Error(path_, "the checkpoint is incomplete; remove it to start afresh");
    number = static_cast<Number>(rest_.front());
    rest_ = rest_.subspan(1);
  }

  std::vector<double> recording_;
  std::span<const double> rest_;
  std::string path_;
};

}  // namespace mdgpu::io
