// Replays the fuzzers' seeds and what they have found. See scripts/fuzz.
#include "io/files/files.h"
#include "tests/fuzz/targets.h"
#include "tests/io/support.h"

namespace mdgpu::io {
namespace {

const std::filesystem::path fuzz_folder = MDGPU_STORED_FILES "/../fuzz";

TEST_CASE("the fuzzers' seeds are accepted") {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(fuzz_folder / "seeds")) {
    INFO(entry.path());
    if (entry.is_regular_file())
      CHECK(try_parser(entry.path().parent_path().filename().native(), read_file(entry.path())));
  }
}

TEST_CASE("what the fuzzers have found breaks no parser") {
  for (const auto& entry : std::filesystem::directory_iterator(fuzz_folder / "found")) {
    const std::string name = entry.path().filename();
    INFO(name);
    CHECK_NOTHROW(try_parser(name.substr(0, name.find('-')), read_file(entry.path())));
  }
}

}  // namespace
}  // namespace mdgpu::io
