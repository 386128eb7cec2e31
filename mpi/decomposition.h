// The geometry of the domains: who has which block of the brick, and who computes the pairs between two.
// Every rank holds the same one. It involves no messages.
#pragma once

#include <span>
#include <vector>

#include "kernels/decomposition/halo.h"

namespace mdgpu::mpi {

// The seconds that a rank has worked.
struct Load {
  double in_domain, on_pme;
};

class Decomposition {
 public:
  // The ranks that have PME, which is this share of all work, start with thinner domains.
  Decomposition(const Vec3i& shape, int pme_ranks, double pme_work);

  const Vec3i& shape() const { return shape_; }
  int ranks() const { return static_cast<int>(shares_.size()); }
  const std::vector<int>& pme_ranks() const { return pme_ranks_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  double share(int rank) const { return shares_[rank]; }

  // Of any two ranks just one imports the other's atoms, and computes their pairs with its own.
  bool imports(int rank, int from) const;
  // Moves the boundaries part of the way towards equal loads.
  void balance(std::span<const Load> loads);

 private:
  void cut(int axis, int first, int count, Block block);

  Vec3i shape_;
  std::vector<int> pme_ranks_;
  std::vector<double> shares_;  // of the volume
  std::vector<Block> blocks_;
};

// The numbers of domains along x, y and z that give the smallest halos.
Vec3i choose_shape(int ranks, const Cell& cell, double range);

Bounds lattice_bounds(const Block& block, const Cell& cell);

// A rank wraps atoms into the brick that is centred on its block, so that those that stray stay next to it.
Vec3i frame_origin(const Bounds& block, const Cell& cell);

// The least window that holds the atoms within `range` Å of these bounds, which lie in that frame.
Window window_around(const Bounds& atoms, const Vec3i& frame, const Cell& cell, double range);

// Appends the images of another rank's bounds that are within `range` of one's own.
void add_zones(int rank, const Bounds& theirs, const Bounds& own, const Cell& cell, double range,
               std::vector<Zone>& zones);

}  // namespace mdgpu::mpi
