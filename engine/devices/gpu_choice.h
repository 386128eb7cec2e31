// Which GPU each rank of a host should take. It only computes: gpu_claim.h acts on the answer.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernels/cuda/cards.h"

namespace mdgpu {

// What the choice needs to know of a card. Ranks number cards differently, so it is known by its UUID.
struct Gpu {
  std::string uuid, model;
  int speed = 0;  // multiprocessors × MHz
  bool exclusive = false;
  int busy_percent = 0;
  int64_t used_mib = 0;
  std::multiset<int> users;              // process IDs
  std::map<std::string, int> closeness;  // to other cards; from 0, which is the worst or unknown
};

// The cards that one rank can take.
using View = std::vector<Gpu>;

Gpu summarize(const std::vector<cuda::Card>& cards, int device);

// Adds those of the locks' holders that NVML has not listed.
void add_users(Gpu& gpu, const std::map<std::string, std::multiset<int>>& locks);

// Takes each rank's view and returns each rank's card, or nothing if the cards cannot hold all the ranks.
std::vector<Gpu> choose_gpus(const std::vector<View>& views);

// The same for threads, each of which names its process. Threads of one process overlap on a card, where
// processes take turns. So each process gets a card, and then more while some are idle. `claimed` receives
// those, once for each process that has it.
std::vector<Gpu> choose_gpus_for_threads(const std::vector<View>& views, const std::vector<int>& processes,
                                         std::vector<Gpu>& claimed);

}  // namespace mdgpu
