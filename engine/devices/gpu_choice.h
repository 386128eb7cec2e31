// Works out which GPU each rank of a host should take. gpu_claim.cpp then locks and opens the cards.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernels/cuda/cards.h"

namespace mdgpu {

// What the choice needs to know of a card. Ranks number cards differently, so a card is known by its UUID.
struct Gpu {
  std::string uuid, model;
  int speed = 0;  // multiprocessors × MHz
  bool exclusive = false;
  int busy_percent = 0;
  int64_t used_mib = 0;
  std::multiset<int> users;              // process IDs
  std::map<std::string, int> closeness;  // quality of the link to each card; 0 is worst or unknown
};

// The cards that one rank can take.
using View = std::vector<Gpu>;

Gpu summarize(const std::vector<cuda::Card>& cards, int device);

// Adds to the card's users any holders of its lock that NVML has not listed.
void add_users(Gpu& gpu, const std::map<std::string, std::multiset<int>>& locks);

// Takes each rank's view and returns each rank's card, or nothing if the cards cannot hold all the ranks.
std::vector<Gpu> choose_gpus(const std::vector<View>& views);

// Like choose_gpus, for threads; `processes` gives the process of each. Threads of one process run
// concurrently on a card, whereas processes take turns. So each process gets one card, and more while idle
// cards remain. `claimed` receives the cards, once for each process that uses them.
std::vector<Gpu> choose_gpus_for_threads(const std::vector<View>& views, const std::vector<int>& processes,
                                         std::vector<Gpu>& claimed);

}  // namespace mdgpu
