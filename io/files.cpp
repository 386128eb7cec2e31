// Reading and writing files so that no failure goes unseen and none destroys earlier work.
#include "io/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <vector>

#include "io/digest.h"
#include "io/error.h"

namespace mdgpu::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_read(const std::string& path, int number) {
  throw Error(path, "cannot be read: {}; check the name and its permissions",
              std::generic_category().message(number));
}

// A descriptor that is open for reading while this lives.
struct Input {
  explicit Input(const std::string& path) : descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor < 0) cannot_read(path, errno);
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input() { ::close(descriptor); }

  int descriptor;
};

// Both return false on failure, with the reason in errno. Reading ends once it has passed `most`.
bool read_all(int descriptor, std::string& bytes, std::size_t most) {
  std::vector<char> block(1 << 16);
  while (const ssize_t count = ::read(descriptor, block.data(), block.size())) {
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.append(block.data(), count);
    if (bytes.size() > most) break;
  }
  return true;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

// EINVAL means that this kind of file has nothing to flush.
bool flush_to_disk(int descriptor) { return ::fsync(descriptor) == 0 || errno == EINVAL; }

// The absolute name that a write to `path` lands on. fs::canonical would stop at a dangling link.
fs::path follow_links(const std::string& path) {
  constexpr int most_links = 40;  // As in Linux.
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; fs::is_symlink(fs::symlink_status(target, error)); ++links) {
    if (links == most_links) cannot_write(path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

fs::file_status status_of(const std::string& path) {
  std::error_code missing;
  return fs::status(path, missing);
}

}  // namespace

void cannot_write(const std::string& path, int number) {
  const bool full = number == ENOSPC || number == EDQUOT || number == EFBIG;
  throw Error(path, "cannot be written: {}; {}", std::generic_category().message(number),
              full               ? "free some disk space or write elsewhere"
              : number == EMFILE ? "raise ulimit -n"
                                 : "check the folder and its permissions");
}

bool same_file(const std::string& first, const std::string& second) {
  return identity_of(first) == identity_of(second);
}

std::string identity_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) return fmt::format("{}:{}", status.st_dev, status.st_ino);
  const fs::path target = follow_links(path);
  if (::stat(target.parent_path().c_str(), &status) != 0) return target;
  return fmt::format("{}:{}/{}", status.st_dev, status.st_ino, target.filename().native());
}

bool is_plain_file(const std::string& path) {
  return path != standard_output && fs::is_regular_file(status_of(path));
}

bool is_special_file(const std::string& path) {
  const fs::file_status status = status_of(path);
  return fs::exists(status) && !fs::is_regular_file(status);
}

void check_writable(const std::string& path, bool renamed_into_place) {
  const fs::file_status status = status_of(path);
  if (fs::is_directory(status)) throw Error(path, "is a folder; name a file to write");
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) cannot_write(path, errno);
  const bool needs_folder = !fs::exists(status) || (renamed_into_place && fs::is_regular_file(status));
  if (needs_folder) {
    const fs::path folder = follow_links(path).parent_path();
    if (::access(folder.c_str(), W_OK | X_OK) != 0) cannot_write(path, errno);
  }
}

// Hashed, because the name itself may leave no room for more.
std::string hidden_stem(const std::string& path) {
  const fs::path target = follow_links(path);
  return target.parent_path() /
         fmt::format(".mdgpu-{:08x}", Digest().add(target.filename().native()).value());
}

void lock_or_refuse(int descriptor, const std::string& path) {
  if (::flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  ::close(descriptor);
  throw Error(
      path,
      "another run is writing this file; give each run its own outputs, and start mdgpu without mpirun");
}

void check_unlocked(const std::string& path) {
  const int descriptor = is_plain_file(path) ? ::open(path.c_str(), O_WRONLY | O_CLOEXEC) : -1;
  if (descriptor < 0) return;
  lock_or_refuse(descriptor, path);
  ::close(descriptor);
}

std::string read_file(const std::string& path, const SizeLimit& limit) {
  std::string bytes;
  const auto size = static_cast<std::size_t>(size_of_file(path));
  if (size <= limit.bytes) {
    bytes.reserve(size);
    if (const Input file(path); !read_all(file.descriptor, bytes, limit.bytes)) cannot_read(path, errno);
  }
  limit.check(std::max(size, bytes.size()), path);
  return bytes;
}

void SizeLimit::check(std::size_t size, const std::string& path) const {
  if (size > bytes) throw Error(path, "is over {} MiB, too large for {}", bytes >> 20, kind);
}

void sync_file(const std::string& path) {
  if (const Input file(path); !flush_to_disk(file.descriptor)) cannot_write(path, errno);
}

std::string read_part(const std::string& path, std::int64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  const Input file(path);
  const ssize_t size = ::pread(file.descriptor, bytes.data(), count, offset);
  if (size < 0) cannot_read(path, errno);
  bytes.resize(size);
  return bytes;
}

std::int64_t size_of_file(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

void replace_file(const std::string& path, std::string_view bytes, Sync sync) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    OutputFile file(path);
    file.append(bytes);
    file.close();
    return;
  }

  // The name is random because jobs on several hosts may share a folder, and an mdinfo.
  const fs::path target = follow_links(path);
  const fs::path temporary = fmt::format("{}-{:08x}.tmp", hidden_stem(path), std::random_device()());
  const int descriptor = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) cannot_write(path, errno);
  if (exists) ::fchmod(descriptor, old.st_mode & 0777);  // Fails only where files have no permissions.
  int failure = write_all(descriptor, bytes) && (sync == Sync::none || flush_to_disk(descriptor)) ? 0 : errno;
  if (::close(descriptor) != 0 && failure == 0) failure = errno;
  if (failure == 0 && ::rename(temporary.c_str(), target.c_str()) != 0) failure = errno;
  if (failure != 0) {
    ::unlink(temporary.c_str());
    cannot_write(path, failure);
  }
}

void duplicate_file(const std::string& path, const std::string& copy) {
  discard_file(copy);
  if (::link(follow_links(path).c_str(), copy.c_str()) != 0) replace_file(copy, read_file(path));
}

void discard_file(const std::string& path) { ::unlink(path.c_str()); }

OutputFile::OutputFile(std::string path, Opening opening)
    : path_(std::move(path)),
      descriptor_(path_ == standard_output ? ::dup(STDOUT_FILENO)
                                           : ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) cannot_write(path_, errno);
  if (!is_plain_file(path_)) return;
  lock_or_refuse(descriptor_, path_);
  if ((opening == Opening::append ? ::lseek(descriptor_, 0, SEEK_END) : ::ftruncate(descriptor_, 0)) >= 0)
    return;
  const int cause = errno;
  ::close(descriptor_);
  cannot_write(path_, cause);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void OutputFile::append(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) cannot_write(path_, errno);
}

void OutputFile::overwrite(std::int64_t offset, std::string_view bytes) {
  if (::lseek(descriptor_, offset, SEEK_SET) < 0 || !write_all(descriptor_, bytes) ||
      ::lseek(descriptor_, 0, SEEK_END) < 0) {
    cannot_write(path_, errno);
  }
}

void OutputFile::truncate(std::int64_t size) {
  if (::ftruncate(descriptor_, size) != 0 || ::lseek(descriptor_, 0, SEEK_END) < 0)
    cannot_write(path_, errno);
}

void OutputFile::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) cannot_write(path_, errno);
}

}  // namespace mdgpu::io
