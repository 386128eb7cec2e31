// The progress of a batch job, on a made-up clock.
#include "engine/output/progress.h"

#include <algorithm>
#include <cstdlib>

#include "tests/catch.h"

namespace mdgpu {

TEST_CASE("A batch log gets a plain line soon, and then two an hour") {
  char* text = nullptr;
  size_t size = 0;
  std::FILE* log = open_memstream(&text, &size);
  Progress progress(log, false);
  for (int second = 0; second < 86'400; ++second)
    if (progress.is_due(second)) progress.show(std::to_string(second), second);
  progress.clear();
  std::fclose(log);
  const std::string lines(text, size);
  std::free(text);
  CHECK(lines.starts_with("mdgpu: 10\nmdgpu: 20\nmdgpu: 40\n"));
  CHECK(lines.ends_with("mdgpu: 83560\nmdgpu: 85360\n"));
  CHECK(std::ranges::count(lines, '\n') == 55);
}

}  // namespace mdgpu
