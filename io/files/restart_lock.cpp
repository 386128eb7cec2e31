// Locks the hidden file beside a restart.
#include "io/files/restart_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "io/files/file_lock.h"

namespace mdgpu::io {

RestartLock::RestartLock(const std::string& restart) {
  if (is_special_file(restart)) return;
  path_ = hidden_stem(restart) + ".lock";
  // The previous holder removes the file, so the lock counts only if the locked file still has its name.
  struct stat held {
  }, named{};
  do {
    file_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
    if (!file_.is_open()) cannot_write(restart, errno);
    lock_file_ = lock_or_refuse(file_.get(), restart, path_ + "-holder");
  } while (!lock_file_ && (::fstat(file_.get(), &held) != 0 || ::stat(path_.c_str(), &named) != 0 ||
                           held.st_ino != named.st_ino));
}

RestartLock::~RestartLock() {
  if (file_.is_open()) discard_file(path_);
}

}  // namespace mdgpu::io
