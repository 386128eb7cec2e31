// An open file of the operating system.
#pragma once

#include <unistd.h>

#include <utility>

namespace mdgpu::io {

// Takes what open() or dup() returned, which may be a failure, and closes it in the end.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }
  // False, with the reason in errno, if a write has failed. Network file systems may tell only here.
  bool close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

}  // namespace mdgpu::io
