// Opens a GPU, or says why the run is on the CPU.
#include "engine/devices/device.h"

#include <cstdlib>

#include "engine/devices/gpu_claim.h"
#include "engine/devices/placement.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"

namespace mdgpu {
namespace {

// Cards are named by index or UUID. An empty list, -1 and Slurm's NoDevFiles are ways to say "none".
bool names_a_card(std::string_view list) {
  list.remove_prefix(std::min(list.size(), list.find_first_not_of(' ')));
  return list.find_first_of("0123456789") == 0 || list.starts_with("GPU-") || list.starts_with("MIG-");
}

Device on_cpu(const io::CommandLine& command_line, const HostRanks& ranks, std::string reason) {
  Device device;
  place_rank(command_line, ranks, device);
  const int threads = cpu_threads(command_line);
  device.backend = cpu::make_backend(threads);
  device.info.processor = io::CpuInfo{std::move(reason), threads, cpu::instruction_set()};
  return device;
}

}  // namespace

std::optional<std::string> visible_devices() {
  const char* value = std::getenv("CUDA_VISIBLE_DEVICES");
  return value ? std::optional<std::string>(value) : std::nullopt;
}

int cpu_threads(const io::CommandLine& command_line) {
  return command_line.threads.value_or(cpu::default_threads());
}

Device open_device(const io::CommandLine& command_line, const HostRanks& ranks) {
  const bool is_inherited = command_line.device_from_environment;
  if (command_line.device == io::Device::cpu)
    return on_cpu(command_line, ranks, is_inherited ? "MDGPU_DEVICE is cpu" : "--device cpu was given");
  try {
    Device device = claim_gpu(command_line, ranks);
    place_rank(command_line, ranks, device);
    return device;
  } catch (const cuda::Failure& failure) {
    constexpr std::string_view kRemedy =
        "run on a node with a working GPU, or give --device cpu (or set MDGPU_DEVICE=cpu)";
    if (!command_line.amber_name.empty())
      throw io::Error(command_line.amber_name, "needs a GPU, but {}; {}", failure.what(), kRemedy);
    if (command_line.device == io::Device::gpu)
      throw io::Error(is_inherited ? io::device_variable : "--device", "a GPU was asked for, but {}; {}",
                      failure.what(), kRemedy);
    if (const auto list = visible_devices(); list && names_a_card(*list))
      throw io::Error("CUDA_VISIBLE_DEVICES", "`{}` names a GPU, but {}; {}", *list, failure.what(), kRemedy);
    return on_cpu(command_line, ranks, failure.what());
  }
}

}  // namespace mdgpu
