// Owns a POSIX file descriptor.
#pragma once

#include <unistd.h>

#include <utility>

namespace mdgpu::io {

// Takes the result of open() or dup(), which may be -1 for a failure, and closes it on destruction.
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
  // Returns false, with the reason in errno, if a write has failed. NFS and the like may say so only here.
  bool close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

}  // namespace mdgpu::io
