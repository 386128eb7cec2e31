// Opens the device that a simulation runs on, a GPU or the CPU.
#pragma once

#include <algorithm>

#include "engine/devices/gpu_lock.h"
#include "io/common/mapped.h"
#include "io/logs/mdout.h"
#include "kernels/cuda/backend.h"

namespace mdgpu {

struct DeviceRequest {
  std::optional<int> gpu_index{};  // CUDA's index. If it is empty, an idle GPU is chosen.
  cuda::Tuning tuning{};
  std::optional<int> threads{};  // For the CPU. If it is empty, OpenMP's default applies.
  bool allows_gpu = true;
};

struct Device {
  std::unique_ptr<Backend> backend;
  io::DeviceInfo info;
  io::Warnings warnings{};
  GpuLock lock{};  // While it is held, other jobs see that the GPU is taken.
};

// What the user is told about the devices of all ranks.
struct DeviceReport {
  std::string devices;             // the blocks of mdout that describe the devices
  std::vector<std::string> notes;  // for mdout
  io::Warnings warnings;
};

// A job's processes on this host, or the threads that run its replicas here. Both are called ranks, and they
// open their devices together.
struct HostRanks {
  int rank = 0, count = 1;
  // Every rank must call this equally often. It returns the texts of all, by rank.
  std::function<std::vector<std::string>(const std::string&)> all_gather = [](const std::string& own) {
    return std::vector{own};
  };
  std::vector<int> processes{};  // the process of each rank; empty if every rank is a process

  int process_of(int other) const { return processes.empty() ? other : processes[other]; }
  bool shares_process() const { return std::ranges::count(processes, process_of(rank)) > 1; }
};

// The next three functions bind no thread, and leave the device's host and cores blank.
//
// In open_gpu the ranks agree on their GPUs, lock them and open them. It throws cuda::Failure on every rank
// if no rank has a card that will open, and io::Error if only some ranks have.
Device open_gpu(const DeviceRequest& request, const HostRanks& ranks = {});
// `reason` tells the user why the run is not on a GPU.
Device open_cpu(const DeviceRequest& request, std::string reason);
// Opens a GPU if the request allows one and one will open, and otherwise the CPU.
Device open_device(const DeviceRequest& request);

// What --list-devices prints.
std::string list_devices();

std::optional<std::string> visible_devices();  // CUDA_VISIBLE_DEVICES

}  // namespace mdgpu
