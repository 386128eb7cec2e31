// Counts a step's halos and messages, and adds up their times.
#include "mpi/scaling_model.h"

#include <fmt/format.h>

#include <algorithm>

namespace mdgpu::mpi {
namespace {

// The shares of the work for an atom that fall on the pairs and on spreading, and so can hide messages on a
// GPU.
constexpr double kPairWork = 0.53, kSpreadWork = 0.08;
// These are assumed.
constexpr double kImbalance = 1.05;
constexpr double kHaloWork = 0.25;       // for a halo atom, over that for an owned one
constexpr double kMigrationWork = 0.25;  // for an atom in a migration, over that in a step
constexpr double kNeverHidden = 0.3;     // of the time of kernels and messages that run beside other work
constexpr double kGraphNode = 1.5e-6, kLaunch = 4e-6, kHostWait = 15e-6;  // s

// In ps: 51.7 steps of 4 fs, and 43. CPU ranks counted both on tiled DHFR, the first with the GPUs' margin
// and their rule for the lifetime.
constexpr double kGpuHaloLifetime = 0.207, kCpuHaloLifetime = 0.172;
// The queued steps that halt behind an outrun halo, for each migration; from atoms' moves in 90 ps of DHFR.
constexpr double kLostSteps = 0.015;
// A migration's collectives, and its rounds of messages between neighbours: two plans and two exchanges.
constexpr int kMigrationCollectives = 4, kMigrationRounds = 4;
// The groups that enter a domain in a migration, over its halo atoms, as counted on tiled DHFR.
constexpr double kMigratingShare = 0.02;
constexpr double kOverhang = 1;  // Å; how far a constraint group reaches out of its block
constexpr int kSampledRanks = 8;

// The share of the atoms in a block that another rank imports. It is sampled on a lattice whose points have
// distinct coordinates along each axis.
double share_in_reach(const Bounds& block, const Bounds& importer, const Cell& cell, double reach) {
  constexpr int kPoints = 512;
  std::vector<Zone> zones;
  add_zones(0, importer, block, cell, reach, zones);
  if (zones.empty()) return 0;
  int found = 0;
  for (int k = 0; k < kPoints; ++k) {
    const Vec3d fraction = Vec3d{k + 0.5, k * 149 % kPoints + 0.5, k * 115 % kPoints + 0.5} * (1.0 / kPoints);
    const Vec3d x = (block.low.as<double>() + each_times((block.high - block.low).as<double>(), fraction)) *
                    (1 / kLatticeScale);
    found +=
        std::ranges::any_of(zones, [&](const Zone& zone) { return zone.distance2(x, x) <= square(reach); });
  }
  return static_cast<double>(found) / kPoints;
}

double bytes_in(const std::vector<GridBox>& boxes) {
  double words = 0;
  for (const GridBox& box : boxes) words += static_cast<double>(box.size.x) * box.size.y * box.size.z;
  return sizeof(int32_t) * words;
}

double seconds_for(const Traffic& traffic, const Network& network) {
  return network.latency + traffic.messages * network.per_message + traffic.bytes / network.bandwidth;
}

}  // namespace

Traffic StepCounts::total() const {
  Traffic sum{};
  for (const Traffic& part : {positions, forces, charges, waves, waves, potential})
    sum = {sum.messages + part.messages, sum.bytes + part.bytes};
  return sum;
}

StepCounts count_step(const Workload& workload, int ranks, bool on_gpus, Way way) {
  const bool between_peers = way == Way::peer;
  const Cell& cell = workload.cell.value();
  const double margin = workload.settings.halo_margin_on(on_gpus), reach = workload.settings.cutoff + margin;
  const PmeModel pme = pme_model(on_gpus, workload.settings, workload.grid);
  const int pme_ranks = std::min(workload.pme_ranks.value_or(ranks), pme.slabs);
  StepCounts counts{choose_shape(ranks, cell, reach), pme_ranks, 0, {}, {}, {}, {}, {}};
  const Decomposition domains(counts.shape, counts.pme_ranks, kTransformWork);
  const auto block_of = [&](int rank) { return lattice_bounds(domains.blocks()[rank], cell); };
  const auto bounds_of = [&](int rank) {
    const Vec3i cut{counts.shape.x > 1, counts.shape.y > 1, counts.shape.z > 1};
    const Vec3i overhang = cut * static_cast<int>(kOverhang * kLatticeScale);
    return Bounds{block_of(rank).low - overhang, block_of(rank).high + overhang};
  };
  const std::vector<int> kept = kept_waves(pme, cell, cell_growth(margin, workload.has_barostat));
  const int sampled = std::min(ranks, kSampledRanks);
  for (int k = 0; k < sampled; ++k) {
    const int rank = (k * ranks + ranks - 1) / sampled;
    const PmeModel own = domains.share_of(rank, pme);
    for (int other = 0; other < ranks; ++other) {
      if (other == rank) continue;
      const PmeModel theirs = domains.share_of(other, pme);
      // Peers raise their flags even for an empty part of the grid.
      const auto add = [&](Traffic& traffic, double bytes, bool has_flag = false) {
        if (bytes > 0 || (has_flag && between_peers)) traffic.messages += 1.0 / sampled;
        traffic.bytes += bytes / sampled;
      };
      const auto imported = [&](double range) {
        if (!domains.imports(rank, other)) return 0.0;
        return workload.atoms * domains.share(other) *
               share_in_reach(block_of(other), bounds_of(rank), cell, range);
      };
      const auto grid_bytes = [&](double free_move) {
        return bytes_in(
            parts_in(grid_box_around(bounds_of(rank), cell, free_move, pme), theirs.planes(), pme.size.x));
      };
      // Peers send no zeros, so the margin adds nothing to their forces and charges.
      add(counts.positions, sizeof(Vec3d) * imported(reach));
      add(counts.forces, sizeof(Vec3<Force>) * imported(between_peers ? workload.settings.cutoff : reach));
      add(counts.charges, grid_bytes(between_peers ? 0 : margin / 2), theirs.share.has_slabs());
      add(counts.waves, bytes_in(waves_between(own, theirs, kept)),
          own.share.has_slabs() && theirs.share.has_slabs());
      add(counts.potential, grid_bytes(margin / 2), theirs.share.has_slabs());
    }
  }
  counts.halo_atoms = counts.positions.bytes / sizeof(Vec3d);
  return counts;
}

double seconds_per_step(const Workload& workload, int ranks, const Machine& machine, const Network& network) {
  const double atoms = workload.atoms, host_wait = machine.is_gpu ? kHostWait : 0;
  if (!workload.cell) {  // Three all-reduces through the host, of up to a force for each atom.
    const double sums = 3 * (2 * host_wait + log2(ranks) * seconds_for({1, atoms * sizeof(Vec3d)}, network));
    return machine.per_step + machine.per_pair * atoms * atoms / 2 / ranks + (ranks > 1 ? sums : 0);
  }
  if (ranks == 1) return machine.per_step + machine.per_atom * atoms;

  // The time for an atom includes the list builds, which each rank does by itself.
  const StepCounts counts = count_step(workload, ranks, machine.is_gpu, network.way);
  const Launches launches = Launches::of(network.way);
  const bool is_pushed = network.way != Way::mpi;
  const double share = machine.per_atom * atoms / ranks;
  const double work =
      machine.per_step + kImbalance * share + kHaloWork * machine.per_atom * counts.halo_atoms;
  const double positions = seconds_for(counts.positions, network);
  // Pushed forces and the all-reduce share one wait.
  const double forces = seconds_for(counts.forces, network) + (is_pushed ? 0 : network.latency * log2(ranks));
  // The ranks with slabs take in what all ranks send.
  const double crowding = static_cast<double>(ranks) / counts.pme_ranks;
  const auto exchange = [&](const Traffic& traffic) {
    return traffic.bytes > 0 ? seconds_for({crowding * traffic.messages, crowding * traffic.bytes}, network)
                             : 0;
  };
  const double grid = exchange(counts.charges) + 2 * exchange(counts.waves) + exchange(counts.potential);
  const double transforms = kTransformWork * share * crowding;
  const double kernel = is_pushed ? kGraphNode : kLaunch;
  double migration = kMigrationWork * share +
                     (kMigrationCollectives * log2(ranks) + kMigrationRounds) * network.latency +
                     counts.halo_atoms * (sizeof(AtomParameters) + kMigratingShare * sizeof(MigratingGroup)) /
                         network.bandwidth;
  if (machine.is_gpu)
    migration += (launches.in_migration - launches.in_advance) * kLaunch + launches.in_advance * kernel +
                 launches.migration_waits * kHostWait + (is_pushed ? kLostSteps * work : 0);
  const double migrations =
      migration * workload.time_step / (machine.is_gpu ? kGpuHaloLifetime : kCpuHaloLifetime);
  if (!machine.is_gpu) return std::max(work, transforms) + positions + grid + forces + migrations;

  // Without pushed messages, the host waits in seven exchanges and at the end of the step.
  const double waits = is_pushed ? 0 : 8 * kHostWait;
  // The part of a chain of messages and kernels that the work beside it does not hide.
  const auto exposed = [](double chain, double cover) {
    return std::max(kNeverHidden * chain, chain - cover);
  };
  const double beside_spreading = exposed(positions + Launches::kForPositions * kernel, kSpreadWork * share);
  const int later_kernels = launches.in_step - Launches::kAlone - Launches::kForPositions;
  const double beside_pairs =
      exposed(grid + forces + later_kernels * kernel, (kPairWork + kTransformWork) * share - transforms);
  return work + beside_spreading + beside_pairs + waits + migrations;
}

std::optional<std::string> judge_rank_count(const Workload& workload, int ranks, const Machine& machine,
                                            const Network& network) {
  constexpr double kAboutAsFast = 1.25;
  const double longest = kAboutAsFast * seconds_per_step(workload, ranks, machine, network);
  int fewest = ranks;
  for (int fewer = ranks / 2; fewer > 0; fewer /= 2)
    if (seconds_per_step(workload, fewer, machine, network) <= longest) fewest = fewer;
  if (fewest == ranks) return std::nullopt;
  return fmt::format(
      "{} ranks are more than {} atoms can keep busy; by a model of the step, {} would be about as fast{}",
      ranks, workload.atoms, fewest, fewest == 1 ? ", or plain mdgpu" : "");
}

}  // namespace mdgpu::mpi
