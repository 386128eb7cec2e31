// Reads --tune, whose switches choose among variants of the GPU's kernels and launches.
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/run/launcher.h"
#include "io/common/text.h"

namespace mdgpu {
namespace {

// A value that is not a number stands for its index in the list.
struct Switch {
  std::string_view name, values;
  int cuda::Tuning::*setting;
};

constexpr Switch kSwitches[] = {
    {"graph-steps", "0 1 2 5 10 20 50", &cuda::Tuning::graph_steps},
    {"overlap", "off pme-first equal pme-early", &cuda::Tuning::overlap},
    {"item-threads", "32 64 128 256", &cuda::Tuning::item_threads},
    {"pair-warps", "auto 1 2 3 4 6 8", &cuda::Tuning::pair_warps},
    {"search-warps", "auto 1 2 4 8", &cuda::Tuning::search_warps},
    {"spreading", "auto direct tiled", &cuda::Tuning::spreading},
    {"rounding", "constant conversion", &cuda::Tuning::rounding},
};

}  // namespace

cuda::Tuning tuning_of(const io::CommandLine& command_line) {
  cuda::Tuning tuning;
  for (const auto& [name, value] : command_line.tuning) {
    const Switch* found = std::ranges::find(kSwitches, name, &Switch::name);
    if (found == std::end(kSwitches))
      throw io::Error("--tune", "has no switch '{}'; give one of {}", io::printable(name),
                      fmt::join(mapped(kSwitches, &Switch::name), ", "));
    const auto values = io::split_words(found->values);
    const auto chosen = std::ranges::find(values, value);
    if (chosen == values.end())
      throw io::Error("--tune", "{} cannot be '{}'; give one of {}", name, io::printable(value),
                      fmt::join(values, ", "));
    tuning.*found->setting = static_cast<int>(io::parse_integer(value).value_or(chosen - values.begin()));
  }
  if (!command_line.graphs) tuning.graph_steps = 0;
  return tuning;
}

}  // namespace mdgpu
