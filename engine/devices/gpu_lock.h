// Advisory locks on GPUs, by UUID. A lock is a name in Linux's abstract socket namespace. That has no files,
// owners or permissions, a job's private /tmp does not hide it, and the kernel frees a name when its process
// dies. Nothing ever listens or connects, so the worst that a stranger can do is make a card look busy.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/files/descriptor.h"

namespace mdgpu {

class GpuLock {
 public:
  // Counts this process among the card's users. Any number of processes may hold this lock at once.
  static GpuLock to_use(const std::string& uuid);

  // Locks these cards so that only one process at a time chooses among them. A lock that another process,
  // such as a stopped one, still holds after `patience` is left out of the result. Where sockets are
  // forbidden, the result is empty.
  static std::vector<GpuLock> to_choose(const std::set<std::string>& uuids,
                                        std::chrono::milliseconds patience);

  // The IDs of the processes that hold a to_use lock, by UUID.
  static std::map<std::string, std::multiset<int>> users();

 private:
  enum class Outcome { taken, busy, impossible };
  Outcome take(const std::string& name);

  io::Descriptor socket_;
};

}  // namespace mdgpu
