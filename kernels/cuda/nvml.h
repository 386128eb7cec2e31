// NVML, the driver's management library. Not every toolkit has its header, so the little that we use is
// declared here, as in the nvml.h of CUDA 12.1 to 13.2.
#pragma once

#include "kernels/cuda/cards.h"

namespace mdgpu::cuda::nvml {

// Fills in the cards' physical indices, usage and paths, as far as NVML is present and reports them.
void add_facts(std::vector<Card>& cards);
// Whether NVML lists the server of the Multi-Process Service on this card.
bool has_mps_server(const std::string& uuid);
// The driver's version, such as `580.65.06`.
std::optional<std::string> driver_version();

using Handle = struct Opaque*;

enum class Status { success = 0, not_supported = 3, not_found = 6, insufficient_size = 7, no_driver = 9 };
enum class Ancestor { board = 0, one_switch = 10, switches = 20, host_bridge = 30, node = 40, system = 50 };
enum class PeerFeature { nvlink = 2 };
enum class PeerStatus { ok = 0, not_supported = 5 };

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

// Only the types of these functions are used, and the tests' mock of NVML defines them. The lists of
// processes also have a _v3, but drivers 535.43 to 535.86 fill that with longer records, and 535.98 lacks it.
extern "C" {
Status nvmlInit_v2();
Status nvmlShutdown();
Status nvmlSystemGetDriverVersion(char* version, unsigned length);
Status nvmlSystemGetProcessName(unsigned pid, char* name, unsigned length);
Status nvmlDeviceGetHandleByUUID(const char* uuid, Handle* card);
Status nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Handle instance, Handle* card);
Status nvmlDeviceGetIndex(Handle card, unsigned* index);
Status nvmlDeviceGetComputeRunningProcesses_v2(Handle card, unsigned* count, Process* processes);
Status nvmlDeviceGetMPSComputeRunningProcesses_v2(Handle card, unsigned* count, Process* processes);
Status nvmlDeviceGetGraphicsRunningProcesses_v2(Handle card, unsigned* count, Process* processes);
Status nvmlDeviceGetUtilizationRates(Handle card, Utilization* utilization);
Status nvmlDeviceGetMemoryInfo_v2(Handle card, Memory* memory);
Status nvmlDeviceGetTopologyCommonAncestor(Handle card, Handle other, Ancestor* ancestor);
Status nvmlDeviceGetP2PStatus(Handle card, Handle other, PeerFeature feature, PeerStatus* status);
}

}  // namespace mdgpu::cuda::nvml
