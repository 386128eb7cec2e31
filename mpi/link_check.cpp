// Measures latency and bandwidth for --check-links. Messages go to and fro between two ranks at a time, from
// device memory to device memory.
#include "engine/parallel/clock.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {
namespace {

// With more ranks than this, only the links of rank 0 and those between successive ranks are measured.
constexpr int kMostForAllPairs = 16;
constexpr int kShortBytes = 64, kLongBytes = 4 << 20;
constexpr int kRounds = 3;  // of trips; the fastest counts, and the first also records the graph

// Returns the time of one way. GPUs that push make their round trips from graphs, as in a run, so that the
// host's launches and waits count for little. Both ranks of the pair must call this.
double seconds_for(int bytes, int trips, int other, Relay& relay, Transport& transport) {
  const std::vector<Route> route{{other, bytes}}, none;
  const bool sends_first = transport.world().rank() < other;
  relay.plan(sends_first ? route : none, sends_first ? none : route, 1, 1);
  const Work trip = [&] {
    relay.there.exchange({kNoLap, kNoLap});
    relay.back.exchange({kNoLap, kNoLap});
  };
  double best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    const Clock::time_point began = Clock::now();
    transport.take_steps(0, trips, trip);
    transport.wait();
    best = std::min(best, seconds_since(began) / (2 * trips));
  }
  return best;
}

}  // namespace

std::string measure_links(const RankContext& context) {
  MpiCommunicator& world = context.world;
  Transport transport(context);
  Relay relay(transport, kHaloTag);
  std::string lines;
  for (int a = 0; a < world.size(); ++a)
    for (int b = a + 1; b < world.size(); ++b) {
      if (world.size() > kMostForAllPairs && a > 0 && b > a + 1) continue;
      if (world.rank() == a || world.rank() == b) {
        const double latency = seconds_for(kShortBytes, 50, a + b - world.rank(), relay, transport);
        const double seconds = seconds_for(kLongBytes, 4, a + b - world.rank(), relay, transport);
        if (world.rank() == a)
          lines += fmt::format("{:4}{:6}{:14.1f}{:18.2f}  {}\n", a, b, latency * 1e6,
                               kLongBytes / seconds * 1e-9, describe(context.link(a, b)));
      }
      world.barrier();
    }
  relay.disconnect();
  std::string table = "Rank  Rank  Latency (us)  Bandwidth (GB/s)  Link\n";
  for (const std::string& part : world.all_gather_texts(lines)) table += part;
  return table;
}

}  // namespace mdgpu::mpi
