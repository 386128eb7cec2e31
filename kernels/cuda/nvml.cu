// Loads NVML and asks it what CUDA does not know. Cards are matched by UUID, since the two libraries number
// them differently.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "kernels/cuda/nvml.h"

namespace mdgpu::cuda::nvml {
namespace {

// This is less than any context takes, and far more than an idle driver takes. Unmeasured.
constexpr int64_t kContextMib = 200;

template <class Function>
struct Symbol {
  template <class... Arguments>
  Status operator()(Arguments... arguments) const {
    return address ? reinterpret_cast<Function*>(address)(arguments...) : Status::not_supported;
  }
  void* address;
};

// Looks up an NVML function in `library`, which must be in scope.
#define MDGPU_NVML(name) (Symbol<decltype(name)>{dlsym(library, #name)})

bool ok(Status status) { return status == Status::success; }

void shut_down(void* library) { MDGPU_NVML(nvmlShutdown)(); }

// Returns null without NVML. The library stays loaded, since other code in this process may use it.
std::unique_ptr<void, void (*)(void*)> start_session() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return {library && ok(MDGPU_NVML(nvmlInit_v2)()) ? library : nullptr, shut_down};
}

using Lister = Symbol<decltype(nvmlDeviceGetComputeRunningProcesses_v2)>;

std::optional<std::vector<int>> list_processes(Lister lister, Handle card) {
  for (unsigned room = 16; room <= 1U << 16; room *= 4) {
    std::vector<Process> found(room);
    unsigned count = room;
    const Status status = lister(card, &count, found.data());
    if (status == Status::insufficient_size) continue;
    if (!ok(status)) break;
    std::vector<int> ids(count);
    for (unsigned k = 0; k < count; ++k) ids[k] = static_cast<int>(found[k].pid);
    return ids;
  }
  return std::nullopt;
}

bool is_mps_server(void* library, int id) {
  std::array<char, 256> name{};
  return ok(MDGPU_NVML(nvmlSystemGetProcessName)(id, name.data(), name.size() - 1)) &&
         std::string_view(name.data()).ends_with("nvidia-cuda-mps-server");
}

std::optional<Usage> usage_of(void* library, Handle card, bool under_mps) {
  const auto computing = list_processes(MDGPU_NVML(nvmlDeviceGetComputeRunningProcesses_v2), card);
  if (!computing) return std::nullopt;
  Usage usage;
  if (Utilization rates{}; ok(MDGPU_NVML(nvmlDeviceGetUtilizationRates)(card, &rates)))
    usage.busy_percent = static_cast<int>(rates.gpu);
  // NVML's header says both that `used` includes the driver's reserve, of some 500 MiB, and that it does not.
  if (Memory memory; ok(MDGPU_NVML(nvmlDeviceGetMemoryInfo_v2)(card, &memory)))
    usage.memory_mib =
        std::max<int64_t>(0, static_cast<int64_t>(memory.total - memory.free - memory.reserved)) >> 20;

  // A client of MPS counts the other clients as users of the card, but not the MPS server.
  if (const auto clients = list_processes(MDGPU_NVML(nvmlDeviceGetMPSComputeRunningProcesses_v2), card))
    usage.processes = *clients;
  for (const int id : *computing) {
    const bool listed = id != 0 && std::count(usage.processes.begin(), usage.processes.end(), id) > 0;
    if (!listed && !(under_mps && is_mps_server(library, id))) usage.processes.push_back(id);
  }

  // In a container, the processes of other containers may show only by their memory.
  const auto drawing = list_processes(MDGPU_NVML(nvmlDeviceGetGraphicsRunningProcesses_v2), card);
  if (computing->empty() && usage.processes.empty() && drawing && drawing->empty() &&
      usage.memory_mib >= kContextMib)
    usage.processes = {0};
  return usage;
}

Path path_between(void* library, Handle card, Handle other) {
  // Unlike a walk along the links, this query also finds a path through an NVSwitch.
  if (PeerStatus status{};
      ok(MDGPU_NVML(nvmlDeviceGetP2PStatus)(card, other, PeerFeature::nvlink, &status)) &&
      status == PeerStatus::ok)
    return Path::nvlink;
  Ancestor ancestor{};
  if (!ok(MDGPU_NVML(nvmlDeviceGetTopologyCommonAncestor)(card, other, &ancestor))) return Path::unknown;
  if (ancestor <= Ancestor::one_switch) return Path::one_switch;
  if (ancestor <= Ancestor::switches) return Path::several_switches;
  if (ancestor <= Ancestor::host_bridge) return Path::one_host_bridge;
  return ancestor <= Ancestor::node ? Path::one_socket : Path::across_sockets;
}

}  // namespace

void add_facts(std::vector<Card>& cards) {
  const auto session = start_session();
  void* library = session.get();
  if (!library) return;
  std::vector<Handle> boards(cards.size());
  for (size_t k = 0; k < cards.size(); ++k) {
    Handle card = nullptr;
    if (!ok(MDGPU_NVML(nvmlDeviceGetHandleByUUID)(cards[k].uuid.c_str(), &card))) continue;
    cards[k].usage = usage_of(library, card, cards[k].under_mps);
    if (!ok(MDGPU_NVML(nvmlDeviceGetDeviceHandleFromMigDeviceHandle)(card, &boards[k]))) boards[k] = card;
    if (unsigned index = 0; ok(MDGPU_NVML(nvmlDeviceGetIndex)(boards[k], &index)))
      cards[k].physical_index = static_cast<int>(index);
    for (size_t other = 0; other < k; ++other) {
      if (!boards[other] || boards[other] == boards[k]) continue;
      cards[k].links[other].path = cards[other].links[k].path =
          path_between(library, boards[k], boards[other]);
    }
  }
}

bool has_mps_server(const std::string& uuid) {
  const auto session = start_session();
  void* library = session.get();
  Handle card = nullptr;
  if (!library || !ok(MDGPU_NVML(nvmlDeviceGetHandleByUUID)(uuid.c_str(), &card))) return false;
  const auto computing = list_processes(MDGPU_NVML(nvmlDeviceGetComputeRunningProcesses_v2), card);
  return computing && std::any_of(computing->begin(), computing->end(),
                                  [&](int id) { return is_mps_server(library, id); });
}

std::optional<std::string> driver_version() {
  const auto session = start_session();
  void* library = session.get();
  std::array<char, 80> text{};
  if (!library || !ok(MDGPU_NVML(nvmlSystemGetDriverVersion)(text.data(), text.size()))) return std::nullopt;
  return text.data();
}

}  // namespace mdgpu::cuda::nvml
