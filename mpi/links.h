// The link between each pair of ranks: pushed from GPU to GPU, or MPI.
#pragma once

#include "engine/devices/device.h"
#include "engine/dynamics/domain.h"
#include "io/command/command_line.h"
#include "mpi/communicator.h"

namespace mdgpu::mpi {

// The first two are pushed. Each of the other values says why MPI is used instead.
enum class Link : char {
  peer,
  shared_memory,
  on_cpu,
  other_host,
  unreachable,
  asked_for,
  lost_trial,
  no_steps
};

std::string_view describe(Link link);
inline Way way_of(Link link) {
  return link == Link::peer ? Way::peer : link == Link::shared_memory ? Way::shared_memory : Way::mpi;
}

// A rank's communicator, back end and links.
struct RankContext {
  MpiCommunicator& world;
  Backend& backend;
  std::vector<Link> links;  // A square matrix, with a row and a column for each rank.
  // Set in a trial of pushed messages, which may fail: the longest wait for one, in s.
  std::optional<double> trial_patience{};

  Link link(int from, int to) const { return links[from * world.size() + to]; }
  // Whether any two ranks communicate in this way.
  bool uses(Way way) const;
  bool pushes() const { return uses(Way::peer) || uses(Way::shared_memory); }
  // Turns the pushed links into MPI, for this reason.
  void stop_pushing(Link reason);
  // The position of a rank among the ranks of this host.
  int neighbour_of(int rank) const;
};

// Finds the best way that works between each two GPUs of a host, and warns of poor ones. Throws io::Error if
// --halo asks for a way that does not work.
RankContext connect(MpiCommunicator& world, Backend& backend, io::Halo wanted, io::Warnings& warnings);
// For mdout, lines that give each rank's links.
std::vector<std::string> describe_links(const RankContext& context);

// Returns a table of latencies and bandwidths, measured over the links that a run would use.
std::string measure_links(const RankContext& context);

}  // namespace mdgpu::mpi
