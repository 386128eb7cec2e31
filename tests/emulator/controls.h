// What a test may ask of the CUDA emulator. Needs no CUDA header.
#pragma once

#include <cstdint>

namespace simt {

// Totals for the process. Device work is counted when it runs, so synchronise before reading them.
struct Counters {
  std::int64_t kernels = 0;     // Those inside graphs too; a CUB scan is two.
  std::int64_t transforms = 0;  // By cuFFT.
  std::int64_t graph_launches = 0;
  std::int64_t host_waits = 0;  // Calls that may block: synchronising, freeing, copying pageable memory.
  std::int64_t allocations = 0;
  std::int64_t live_allocations = 0;
  std::int64_t copies_to_host = 0;
};

// Assign {} to start the totals afresh.
Counters& counters();

// Overrides SIMT_SEED. Seed 0 is a fixed schedule; any other shuffles streams, blocks, warps and lanes.
void set_seed(unsigned seed);

}  // namespace simt
