// Reports where the time of a run on several ranks went, and advises what would speed it up.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/parallel/rank_timings.h"

namespace mdgpu::mpi {

// What the advice depends on, besides the times.
struct Circumstances {
  bool on_gpu = false;
  bool oversubscribed = false;  // ranks share a GPU, or cores
  bool several_hosts = false;
  bool through_host = false;  // some GPUs of one host exchange by MPI
};

// Returns lines for mdout. The last line names the bottleneck.
std::vector<std::string> format_timings(std::span<const RankTimings> ranks, int64_t steps,
                                        const Circumstances& circumstances);

// Returns a warning if fewer ranks would be about as fast. `pme_ranks` is 0 for a system without a box.
std::optional<std::string> judge_rank_count(int ranks, int pme_ranks, int atoms, bool on_gpu, int threads);

// PME's usual share of the work of a step: measured on the CPU, and from published profiles for GPUs.
inline double usual_pme_work(bool on_gpu) { return on_gpu ? 0.33 : 0.22; }

}  // namespace mdgpu::mpi
