// What a test may ask of the CUDA emulator. Needs no CUDA header.
#pragma once

#include <cstdint>

namespace simt {

// Totals for the process. Device work is counted when it runs, so synchronise before reading them.
struct Counters {
  std::int64_t kernels = 0;     // Those inside graphs too; a CUB scan is two.
  std::int64_t transforms = 0;  // By cuFFT.
  std::int64_t graph_launches = 0;
  std::int64_t graphs_made = 0;
  std::int64_t longest_path = 0;  // The most kernels in a row in the last graph made, without cuFFT's.
  std::int64_t host_waits = 0;  // Polling, and calls that may block: synchronising, freeing, pageable copies.
  std::int64_t allocations = 0;
  std::int64_t live_allocations = 0;
  std::int64_t copies = 0, copies_to_host = 0;         // The first counts memsets too.
  std::int64_t pushed_messages = 0, pushed_bytes = 0;  // By kernels, to other processes.
};

// Assign {} to start the totals afresh.
Counters& counters();

// What goes wrong with the messages that this process's kernels push. README.md names the variables that set
// these at the start.
struct LinkFaults {
  std::int64_t delay_us;  // After each flag.
  std::int64_t flags_that_arrive, stores_that_arrive;
};

LinkFaults& link_faults();

// Overrides SIMT_SEED. Seed 0 is a fixed schedule; any other shuffles streams, blocks, warps and lanes.
void set_seed(unsigned seed);

}  // namespace simt
