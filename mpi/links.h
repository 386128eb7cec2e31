// How each two ranks reach each other: straight from GPU to GPU, or by MPI.
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/domain.h"
#include "io/command/command_line.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

// Only the first is a copy between GPUs. The others say why MPI is used.
enum class Link : char { peer, on_cpu, other_host, no_peer_access, wrong_data, asked_for };

std::string_view describe(Link link);

// What the parts of a rank's domain work with.
struct RankContext {
  MpiCommunicator& world;
  Backend& backend;
  bool on_gpu;
  std::vector<Link> links;  // from each rank to each

  Link link(int from, int to) const { return links[from * world.size() + to]; }
  bool is_peer(int other) const { return link(world.rank(), other) == Link::peer; }
};

// Tries every link that could be peer-to-peer, and tells the roster what came of it. Throws io::Error if that
// was insisted on in vain.
RankContext connect(MpiCommunicator& world, const Device& device, io::Halo wanted,
                    DeviceReport& device_report);

// A table of latencies and bandwidths, by the ways that a run would take.
std::string measure_links(const RankContext& context);

}  // namespace mdgpu::mpi
