// The GPUs (cards) that CUDA sees, how they are connected, and which processes use them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace mdgpu::cuda {

// The kinds of connection between two cards, from worst to best.
enum class Path {
  unknown,
  across_sockets,
  one_socket,
  one_host_bridge,
  several_switches,
  one_switch,
  nvlink
};

struct Link {
  bool peer_access = false;
  Path path = Path::unknown;
};

// How a card is being used, which only NVML can tell.
struct Usage {
  // The IDs of processes with a compute context. An ID may belong to another container's namespace, and is 0
  // if it is hidden.
  std::vector<int> processes;
  int busy_percent = 0;
  int64_t memory_mib = 0;  // in use, including by a display
};

// A GPU, or a MIG instance of one.
struct Card {
  std::string name, uuid, pci_bus_id;
  int64_t memory_mib = 0;
  int multiprocessors = 0;
  double clock_ghz = 0;
  bool exclusive = false;   // It admits one process only.
  bool under_mps = false;   // This process would be a client of the Multi-Process Service.
  std::string obstacle;     // Why mdgpu cannot run on it, as a clause; empty if it can.
  std::vector<Link> links;  // by CUDA's device number
  std::optional<int> physical_index;
  std::optional<Usage> usage;
};

// Lists the cards by CUDA's device number, without creating a context. Throws Failure if there is no card.
std::vector<Card> survey_cards();

// The versions of the driver and of cuFFT on this host. The bits of a run depend on cuFFT's version.
struct Versions {
  std::string driver, cufft;
};
Versions find_versions();

// Destroys whatever context a failed make_backend has left.
void leave_card(int device);

}  // namespace mdgpu::cuda
