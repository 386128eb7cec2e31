// The choice between a GPU and the CPU.
#pragma once

#include <algorithm>

#include "engine/devices/gpu_lock.h"
#include "io/logs/mdout.h"
#include "kernels/cuda/backend.h"

namespace mdgpu {

struct DeviceRequest {
  std::optional<int> gpu_index{};  // As CUDA counts; otherwise an idle GPU is chosen.
  cuda::Tuning tuning{};
  std::optional<int> threads{};  // On the CPU; otherwise OpenMP's default.
  bool allows_gpu = true, allows_cpu = true;
};

struct Device {
  std::unique_ptr<Backend> backend;
  io::DeviceInfo info;
  io::Warnings warnings;
  GpuLock lock;  // Tells other jobs that the GPU is taken, for as long as it lives.
};

// What the user is told about the devices of all ranks.
struct DeviceReport {
  std::string devices;             // mdout's blocks
  std::vector<std::string> notes;  // for mdout
  io::Warnings warnings;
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

// None of these binds a thread, or fills in the device's host and cores.
// The ranks agree on their GPUs, lock them and open them. Throws cuda::Failure, on every rank, if no rank has
// a card that will open, and io::Error if only some have.
Device open_gpu(const DeviceRequest& request, const HostRanks& ranks = {});
// `reason` tells the user why the run is not on a GPU.
Device open_cpu(const DeviceRequest& request, std::string reason);
// A GPU if possible, and otherwise the CPU, as far as the request allows.
Device open_device(const DeviceRequest& request);

// What --list-devices prints.
std::string list_devices();

std::optional<std::string> visible_devices();  // CUDA_VISIBLE_DEVICES

}  // namespace mdgpu
