// A lock for file systems that have none: a file that is made exclusively, and names its host and process.
//
// A killed run leaves the file behind. On its own host a later run sees that the process is gone. Other hosts
// cannot, so the holder touches the file every few seconds, and a file that lies untouched for long is stale.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <thread>

namespace mdgpu::io {

class LockFile {
 public:
  // Throws Error, naming `guarded`, if a living run has the lock. May wait half a minute to learn that.
  LockFile(std::string path, std::string guarded);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  // Before each write. Throws Error if this run stood still for so long that another has taken the lock.
  void confirm();

 private:
  using Clock = std::chrono::system_clock;

  bool create() const;
  void wait_until_stale() const;
  // Touches the file, unless it is now another run's.
  bool renew();

  std::string path_, guarded_;
  std::string text_;
  std::atomic<Clock::time_point> renewed_{};
  std::jthread renewer_;
};

[[noreturn]] void refuse_second_writer(const std::string& path, std::string_view holder);

}  // namespace mdgpu::io
