// Advisory locks on GPUs, by UUID. A lock is a name in Linux's abstract socket namespace. That has no files,
// owners or permissions, a job's private /tmp does not hide it, and the kernel frees a name when its process
// dies. Nothing ever listens or connects, so the worst that a stranger can do is make a card look busy.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace mdgpu {

class GpuLock {
 public:
  GpuLock() = default;
  GpuLock(GpuLock&& other) noexcept : socket_(std::exchange(other.socket_, -1)) {}
  GpuLock& operator=(GpuLock&& other) noexcept;
  ~GpuLock();

  // Counts this process among the card's users. Any number may hold this at once.
  static GpuLock to_use(const std::string& uuid);

  // One process at a time may choose among these cards. Those still held by another at the end of `patience`,
  // as by a stopped process, are left out of the result. So are all, where sockets are forbidden.
  static std::vector<GpuLock> to_choose(const std::set<std::string>& uuids,
                                        std::chrono::milliseconds patience);

  // The process IDs behind every to_use, by UUID.
  static std::map<std::string, std::multiset<int>> users();

 private:
  enum class Outcome { taken, busy, impossible };
  Outcome take(const std::string& name);

  int socket_ = -1;
};

}  // namespace mdgpu
