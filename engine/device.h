// The choice between a GPU and the CPU.
#pragma once

#include <memory>
#include <variant>

#include "io/mdout.h"
#include "kernels/backend.h"

namespace mdgpu {

struct Device {
  std::unique_ptr<Backend> backend;
  std::variant<io::CpuInfo, io::GpuInfo> info;
};

// Falls back to the CPU only if nothing says that a GPU was meant; otherwise throws io::Error.
Device open_device(const io::CommandLine& command_line);

int cpu_threads(const io::CommandLine& command_line);

}  // namespace mdgpu
