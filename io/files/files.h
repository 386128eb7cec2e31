// Reading and writing files so that no failure goes unseen and none destroys earlier work.
// Every function throws Error, naming the file and the system's reason.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/files/streams.h"

namespace mdgpu::io {

class LockFile;

// The absolute name, and then each that a symbolic link leads to. The last need not exist.
std::vector<std::string> chain_of_links(const std::string& path);
// Whether the two names lead to one file, which need not exist yet.
bool same_file(const std::string& first, const std::string& second);
// Equal for such names, where there are too many to compare in pairs.
std::string identity_of(const std::string& path);
// A regular file, unless the name is that of a stream.
bool is_plain_file(const std::string& path);
// What exists but is not a plain file: /dev/null, /dev/stdout, a FIFO, a folder.
bool is_special_file(const std::string& path);

// Neither changes a file.
void check_writable(const std::string& path, bool renamed_into_place);
void check_unlocked(const std::string& path);

struct SizeLimit {
  std::size_t bytes = SIZE_MAX;
  std::string_view kind{};  // With the remedy, as in `an mdin; check -i`.

  void check(std::size_t size, const std::string& path) const;
};

// A regular file past the limit is not read at all.
std::string read_file(const std::string& path, const SizeLimit& limit = {});
// Up to `count` bytes, from `offset` on.
std::string read_part(const std::string& path, std::int64_t offset, std::size_t count);
// 0 for what is absent or not a plain file.
std::int64_t size_of_file(const std::string& path);

// Puts on the disk whatever has been written to a regular file.
void sync_file(const std::string& path);

enum class Sync { to_disk, none };

// At every moment `path` holds either its old content or all of `bytes`: they go to a temporary beside
// the target, which is then renamed. Symbolic links are followed and permissions kept. What is not a
// plain file is written directly. Without a sync, several runs may replace one file, and one of them wins.
void replace_file(const std::string& path, std::string_view bytes, Sync sync = Sync::to_disk);

// Gives the file's present content a second name, in place of whatever had that.
void duplicate_file(const std::string& path, const std::string& copy);
// A failure is ignored.
void discard_file(const std::string& path);

enum class Opening { afresh, append };

// A file that grows, and that no other run can open meanwhile.
// Nothing is buffered, so other programs see each write at once.
class OutputFile {
 public:
  explicit OutputFile(std::string path, Opening opening = Opening::afresh);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::string_view bytes);
  void overwrite(std::int64_t offset, std::string_view bytes);
  void truncate(std::int64_t size);
  // Network file systems may report a failed write only here; the destructor cannot.
  void close();

 private:
  std::string path_;
  Descriptor file_;
  std::unique_ptr<LockFile> lock_file_;
};

// For others who keep files beside an output: how their names start, and how they fail.
std::string hidden_stem(const std::string& path);
[[noreturn]] void cannot_write(const std::string& path, int number);

}  // namespace mdgpu::io
