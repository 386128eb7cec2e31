// Binds a rank to its cores. A binding that mpirun, Slurm or the user has made is kept, with a warning if it
// costs speed.
#include <omp.h>

#include "engine/devices/placement.h"
#include "engine/run/launcher.h"

namespace mdgpu {
namespace {

// Returns the cores of all OpenMP places, which is none unless the user has told OpenMP to bind its threads.
// The main thread is then bound to a single place, so its own binding does not show the rank's cores.
Cores openmp_places() {
  Cores cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    cores.insert(ids.begin(), ids.end());
  }
  return cores;
}

std::vector<Cores> gather(const HostRanks& ranks, const Cores& own) {
  return mapped(ranks.all_gather(as_text(std::span<const int>(std::vector(own.begin(), own.end())))),
                [](std::string_view text) {
                  Cores cores;
                  while (!text.empty()) cores.insert(take_from<int>(text));
                  return cores;
                });
}

// By default, Open MPI binds each rank to a core if there are one or two ranks, and otherwise to a socket.
bool is_bound_by_mpirun() {
  return std::getenv("OMPI_MCA_orte_bound_at_launch") || std::getenv("PRTE_LAUNCHED");
}

constexpr std::string_view kUnbind =
    "give mpirun `--bind-to none`, or `--map-by slot:PE=n` for n cores a rank";

}  // namespace

void place_rank(const io::CommandLine& command_line, const HostRanks& ranks, Device& device) {
  const auto* gpu = std::get_if<io::GpuInfo>(&device.info.processor);
  const Machine machine(gpu != nullptr);
  const Cores allowed = machine.allowed(), near = gpu ? machine.near(gpu->pci_bus_id) : Cores{};
  Cores own = openmp_places();
  if (own.empty()) {
    if (!near.empty() && machine.bound() == allowed) machine.bind(near, ranks.shares_process());
    own = machine.bound();
  } else if (ranks.shares_process() && ranks.rank == 0) {
    device.warnings.emplace_back(
        "OpenMP binds all replicas of a process to the same cores; unset OMP_PLACES and OMP_PROC_BIND");
  }
  device.info.host = io::host_name();
  device.info.cores = format_cores(own);

  const std::vector<Cores> by_rank = gather(ranks, own);
  if (own.empty()) return;
  const bool threads_given = command_line.threads || std::getenv("OMP_NUM_THREADS");
  if (!threads_given) omp_set_num_threads(std::min(omp_get_max_threads(), fair_threads(by_rank, ranks.rank)));

  if (!near.empty() && std::ranges::find_first_of(own, near) == own.end())
    device.warnings.push_back(
        "a process is bound to cores far from its GPU, which slows launches and copies; leave it unbound "
        "(with mpirun, `--bind-to none`), and mdgpu binds it near its GPU");
  if (gpu || !is_bound_by_mpirun()) return;
  Cores used;
  for (const Cores& cores : by_rank) used.insert(cores.begin(), cores.end());
  if (!threads_given && used.size() < allowed.size())
    device.warnings.push_back(fmt::format("the ranks of a host are bound to {} of its {} cores; {}",
                                          used.size(), allowed.size(), kUnbind));
  if (const int threads = cpu_threads(command_line); threads > std::ssize(own) && own != allowed)
    device.warnings.push_back(fmt::format("a rank has {} threads, but is bound to fewer cores ({}); {}",
                                          threads, own.size(), kUnbind));
}

}  // namespace mdgpu
