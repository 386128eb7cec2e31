// The geometry of domains, their balance, and the account's advice. None of it needs more than one process.
#include <numeric>

#include "mpi/scaling_model.h"
#include "mpi/timings.h"
#include "tests/engine/checks.h"

namespace mdgpu::test {
namespace {

using namespace mpi;

RankTimings rank_that(double computes, double on_pme, double waits) {
  RankTimings rank{};
  rank.seconds[kPairs] = computes;
  rank.seconds[kPme] = on_pme;
  rank.seconds[kHaloWait] = waits;
  rank.atoms = 1000;
  rank.has_pme = on_pme > 0;
  return rank;
}

bool advises(const std::vector<RankTimings>& ranks, const Circumstances& circumstances,
             std::string_view start, std::string_view part) {
  const std::string verdict = format_timings(ranks, 100, circumstances).back();
  UNSCOPED_INFO(verdict);
  return verdict.starts_with("Bottleneck: " + std::string(start)) && verdict.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("Domains are cut so as to keep halos small", "[planning]") {
  const Cell cube = to_cell({{100, 100, 100}, kSquare}), rod = to_cell({{400, 40, 40}, kSquare});
  CHECK((choose_shape(2, cube, 10) == Vec3i{2, 1, 1}));
  CHECK((choose_shape(7, cube, 10) == Vec3i{7, 1, 1}));
  CHECK((choose_shape(64, cube, 10) == Vec3i{4, 4, 4}));
  CHECK((choose_shape(4, rod, 10) == Vec3i{4, 1, 1}));
  CHECK(choose_shape(4, to_cell({{400, 40, 40}, kSkewed}), 10).z > 1);
}

TEST_CASE("A zone is endless only where wrapping keeps an atom in its block", "[planning]") {
  const auto endless = [](const Vec3i& shape, const std::array<double, 3>& angles) {
    Zone zone{};
    Decomposition(shape, 1, 0).extend(zone, to_cell({{60, 60, 60}, angles}));
    return Vec3i{std::isinf(zone.high.x), std::isinf(zone.high.y), std::isinf(zone.high.z)};
  };
  CHECK((endless({2, 1, 1}, kSquare) == Vec3i{0, 1, 1}));
  CHECK((endless({2, 1, 1}, kSkewed) == Vec3i{0, 0, 0}));
  CHECK((endless({1, 2, 1}, kSkewed) == Vec3i{1, 0, 0}));
  CHECK((endless({1, 1, 2}, kSkewed) == Vec3i{1, 1, 0}));
  CHECK((endless({2, 1, 1}, {90, 90, 120}) == Vec3i{0, 0, 1}));
}

TEST_CASE("A slab's images join into one zone on each side of its neighbour", "[planning]") {
  const Cell cell = to_cell({{100, 40, 40}, kSquare});
  const Decomposition halves({2, 1, 1}, 2, 0);
  std::vector<Zone> zones;
  add_zones(1, lattice_bounds(halves.blocks()[1], cell), lattice_bounds(halves.blocks()[0], cell), cell, 12,
            zones);
  REQUIRE(zones.size() == 2);
  std::ranges::sort(zones, {}, [](const Zone& zone) { return zone.low.x; });
  for (int side = 0; side < 2; ++side) {
    CHECK_NEAR(norm(zones[side].low - Vec3d{100.0 * side - 50, -40, -40}), 0, 1e-4);
    CHECK_NEAR(norm(zones[side].high - Vec3d{100.0 * side, 80, 80}), 0, 1e-4);
  }
}

TEST_CASE("Of any two ranks just one imports, and all import about as much", "[planning]") {
  const Vec3i shape =
      GENERATE(Vec3i{1, 1, 2}, Vec3i{2, 2, 2}, Vec3i{3, 4, 2}, Vec3i{1, 5, 1}, Vec3i{4, 4, 3});
  const Decomposition domains(shape, 1, 0.3);
  for (int a = 0; a < domains.ranks(); ++a) {
    int imports = 0;
    for (int b = 0; b < domains.ranks(); ++b) {
      REQUIRE(domains.imports(a, b) + domains.imports(b, a) == (a != b));
      imports += domains.imports(a, b);
    }
    CHECK(std::abs(2 * imports - (domains.ranks() - 1)) <= 7);
  }
}

TEST_CASE("Boundaries settle where the loads are equal", "[planning]") {
  const double pme = GENERATE(0.0, 0.05, 0.5);
  Decomposition domains({2, 2, 2}, 1, 0.01);
  std::vector<Load> loads(8);
  for (int round = 0; round < 25; ++round) {
    for (int rank = 0; rank < 8; ++rank)
      loads[rank] = {domains.share(rank) * (rank == 2 ? 2 : 1), rank == 7 ? pme : 0};
    domains.balance(loads);
  }
  for (int rank = 1; rank < 7; ++rank) CHECK_NEAR(loads[rank].in_domain, loads[0].in_domain, 1e-3);
  // With more PME than an equal share, its rank is left with no domain.
  CHECK_NEAR(loads[7].in_domain, std::max(0.0, loads[0].in_domain - pme), 1e-3);
}

TEST_CASE("The account names the bottleneck", "[planning]") {
  const RankTimings even = rank_that(1, 0, 0.02), idle = rank_that(1, 0, 2);
  CHECK(advises({even, even, rank_that(0.5, 0.5, 0.02)}, {}, "computing", "more ranks"));
  CHECK(advises({idle, idle, idle, rank_that(0, 3, 0.01)}, {}, "PME", "--pme-ranks 2"));
  CHECK(advises({idle, idle, rank_that(0.5, 0.5, 2)}, {.several_hosts = true}, "communication",
                "a faster network, or 1 rank"));
  CHECK(advises({idle, rank_that(3, 0, 0.01), rank_that(0.5, 0.5, 2)}, {}, "imbalance", "rank 1 works 80%"));
  CHECK(advises({idle, idle}, {.on_gpu = true, .oversubscribed = true}, "ranks take turns", "GPUs"));
}

TEST_CASE("More ranks than help get a better count", "[planning]") {
  const auto warning = [](int ranks, int edge, const Network& network) {
    const Workload water{edge * edge * edge / 10,
                         to_cell({{1.0 * edge, 1.0 * edge, 1.0 * edge}, kSquare}),
                         {edge, edge, edge},
                         {},
                         0.004};
    return judge_rank_count(water, ranks, mpi::Machine::h100(), network).value_or("");
  };
  CHECK(warning(4, 216, kNvLink).empty());
  CHECK(warning(4, 60, kNvLink).find("1 would be about as fast, or plain mdgpu") != std::string::npos);
  CHECK(!warning(48, 160, kInfiniBand).empty());
  CHECK(judge_rank_count({2500, {}, {}, {}, 0.004}, 2, mpi::Machine::h100(), kNvLink));
  CHECK(!judge_rank_count({2500, {}, {}, {}, 0.004}, 2, mpi::Machine::cores(1), kSharedMemory));
}

TEST_CASE("By the model, four GPUs on NVLink keep their efficiency", "[planning]") {
  const auto efficiency = [](const Vec3i& tiles) {
    const Workload tiled = tiled_dhfr(tiles);
    const auto seconds = [&](int gpus) {
      return seconds_per_step(tiled, gpus, mpi::Machine::h100(), kNvLink);
    };
    return seconds(1) / (4 * seconds(4));
  };
  CHECK(efficiency({5, 3, 3}) >= 0.8);
  CHECK(efficiency({4, 2, 2}) >= 0.65);
}

TEST_CASE("By the model, a grid with several slabs is best shared by all ranks", "[planning]") {
  const Vec3i tiles = GENERATE(Vec3i{2, 2, 2}, Vec3i{5, 3, 3});
  const Network network = GENERATE(kNvLink, kThroughHost, kInfiniBand);
  const int gpus = GENERATE(2, 4, 8, 48);
  Workload tiled = tiled_dhfr(tiles);
  const double shared = seconds_per_step(tiled, gpus, mpi::Machine::h100(), network);
  const int slabs = count_step(tiled, gpus, true, network.way).pme_ranks;
  REQUIRE(slabs > 1);
  for (int fewer = slabs / 2; fewer > 0; fewer /= 2) {
    tiled.pme_ranks = fewer;
    CHECK(shared < seconds_per_step(tiled, gpus, mpi::Machine::h100(), network));
  }
}

TEST_CASE("A domain's box of the PME grid wraps, and is cut at the slabs", "[planning]") {
  const Cell cell = to_cell({{100, 100, 100}, kSquare});
  const PmeModel model{{100, 100, 100}, 4, 0.3F, 0.33F};
  // The grid starts at the centre, so atoms from 25.5 to 50.5 Å are at planes 75.5 to 100.5.
  const GridBox box = grid_box_around(lattice_bounds({{0.255, 0, 0}, {0.505, 1, 1}}, cell), cell, 3, model);
  CHECK((box.first == Vec3i{72, 0, 0}));
  CHECK((box.size == Vec3i{35, 100, 100}));
  const std::vector<GridBox> parts = parts_in(box, {2, 80}, 100);
  REQUIRE(parts.size() == 2);
  CHECK((parts[0].first.x == 2 && parts[0].size.x == 5 && parts[1].first.x == 72 && parts[1].size.x == 8));
}

}  // namespace mdgpu::test
