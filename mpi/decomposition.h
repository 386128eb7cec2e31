// The geometry of the domain decomposition: which rank owns which block of space, and which of two ranks
// computes the pairs between their atoms. The blocks divide the brick, the rectangular box that tiles space
// under the same translations as the periodic cell. Every rank holds an identical Decomposition, and nothing
// here communicates.
#pragma once

#include <span>
#include <vector>

#include "kernels/decomposition/halo.h"
#include "kernels/nonbonded/pme.h"

namespace mdgpu::mpi {

// The seconds that a rank has spent on the work of its domain, and on PME.
struct Load {
  double in_domain, on_pme;
};

// The share of a step's work that the transforms of PME take, on a CPU and on an H100 alike.
inline constexpr double kTransformWork = 0.11;

// The factor by which the cell may grow before a halo with this margin, in Å, must be chosen anew. It follows
// the margin, which is widened for a Monte Carlo volume move that needs more.
inline double cell_growth(double margin, bool has_barostat) { return has_barostat ? 1 + 0.002 * margin : 1; }

class Decomposition {
 public:
  // `shape` is the number of domains along x, y and z. The transforms of PME take the fraction `pme_work` of
  // all the work, so the ranks that do them start with smaller domains.
  Decomposition(const Vec3i& shape, int pme_ranks, double pme_work);

  const Vec3i& shape() const { return shape_; }
  int ranks() const { return static_cast<int>(shares_.size()); }
  // In the order of their slabs.
  const std::vector<int>& pme_ranks() const { return pme_ranks_; }
  // The model of a whole system, narrowed to one rank's slabs.
  PmeModel share_of(int rank, PmeModel whole) const;
  const std::vector<Block>& blocks() const { return blocks_; }
  double share(int rank) const { return shares_[rank]; }

  // Whether `rank` imports the atoms of `from`, and computes their pairs with its own atoms. For any two
  // ranks this holds in exactly one direction.
  bool imports(int rank, int from) const;
  // Makes a zone endless along each axis that is not cut, unless wrapping along it moves an atom along a cut
  // one.
  void extend(Zone& zone, const Cell& cell) const;
  // Moves the boundaries part of the way towards equal loads.
  void balance(std::span<const Load> loads);

 private:
  void cut(int axis, int first, int count, Block block);

  Vec3i shape_;
  std::vector<int> pme_ranks_;
  std::vector<double> shares_;  // Each rank's fraction of the volume.
  std::vector<Block> blocks_;
};

// The numbers of domains along x, y and z that give the smallest halos.
Vec3i choose_shape(int ranks, const Cell& cell, double range);

// Converts a block from fractions of the brick's edges to points of the coordinate lattice.
Bounds lattice_bounds(const Block& block, const Cell& cell);

// Returns the origin of the brick that is centred on the block. A rank wraps its atoms into that brick, so
// that atoms which stray out of the block stay next to it.
Vec3i frame_origin(const Bounds& block, const Cell& cell);

// Returns the smallest window (the region that a neighbour list covers) that holds everything within `range`
// Å of the bounds `atoms`. Those bounds lie in the brick whose origin is `frame`.
Window window_around(const Bounds& atoms, const Vec3i& frame, const Cell& cell, double range);

// Appends zones that cover each periodic image of the bounds of `rank` within `range` Å of this rank's own.
void add_zones(int rank, const Bounds& theirs, const Bounds& own, const Cell& cell, double range,
               std::vector<Zone>& zones);

// The points of the PME grid that atoms can touch until they have moved `free_move` Å out of these bounds.
GridBox grid_box_around(const Bounds& atoms, const Cell& cell, double free_move, const PmeModel& model);

// The parts of a box that lie in a range of planes. There are two if the box wraps into both ends.
std::vector<GridBox> parts_in(const GridBox& box, const Range& planes, int grid_size);

// The waves in one rank's planes and another's rows. `kept` is from kept_waves.
std::vector<GridBox> waves_between(const PmeModel& with_planes, const PmeModel& with_rows,
                                   const std::vector<int>& kept);

}  // namespace mdgpu::mpi
