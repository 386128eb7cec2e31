// Faults that a test can plant through the environment.
#include "tests/emulator/faults.h"

#include <atomic>
#include <boost/core/demangle.hpp>
#include <cstdlib>

#include "tests/emulator/machine.h"

namespace simt {

const char*& lost_kernels() {
  static const char* text = std::getenv("SIMT_LOSE");
  return text;
}

bool loses_launch(const std::type_info& kernel) {
  const char* const text = lost_kernels();
  static std::atomic<std::int64_t> launches;
  return text != nullptr && boost::core::demangle(kernel.name()).find(text) != std::string::npos &&
         ++launches > setting("SIMT_LOSE_AFTER", 0);
}

int& compute_capability() {
  static auto capability = static_cast<int>(setting("SIMT_CAPABILITY", 90));
  return capability;
}

GraphFault graph_fault() { return static_cast<GraphFault>(setting("SIMT_GRAPH_FAULT", 0)); }

}  // namespace simt
