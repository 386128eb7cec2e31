// The choice of GPUs and the division of cores, on hosts that are only described.
#include <algorithm>

#include "engine/devices/gpu_choice.h"
#include "engine/devices/placement.h"
#include "tests/catch.h"

namespace mdgpu {
namespace {

using cuda::Path;
using Numbers = std::vector<int>;

// Cards whose UUIDs are their numbers. At first they are alike, idle, and far apart with peer access.
struct Host {
  explicit Host(int count) : cards(count) {
    for (int k = 0; k < count; ++k) {
      cards[k].uuid = std::to_string(k);
      cards[k].links.assign(count, {true, Path::across_sockets});
      cards[k].usage.emplace();
      make(k, "usual", 100);
    }
  }

  void make(int card, const std::string& name, int multiprocessors, double clock_ghz = 1) {
    cards[card].name = name;
    cards[card].multiprocessors = multiprocessors;
    cards[card].clock_ghz = clock_ghz;
  }

  void join(const Numbers& group, Path path, bool peer_access = true) {
    for (const int a : group)
      for (const int b : group) cards[a].links[b] = {peer_access, path};
  }

  void use(int card, int users, int busy_percent = 100) {
    cards[card].usage = {Numbers(users, 7), busy_percent};
  }

  Numbers choose_among(const std::vector<Numbers>& visible) const {
    std::vector<View> views(visible.size());
    for (size_t rank = 0; rank < views.size(); ++rank)
      for (const int card : visible[rank]) views[rank].push_back(summarize(cards, card));
    Numbers chosen;
    for (const Gpu& gpu : choose_gpus(views)) chosen.push_back(std::stoi(gpu.uuid));
    return chosen;
  }

  Numbers choose(int ranks) const {
    Numbers all;
    for (int card = 0; card < std::ssize(cards); ++card) all.push_back(card);
    return choose_among(std::vector(ranks, all));
  }

  std::vector<cuda::Card> cards;
};

TEST_CASE("Idle cards come first, and then the least loaded") {
  Host host(4);
  host.join({0, 1}, Path::nvlink);
  host.use(0, 1);
  host.use(2, 2, 0);
  CHECK(host.choose(2) == Numbers{1, 3});
  CHECK(host.choose(3) == Numbers{0, 1, 3});
  host.use(1, 1);
  host.use(3, 1, 0);
  CHECK(host.choose(1) == Numbers{3});
}

TEST_CASE("NVLink beats a switch, which beats a socket, and peer access beats them all") {
  Host host(8);
  host.join({1, 2}, Path::one_socket);
  CHECK(host.choose(2) == Numbers{1, 2});
  host.join({3, 5}, Path::one_switch);
  CHECK(host.choose(2) == Numbers{3, 5});
  host.join({4, 7}, Path::nvlink);
  CHECK(host.choose(2) == Numbers{4, 7});
  host.join({4, 7}, Path::nvlink, false);
  CHECK(host.choose(2) == Numbers{3, 5});
}

TEST_CASE("Well-connected sets are left whole for later jobs") {
  Host host(7);
  host.join({0, 1, 2, 3}, Path::nvlink);
  host.join({4, 5}, Path::nvlink);
  CHECK(host.choose(1) == Numbers{6});
  CHECK(host.choose(2) == Numbers{4, 5});
  CHECK(host.choose(4) == Numbers{0, 1, 2, 3});
  host.use(6, 1);
  host.use(4, 1);
  CHECK(host.choose(1) == Numbers{5});
}

TEST_CASE("Neighbouring ranks get close cards, or the same one") {
  Host host(4);
  host.join({0, 2}, Path::nvlink);
  host.join({1, 3}, Path::nvlink);
  CHECK(host.choose(4) == Numbers{0, 2, 1, 3});
  CHECK(host.choose(8) == Numbers{0, 0, 2, 2, 1, 1, 3, 3});
  host.use(0, 1);
  CHECK(host.choose(6) == Numbers{0, 2, 2, 1, 1, 3});
}

TEST_CASE("Faster cards come first, and then like ones") {
  Host host(4);
  host.make(1, "fast", 200);
  host.make(0, "slow", 20);
  host.join({0, 1}, Path::nvlink);
  CHECK(host.choose(1) == Numbers{1});
  CHECK(host.choose(2) == Numbers{2, 3});

  Host alike(4);
  alike.join({0, 1}, Path::nvlink);
  for (const int card : {2, 3}) alike.make(card, "usual", 100, 1.02);
  CHECK(alike.choose(2) == Numbers{0, 1});
}

TEST_CASE("Ranks that see different cards still get one each") {
  const Host host(4);
  CHECK(host.choose_among({{3}, {1}, {2}}) == Numbers{3, 1, 2});
  CHECK(host.choose_among({{0, 1, 2}, {0}, {0, 1}}) == Numbers{2, 0, 1});
  CHECK(host.choose_among({{0, 1}, {2, 3}, {0, 2}}) == Numbers{0, 3, 2});
  CHECK(host.choose_among({{0, 1}, {1, 0}, {2, 3}, {2, 3}}) == Numbers{0, 1, 2, 3});
  CHECK(host.choose_among({{2}, {2}}) == Numbers{2, 2});
  CHECK(host.choose_among({{2}, {}}).empty());
}

TEST_CASE("An exclusive card takes one rank") {
  Host host(2);
  host.cards[0].exclusive = true;
  CHECK(host.choose(4) == Numbers{0, 1, 1, 1});
  host.cards[1].exclusive = true;
  CHECK(host.choose(2) == Numbers{0, 1});
  CHECK(host.choose(3).empty());
  CHECK(host.choose_among({{1}, {1}}).empty());
}

TEST_CASE("Large hosts are searched quickly") {
  Host host(16);
  const Numbers odd{1, 3, 5, 7, 9, 11, 13, 15};
  host.join(odd, Path::nvlink);
  CHECK(host.choose(8) == odd);

  Host huge(56);
  for (int card = 0; card < 28; ++card) huge.use(card, 1);
  for (const int ranks : {8, 28}) CHECK(std::ranges::min(huge.choose(ranks)) >= 28);
}

TEST_CASE("A job that both NVML and a lock show counts once") {
  Gpu gpu;
  gpu.uuid = "a";
  gpu.users = {5, 6};
  add_users(gpu, {{"a", {1, 1, 6}}, {"b", {9}}});
  CHECK(gpu.users == std::multiset{1, 1, 5, 6});
}

TEST_CASE("Ranks divide the cores that they share") {
  const Cores first{0, 1, 2, 3, 4, 5}, second{6, 7, 8, 9, 10, 11};
  CHECK(fair_threads({first, second}, 0) == 6);
  CHECK(fair_threads({first, first, first, second}, 0) == 2);
  CHECK(fair_threads({first, first, first, second}, 3) == 6);
  CHECK(fair_threads({first, {4, 5}}, 0) == 5);
  CHECK(fair_threads(std::vector(8, first), 7) == 1);
  CHECK(format_cores({0, 1, 2, 5, 130, 131}) == "0-2,5,130-131");
}

}  // namespace
}  // namespace mdgpu
