// Locks a file so that only one run writes it. The lock holds between the threads of a process, the processes
// of a host and the hosts of a cluster.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <istream>
#include <memory>
#include <thread>

#include "io/files/descriptor.h"

namespace mdgpu::io {

// A lock for file systems that have none: a file that is created exclusively, and names its host and process.
//
// A killed run leaves the file behind. A later run on the same host can see that the process is gone, but a
// run on another host cannot. So the holder touches the file every few seconds, and a file that stays
// untouched for long is stale.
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

// Locks the open file until its descriptor is closed or the process ends, and returns null. If the file
// system has no locks that other hosts see, it creates and returns a LockFile named `lock_file` instead.
// Throws Error, naming `path`, if another run holds the lock.
std::unique_ptr<LockFile> lock_or_refuse(int descriptor, const std::string& path,
                                         const std::string& lock_file);

// Whether the device is mounted so that locks succeed but apply only on this host. `mounts` is the text of
// /proc/self/mountinfo.
bool has_local_locks(std::istream& mounts, dev_t device);

// Lets only one run write a restart file. Every write replaces the restart, so the lock is on a hidden file
// beside it. The lock is released when the process ends, however it ends.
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

std::string host_name();

}  // namespace mdgpu::io
