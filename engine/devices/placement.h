// The cores that a process runs on, and how many threads it should start there.
#pragma once

#include <set>

#include "engine/devices/device.h"

struct hwloc_topology;

namespace mdgpu {

// Hardware threads, as Linux numbers them.
using Cores = std::set<int>;

std::string format_cores(const Cores& cores);  // as in `0-7,16-23`

// This host, as hwloc sees it. A set is empty where hwloc cannot tell.
class Machine {
 public:
  explicit Machine(bool with_pci);

  Cores allowed() const;  // by the job's cpuset
  Cores bound() const;    // the allowed cores that the calling thread is bound to
  Cores near(const std::string& pci_bus_id) const;
  void bind(const Cores& cores, bool only_this_thread = false) const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
};

// Returns the rank's share of its cores, at least 1, if each core is divided equally among the ranks that may
// run on it.
int fair_threads(const std::vector<Cores>& by_rank, int rank);

}  // namespace mdgpu
