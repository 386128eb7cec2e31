// Where the time of a run goes, kernel by kernel, for --profile.
#pragma once

#include <algorithm>
#include <boost/type_index.hpp>
#include <memory>
#include <string>

#include "kernels/core/transport.h"

namespace mdgpu {

// What the pair kernel has done. A slot is one atom of a cluster against one lane.
struct PairCensus {
  int64_t twice_useful;  // pairs inside the cutoff, doubled because some are met from both ends
  int64_t slots;
  int64_t pruned;  // lanes that tested an entry of a list
};

struct Profile {
  static constexpr int kMostKernels = 128;

  std::unique_ptr<Stopwatch> stopwatch;
  std::vector<std::string> names;  // of its accounts
  PairCensus* census;              // in the back end's memory, for the evaluations with energies to add to

  void lap(std::string_view name) {
    const auto activity = std::ranges::find(names, name) - names.begin();
    if (activity == std::ssize(names)) names.emplace_back(name);
    stopwatch->lap(static_cast<int>(activity));
  }
};

// A kernel is known by its type.
template <class Kernel>
std::string_view name_of(const Kernel& /*kernel*/) {
  static const std::string name = boost::typeindex::type_id<Kernel>().pretty_name();
  return std::string_view(name).substr(name.find("::") + 2);
}

}  // namespace mdgpu
