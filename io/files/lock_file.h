// A lock for file systems that have none: a file that is created exclusively, and names its host and process.
//
// A killed run leaves the file behind. A later run on the same host can see that the process is gone, but a
// run on another host cannot. So the holder touches the file every few seconds, and a file that stays
// untouched for long is stale.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <thread>

namespace mdgpu::io {

class LockFile {
 public:
  // Throws Error, naming `guarded`, if a live run holds the lock. Finding that out may take half a minute.
  LockFile(std::string path, std::string guarded);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  // Call this before each write. Throws Error if this run was suspended for so long that another run has
  // taken the lock.
  void confirm();

 private:
  using Clock = std::chrono::system_clock;

  bool create() const;
  void wait_until_stale() const;
  // Touches the file and returns true, unless the file is gone or belongs to another run.
  bool renew();

  std::string path_, guarded_;
  std::string text_;
  std::atomic<Clock::time_point> renewed_{};
  std::jthread renewer_;
};

[[noreturn]] void refuse_second_writer(const std::string& path, std::string_view holder);

}  // namespace mdgpu::io
