// Asks hwloc about the cores, and about which of them lie near a GPU.
#include "engine/devices/placement.h"

#include <hwloc.h>

#include <algorithm>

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

}  // namespace

std::string format_cores(const Cores& cores) {
  const Bitmap bitmap = make_bitmap(cores);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get()), ' ');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, bitmap.get());
  return cores.empty() ? "unknown" : text;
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

// A failure to bind is ignored. It costs a little speed at most, and mdout reports the actual binding.
void Machine::bind(const Cores& cores, bool only_this_thread) const {
  if (topology_)
    hwloc_set_cpubind(topology_.get(), make_bitmap(cores).get(),
                      only_this_thread ? HWLOC_CPUBIND_THREAD : HWLOC_CPUBIND_PROCESS);
}

int fair_threads(const std::vector<Cores>& by_rank, int rank) {
  double share = 1e-6;  // keeps a sum such as 1/3 + 1/3 + 1/3 from being rounded down
  for (const int core : by_rank[rank])
    share += 1.0 / std::ranges::count_if(by_rank, [&](const Cores& cores) { return cores.contains(core); });
  return std::max(1, static_cast<int>(share));
}

}  // namespace mdgpu
