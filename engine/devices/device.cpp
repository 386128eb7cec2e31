// Opens the CPU, or whichever device a request allows.
#include "engine/devices/device.h"

#include <cstdlib>

#include "kernels/cpu/backend.h"

namespace mdgpu {

std::optional<std::string> visible_devices() {
  const char* value = std::getenv("CUDA_VISIBLE_DEVICES");
  return value ? std::optional<std::string>(value) : std::nullopt;
}

Device open_cpu(const DeviceRequest& request, std::string reason) {
  const int threads = request.threads.value_or(cpu::default_threads());
  return {cpu::make_backend(threads), {io::CpuInfo{std::move(reason), threads, cpu::instruction_set()}}};
}

Device open_device(const DeviceRequest& request) {
  try {
    return request.allows_gpu ? open_gpu(request) : open_cpu(request, "no GPU was asked for");
  } catch (const cuda::Failure& failure) {
    return open_cpu(request, failure.what());
  }
}

}  // namespace mdgpu
