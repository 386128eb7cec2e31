// The choice between a GPU and the CPU.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>

#include "engine/devices/gpu_lock.h"
#include "io/logs/mdout.h"
#include "kernels/backend.h"

namespace mdgpu {

struct Device {
  std::unique_ptr<Backend> backend;
  io::DeviceInfo info;
  io::Warnings warnings;
  GpuLock lock;  // Tells other jobs that the GPU is taken, for as long as it lives.
};

// A job's processes on this host, or the threads that run its copies here. They open their devices together.
struct HostRanks {
  int rank = 0, count = 1;
  // Every one of them must call this equally often. It returns all their texts, by rank.
  std::function<std::vector<std::string>(const std::string&)> all_gather = [](const std::string& own) {
    return std::vector{own};
  };
  std::vector<int> processes{};  // by rank, unless each is a process

  int process_of(int other) const { return processes.empty() ? other : processes[other]; }
  bool shares_process() const { return std::ranges::count(processes, process_of(rank)) > 1; }
};

// Falls back to the CPU only if nothing says that a GPU was meant; otherwise throws io::Error.
Device open_device(const io::CommandLine& command_line, const HostRanks& ranks = {});

// What --list-devices prints.
std::string list_devices();

std::optional<std::string> visible_devices();  // CUDA_VISIBLE_DEVICES

// After open_device, the default is this rank's part of the cores.
int cpu_threads(const io::CommandLine& command_line);

}  // namespace mdgpu
