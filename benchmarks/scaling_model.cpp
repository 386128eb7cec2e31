// Prints the tables of docs/performance.md for several GPUs, from the model in mpi/scaling_model.h. The
// systems are the suite's tiled-377k and tiled-1060k.
#include "mpi/scaling_model.h"

#include <fmt/format.h>

using namespace mdgpu;
using namespace mdgpu::mpi;

int main() {
  constexpr int kGpusInNode = 4;
  const Machine machine = Machine::h100();
  fmt::print("MODEL, not a measurement: ns/day at 4 fs, with the efficiency, on nodes of {} H100s\n",
             kGpusInNode);
  for (const Vec3i& tiles : {Vec3i{4, 2, 2}, Vec3i{5, 3, 3}}) {
    const Workload workload = tiled_dhfr(tiles);
    const auto rate = [&](int gpus, const Network& network) {
      return 86.4 * workload.time_step / seconds_per_step(workload, gpus, machine, network);
    };
    const auto cell = [&](int gpus, const Network& network) {
      return fmt::format("{:.0f} ({:.1f}%)", rate(gpus, network),
                         100 * rate(gpus, network) / rate(1, network) / gpus);
    };
    fmt::print("\n{} atoms: {:.0f} ns/day on one GPU\n\n", workload.atoms, rate(1, kNvLink));
    fmt::print(
        "| Nodes | GPUs | Halo atoms | Messages | MB | NVLink | PCIe peers | InfiniBand "
        "|\n|---|---|---|---|---|---|---|---|\n");
    for (const int gpus : {2, 4, 8, 16, 48, 96, 192}) {
      const int nodes = divide_up(gpus, kGpusInNode);
      const StepCounts counts = count_step(workload, gpus, true, nodes == 1 ? Way::peer : Way::mpi);
      fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.1f} | {} |\n", nodes, gpus, counts.halo_atoms,
                 counts.total().messages, 1e-6 * counts.total().bytes,
                 nodes == 1 ? cell(gpus, kNvLink) + " | " + cell(gpus, kPcie) + " |"
                            : "| | " + cell(gpus, kInfiniBand));
    }
  }
}
