// Lets only one run write a restart file. Every write replaces the restart, so the lock is on a hidden file
// beside it.
#pragma once

#include <memory>
#include <string>

#include "io/files/files.h"

namespace mdgpu::io {

// The lock is released when the process ends, however it ends.
class RestartLock {
 public:
  // Throws Error if another run holds the lock.
  explicit RestartLock(const std::string& restart);
  RestartLock(const RestartLock&) = delete;
  RestartLock& operator=(const RestartLock&) = delete;
  ~RestartLock();

 private:
  std::string path_;
  Descriptor file_;
  std::unique_ptr<LockFile> lock_file_;
};

}  // namespace mdgpu::io
