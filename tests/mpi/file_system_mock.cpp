// Preloaded into mdgpu, this makes a local folder act like one on a cluster. The environment says how:
//
//   MOCK_LOCKS=gpfs   flock succeeds for all, as it does for processes on different nodes
//   MOCK_LOCKS=none   flock and fcntl's locks fail with ENOSYS, as on Lustre without its flock option
//   MOCK_LOCKS=smb    a locked byte cannot be read through another descriptor; flock locks them all
//   MOCK_HOST=NAME    the host's name
//   MOCK_KILL=NAME    SIGKILL comes just before a file is renamed to this
//   MOCK_TRACE=FILE   gains a line for each rename and fsync
//
// With any MOCK_LOCKS, there is no O_TMPFILE either.
#undef _FORTIFY_SOURCE  // which defines some of these functions inline

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int fail_with(int number) {
  errno = number;
  return -1;
}

void trace(std::string_view call, const std::filesystem::path& file) {
  if (const char* log = std::getenv("MOCK_TRACE"))
    std::ofstream(log, std::ios::app) << call << ' ' << file.filename().native() << '\n';
}

struct flock bytes(off_t first, off_t count) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = count, .l_pid = 0};
}

bool is_barred(int descriptor, off_t first, size_t count) {
  struct flock range = bytes(first, static_cast<off_t>(count));
  return setting("MOCK_LOCKS") == "smb" && count > 0 && REAL(fcntl)(descriptor, F_OFD_GETLK, &range) == 0 &&
         range.l_type != F_UNLCK;
}

}  // namespace

int flock(int descriptor, int operation) noexcept {
  const std::string_view locks = setting("MOCK_LOCKS");
  if (struct flock all = bytes(0, 0); locks == "smb") return REAL(fcntl)(descriptor, F_OFD_SETLK, &all);
  return locks == "gpfs" ? 0 : locks == "none" ? fail_with(ENOSYS) : REAL(flock)(descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (setting("MOCK_LOCKS") == "none" && (command == F_SETLK || command == F_OFD_SETLK))
    return fail_with(ENOSYS);
  return REAL(fcntl)(descriptor, command, argument);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (!setting("MOCK_LOCKS").empty() && (flags & O_TMPFILE) == O_TMPFILE) return fail_with(EOPNOTSUPP);
  return REAL(open)(path, flags, mode);
}

ssize_t pread(int descriptor, void* data, size_t count, off_t offset) {
  return is_barred(descriptor, offset, count) ? fail_with(EACCES)
                                              : REAL(pread)(descriptor, data, count, offset);
}

int gethostname(char* name, size_t size) noexcept {
  const char* host = std::getenv("MOCK_HOST");
  if (!host) return REAL(gethostname)(name, size);
  std::snprintf(name, size, "%s", host);
  return 0;
}

int rename(const char* from, const char* to) noexcept {
  if (std::filesystem::path(to).filename() == setting("MOCK_KILL")) std::raise(SIGKILL);
  trace("rename", to);
  return REAL(rename)(from, to);
}

int fsync(int descriptor) {
  trace("fsync", std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
  return REAL(fsync)(descriptor);
}
