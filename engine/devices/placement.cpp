// Whatever a launcher or the user has bound stays bound; a warning says when that costs speed.
#include "engine/devices/placement.h"

#include <hwloc.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <sstream>

namespace mdgpu {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap make_bitmap(const Cores& cores = {}) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int core : cores) hwloc_bitmap_set(bitmap.get(), core);
  return bitmap;
}

Cores cores_in(hwloc_const_bitmap_t bitmap) {
  Cores cores;
  for (int core = 0; core <= hwloc_bitmap_last(bitmap); ++core)
    if (hwloc_bitmap_isset(bitmap, core)) cores.insert(core);
  return cores;
}

// Empty unless the user has had OpenMP bind its threads. The first of them is then on one place only.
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
  std::string list;
  for (const int core : own) list += std::to_string(core) + ' ';
  std::vector<Cores> by_rank;
  for (const std::string& text : ranks.all_gather(list)) {
    std::istringstream in(text);
    by_rank.emplace_back(std::istream_iterator<int>(in), std::istream_iterator<int>());
  }
  return by_rank;
}

// Unasked, Open MPI binds each of one or two ranks to a core, and each of more to a socket.
bool is_bound_by_mpirun() {
  return std::getenv("OMPI_MCA_orte_bound_at_launch") || std::getenv("PRTE_LAUNCHED");
}

constexpr std::string_view kUnbind =
    "give mpirun `--bind-to none`, or `--map-by slot:PE=n` for n cores a rank";

}  // namespace

std::string format_cores(const Cores& cores) {
  const Bitmap bitmap = make_bitmap(cores);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get()), ' ');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, bitmap.get());
  return cores.empty() ? "unknown" : text;
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

// hwloc's "OS devices" stay filtered out: the plugins that find them would open the GPUs.
Machine::Machine(bool with_pci) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return;
  topology_.reset(topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (with_pci) hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(topology) != 0) topology_.reset();
}

Cores Machine::allowed() const {
  return topology_ ? cores_in(hwloc_topology_get_allowed_cpuset(topology_.get())) : Cores{};
}

Cores Machine::bound() const {
  const Bitmap bitmap = make_bitmap();
  if (!topology_ || hwloc_get_cpubind(topology_.get(), bitmap.get(), HWLOC_CPUBIND_THREAD) != 0) return {};
  hwloc_bitmap_and(bitmap.get(), bitmap.get(), hwloc_topology_get_allowed_cpuset(topology_.get()));
  return cores_in(bitmap.get());
}

Cores Machine::near(const std::string& pci_bus_id) const {
  hwloc_obj_t card =
      topology_ ? hwloc_get_pcidev_by_busidstring(topology_.get(), pci_bus_id.c_str()) : nullptr;
  return card ? cores_in(hwloc_get_non_io_ancestor_obj(topology_.get(), card)->cpuset) : Cores{};
}

// A refusal costs a little speed at most, and mdout gives the cores as they are.
void Machine::bind(const Cores& cores, bool only_this_thread) const {
  if (topology_)
    hwloc_set_cpubind(topology_.get(), make_bitmap(cores).get(),
                      only_this_thread ? HWLOC_CPUBIND_THREAD : HWLOC_CPUBIND_PROCESS);
}

int fair_threads(const std::vector<Cores>& by_rank, int rank) {
  double share = 1e-6;  // so that thirds add up
  for (const int core : by_rank[rank])
    share += 1.0 / std::ranges::count_if(by_rank, [&](const Cores& cores) { return cores.contains(core); });
  return std::max(1, static_cast<int>(share));
}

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
        "OpenMP binds all copies of a process to the same cores; unset OMP_PLACES and OMP_PROC_BIND");
  }
  device.info.host = host_name();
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
