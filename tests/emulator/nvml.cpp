// Stands in for NVML, under its soname. It sees every card, whatever CUDA_VISIBLE_DEVICES says.
#include "kernels/cuda/nvml.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "tests/emulator/machine.h"

namespace mdgpu::cuda::nvml {
namespace {

constexpr int kMpsServer = 4'200'000;  // above any real process ID
constexpr int kContextMib = 400, kReservedMib = 500;

Handle handle_of(int card) { return reinterpret_cast<Handle>(card + 1L); }  // NOLINT
int card_of(Handle handle) { return reinterpret_cast<long>(handle) - 1; }

// The variable reads like `0:17,0:18,2:19`, which gives card 0 the values 17 and 18.
std::vector<int> values_of(const char* variable, Handle handle) {
  const char* text = std::getenv(variable);
  std::istringstream in(text ? text : "");
  std::vector<int> values;
  for (int card = 0, value = 0; (in >> card).ignore() >> value; in.ignore())
    if (card == card_of(handle)) values.push_back(value);
  return values;
}

std::vector<int> users_of(Handle card) {
  std::vector<int> users = values_of("SIMT_USERS", card);
  for (const int id : simt::contexts_on(card_of(card))) users.push_back(id);
  return users;
}

bool has_mps() { return simt::setting("SIMT_MPS", 0) != 0; }

Status report(const std::vector<int>& ids, unsigned* count, Process* processes) {
  const unsigned room = *count;
  *count = ids.size();
  if (room < ids.size()) return Status::insufficient_size;
  for (const unsigned id : ids) *processes++ = {id, 0, ~0U, ~0U};
  return Status::success;
}

}  // namespace

extern "C" {

Status nvmlInit_v2() { return simt::setting("SIMT_NVML", 1) != 0 ? Status::success : Status::no_driver; }
Status nvmlShutdown() { return Status::success; }

Status nvmlSystemGetDriverVersion(char* version, unsigned length) {
  std::snprintf(version, length, "999.10.01");
  return Status::success;
}

Status nvmlSystemGetProcessName(unsigned pid, char* name, unsigned length) {
  if (pid != kMpsServer) return Status::not_found;
  std::snprintf(name, length, "/usr/bin/nvidia-cuda-mps-server");
  return Status::success;
}

Status nvmlDeviceGetHandleByUUID(const char* uuid, Handle* card) {
  for (int index = 0; index < simt::card_count(); ++index) {
    if (simt::describe_card(index).uuid_text != uuid) continue;
    *card = handle_of(index);
    return Status::success;
  }
  return Status::not_found;
}

Status nvmlDeviceGetIndex(Handle card, unsigned* index) {
  *index = card_of(card);
  return Status::success;
}

Status nvmlDeviceGetComputeRunningProcesses_v2(Handle card, unsigned* count, Process* processes) {
  return report(has_mps() ? std::vector{kMpsServer} : users_of(card), count, processes);
}

Status nvmlDeviceGetMPSComputeRunningProcesses_v2(Handle card, unsigned* count, Process* processes) {
  return report(has_mps() ? users_of(card) : std::vector<int>{}, count, processes);
}

Status nvmlDeviceGetGraphicsRunningProcesses_v2(Handle card, unsigned* count, Process* processes) {
  return report(values_of("SIMT_DISPLAYS", card), count, processes);
}

Status nvmlDeviceGetUtilizationRates(Handle card, Utilization* utilization) {
  const std::vector<int> given = values_of("SIMT_BUSY", card);
  *utilization = {static_cast<unsigned>(given.empty() ? 0 : given[0]), 0};
  return Status::success;
}

Status nvmlDeviceGetMemoryInfo_v2(Handle card, Memory* memory) {
  if (memory->version != 0x02000028) return Status::not_supported;
  const size_t processes =
      users_of(card).size() + values_of("SIMT_DISPLAYS", card).size() + values_of("SIMT_HIDDEN", card).size();
  memory->reserved = kReservedMib << 20;
  memory->used = memory->reserved + (processes * kContextMib << 20);  // the harder reading of NVML's header
  memory->free = simt::device_memory_size();
  memory->total = memory->used + memory->free;
  return Status::success;
}

Status nvmlDeviceGetTopologyCommonAncestor(Handle card, Handle other, Ancestor* ancestor) {
  const int a = card_of(card), b = card_of(other);
  *ancestor = simt::socket_of(a) == simt::socket_of(b) ? Ancestor::node : Ancestor::system;
  if (simt::share_switch(a, b)) *ancestor = Ancestor::one_switch;
  return Status::success;
}

Status nvmlDeviceGetP2PStatus(Handle card, Handle other, PeerFeature /*feature*/, PeerStatus* status) {
  *status = simt::share_nvlink(card_of(card), card_of(other)) ? PeerStatus::ok : PeerStatus::not_supported;
  return Status::success;
}
}

}  // namespace mdgpu::cuda::nvml
