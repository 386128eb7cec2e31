// A model of the time of a step on several ranks. It counts halos and messages with the decomposition's own
// geometry, for a uniform liquid, and prices them with the figures of a Machine. Its results are estimates.
#pragma once

#include "engine/dynamics/force_field.h"
#include "mpi/decomposition.h"

namespace mdgpu::mpi {

// The cost of one exchange of messages, in s and bytes per s.
struct Network {
  double latency, per_message, bandwidth;
  Way way;
};

// Two H100s reach 370 GB/s on NVLink. A card has 24 GB/s when all are busy on PCIe 5.0. InfiniBand's 50 GB/s
// is in series with 37 through host memory. benchmarks/README.md has the sources. The times are assumed.
inline constexpr Network kNvLink{4e-6, 0, 300e9, Way::peer}, kPcie{8e-6, 0, 24e9, Way::peer};
inline constexpr Network kThroughHost{8e-6, 0, 24e9, Way::shared_memory};
inline constexpr Network kInfiniBand{15e-6, 0.5e-6, 21e9, Way::mpi},
    kSharedMemory{2e-6, 0.5e-6, 4e9, Way::mpi};

// The times that one rank takes, in s. docs/performance.md has the timings that the H100's figures fit.
struct Machine {
  bool is_gpu;
  double per_step, per_atom;  // in a box
  double per_pair;            // of atoms in implicit solvent

  static Machine h100() { return {true, 48e-6, 1.55e-9, 17e-12}; }
  static Machine cores(int count) { return {false, 0, 490e-9 / count, 4e-9 / count}; }
};

struct Workload {
  int atoms;
  std::optional<Cell> cell;  // if there is a box
  Vec3i grid;
  ForceSettings settings;
  double time_step;  // ps
  bool has_barostat = false;
  std::optional<int> pme_ranks{};  // as --pme-ranks
};

// The benchmark suite's tiled DHFR, at constant energy and 4 fs.
inline Workload tiled_dhfr(const Vec3i& tiles) {
  return {23'558 * tiles.x * tiles.y * tiles.z,
          Cell::from_lengths_and_angles(tiles.as<double>() * 62.23, {90, 90, 90}),
          tiles * 64,
          {},
          0.004};
}

// What a rank receives in one exchange.
struct Traffic {
  double messages, bytes;
};

// The kernels and copies that a GPU's host queues, without cuFFT's. The tests hold the totals, and the waits,
// to runs in the emulator.
struct Launches {
  static constexpr int kAlone = 9;         // in a step of one process
  static constexpr int kForPositions = 2;  // of those in a step
  int in_step;
  int in_migration, in_advance;  // The second are those that are queued while the steps before it run.
  int migration_waits;

  static constexpr Launches of(Way way) {
    if (way == Way::mpi) return {59, 65, 0, 5};
    return way == Way::peer ? Launches{19, 24, 4, 3} : Launches{29, 26, 4, 3};
  }
};

// The counts for one step, as means over the ranks. The two transposes are equally large.
struct StepCounts {
  Vec3i shape;
  int pme_ranks;
  double halo_atoms;
  Traffic positions, forces, charges, waves, potential;

  Traffic total() const;
};

StepCounts count_step(const Workload& workload, int ranks, bool on_gpus, Way way);
double seconds_per_step(const Workload& workload, int ranks, const Machine& machine, const Network& network);

// Returns a warning if half the ranks or fewer would be about as fast.
std::optional<std::string> judge_rank_count(const Workload& workload, int ranks, const Machine& machine,
                                            const Network& network);

}  // namespace mdgpu::mpi
