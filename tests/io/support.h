// What the tests of io/ share: a scratch folder, a full disk, and a check on the words of an error.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "io/coordinates/restart.h"
#include "io/files/input_files.h"
#include "tests/catch.h"

namespace mdgpu::io {

class Scratch {
 public:
  Scratch() : folder_(std::filesystem::temp_directory_path() / "mdgpu-test-XXXXXX") {
    REQUIRE(mkdtemp(folder_.data()) != nullptr);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string file(const std::string& name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

  auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::string folder_;
};

// What a parser gets from a file with these bytes.
inline std::string as_read(std::string_view bytes) { return read_input(Scratch().file("input", bytes), {}); }

inline Restart read_restart(const std::string& path, Warnings& warnings) {
  return parse_restart(read_input(path, {}), path, warnings);
}

// The text of the Error that an action throws; empty if it throws none.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

// The same, while no file can grow past `bytes`.
template <typename Action>
std::string error_on_full_disk(rlim_t bytes, const Action& action) {
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit limit{bytes, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
  std::string text = error_of(action);
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  return text;
}

inline void check_holds(const std::string& text, std::string_view part) {
  INFO("'" << part << "' in '" << text << "'");
  CHECK(text.find(part) != std::string::npos);
}

inline std::string replaced(std::string text, std::string_view part, std::string_view replacement) {
  REQUIRE(text.find(part) != std::string::npos);
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, part.size(), replacement);
  }
  return text;
}

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

}  // namespace mdgpu::io
