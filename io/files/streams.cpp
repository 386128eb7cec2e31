// Recognises and opens streams. In Linux their names lead through symbolic links into /proc/PID/fd.
#include "io/files/files.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <optional>

#include "io/common/error.h"
#include "io/common/text.h"

namespace mdgpu::io {
namespace {

namespace fs = std::filesystem;

struct Stream {
  int number;
  bool is_own;  // False for another process's descriptor, as in /proc/1/fd/1.
};

std::optional<Stream> find_stream(const std::string& path) {
  if (path == standard_output) return Stream{STDOUT_FILENO, true};
  std::error_code error;
  for (const std::string& link : chain_of_links(path)) {
    const fs::path name = link;
    const auto number = parse_integer(name.filename().native());
    if (!number) continue;
    const fs::path folder = fs::canonical(name.parent_path(), error);
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd")
      return Stream{static_cast<int>(*number), folder == fs::canonical("/proc/self/fd", error)};
  }
  return std::nullopt;
}

}  // namespace

bool is_stream(const std::string& path) { return find_stream(path).has_value(); }

// A duplicate of the descriptor shares its file position with the shell; opening the name again would not.
Descriptor open_stream(const std::string& path) {
  const auto [number, is_own] = find_stream(path).value();
  // Our own files have the close-on-exec flag and inherited descriptors do not, which tells them apart.
  if (is_own && number > STDERR_FILENO &&
      (::fcntl(number, F_GETFD) != 0 || (::fcntl(number, F_GETFL) & O_ACCMODE) == O_RDONLY))
    throw Error(path, "descriptor {0} is not open for writing; add {0}>>FILE to the command, or name a file",
                number);
  Descriptor stream(is_own ? ::fcntl(number, F_DUPFD_CLOEXEC, 0)
                           : ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!stream.is_open()) cannot_write(path, errno);
  return stream;
}

}  // namespace mdgpu::io
