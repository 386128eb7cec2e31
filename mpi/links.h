// The link between each pair of ranks: a direct copy from GPU to GPU (peer-to-peer), or MPI.
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/domain.h"
#include "io/command/command_line.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

// Only `peer` is a direct copy between GPUs. Each of the other values says why MPI is used instead.
enum class Link : char { peer, on_cpu, other_host, no_peer_access, wrong_data, asked_for };

std::string_view describe(Link link);

// The communicator, back end and links that all parts of a rank's domain share.
struct RankContext {
  MpiCommunicator& world;
  Backend& backend;
  bool on_gpu;
  std::vector<Link> links;  // A square matrix, with a row and a column for each rank.

  Link link(int from, int to) const { return links[from * world.size() + to]; }
  bool is_peer(int other) const { return link(world.rank(), other) == Link::peer; }
};

// Tests every link that could be peer-to-peer, and adds the findings to `device_report`. Throws io::Error if
// --halo peer was given and two GPUs of one host cannot copy from each other.
RankContext connect(MpiCommunicator& world, const Device& device, io::Halo wanted,
                    DeviceReport& device_report);

// Returns a table of latencies and bandwidths, measured over the links that a run would use.
std::string measure_links(const RankContext& context);

}  // namespace mdgpu::mpi
