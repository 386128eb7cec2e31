// Cuts the brick into a block for each rank, and moves the cuts to balance the load.
#include "mpi/decomposition.h"

#include <algorithm>
#include <numeric>

namespace mdgpu::mpi {
namespace {

Vec3i coordinates_of(int rank, const Vec3i& shape) {
  return {rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y};
}

// In a skewed cell, an atom that wraps along one axis also jumps along the lower axes. Atoms wrap only along
// axes that are not `cut`. Returns whether such wrapping can make an atom jump along `axis`.
bool has_jumps(int axis, const Vec3<bool>& cut, const Cell& cell) {
  for (int higher = axis + 1; higher < 3; ++higher)
    if (!cut[higher] && cell.lattice[higher][axis] != 0) return true;
  return false;
}

double volume_of(const Zone& zone) {
  const Vec3d size = zone.high - zone.low;
  return size.x * size.y * size.z;
}

// Every atom is tested against every zone, so two zones are joined if the box around them is no larger than
// both together. Along an axis that is not cut, that holds for all the images.
void add_or_join(const Zone& zone, std::vector<Zone>& zones) {
  for (auto other = zones.rbegin(); other != zones.rend() && other->rank == zone.rank; ++other) {
    Zone both = zone;
    for (int axis = 0; axis < 3; ++axis) {
      both.low[axis] = fmin(zone.low[axis], other->low[axis]);
      both.high[axis] = fmax(zone.high[axis], other->high[axis]);
    }
    if (volume_of(both) > (volume_of(zone) + volume_of(*other)) * (1 + 1e-9)) continue;
    zones.erase(other.base() - 1);
    return add_or_join(both, zones);
  }
  zones.push_back(zone);
}

}  // namespace

Decomposition::Decomposition(const Vec3i& shape, int pme_ranks, double pme_work)
    : shape_(shape), shares_(shape.x * shape.y * shape.z), blocks_(shares_.size()) {
  std::ranges::fill(shares_, 1.0 / ranks());
  for (int k = 1; k <= pme_ranks; ++k) {
    // PME ranks are spread evenly over the ranks, and so over the nodes. Rank 0, which also writes the files,
    // is the last to be chosen.
    pme_ranks_.push_back(static_cast<int>(int64_t{k} * ranks() / pme_ranks - 1));
    if (pme_ranks < ranks()) shares_[pme_ranks_.back()] = std::max(0.0, 1.0 / ranks() - pme_work / pme_ranks);
  }
  // A rank sends least if its slab lies in its own domain. The grid starts at the centre of the cell.
  std::ranges::stable_sort(pme_ranks_, {}, [&](int rank) { return (rank + shape.x / 2) % shape.x; });
  cut(2, 0, ranks(), {{0, 0, 0}, {1, 1, 1}});
}

// Divides a block along `axis`, and then along the lower axes, among `count` ranks from `first`, in
// proportion to their shares.
void Decomposition::cut(int axis, int first, int count, Block block) {
  if (axis < 0) {
    const Vec3d size = block.high - block.low;
    shares_[first] = size.x * size.y * size.z;
    blocks_[first] = block;
    return;
  }
  const int each = count / shape_[axis];
  std::vector<double> weights(shape_[axis] + 1);  // The running sum of the shares before each cut.
  for (int k = 0; k < shape_[axis]; ++k) {
    const auto part = shares_.begin() + first + k * each;
    weights[k + 1] = weights[k] + std::accumulate(part, part + each, 1e-12);
  }
  for (int k = 0; k < shape_[axis]; ++k) {
    block.low[axis] = weights[k] / weights.back();
    block.high[axis] = weights[k + 1] / weights.back();
    cut(axis - 1, first + k * each, each, block);
  }
}

PmeModel Decomposition::share_of(int rank, PmeModel whole) const {
  whole.share = {static_cast<int>(std::ranges::find(pme_ranks_, rank) - pme_ranks_.begin()),
                 std::min(whole.slabs, static_cast<int>(pme_ranks_.size()))};
  whole.is_shared = true;
  return whole;
}

// Each rank imports from the half of space that lies ahead of it. If the other rank is as far ahead as
// behind, the parity of the other coordinates decides, so that all ranks import about equally much.
bool Decomposition::imports(int rank, int from) const {
  const Vec3i own = coordinates_of(rank, shape_), other = coordinates_of(from, shape_);
  for (int axis = 2; axis >= 0; --axis)
    if (const int ahead = (other[axis] - own[axis] + shape_[axis]) % shape_[axis];
        2 * ahead % shape_[axis] != 0)
      return 2 * ahead < shape_[axis];
  const Vec3i lower = rank < from ? own : other;
  for (int axis = 2; axis >= 0; --axis)
    if (own[axis] != other[axis])
      return (rank < from) == ((lower.x + lower.y + lower.z - lower[axis]) % 2 == 0);
  return false;
}

void Decomposition::extend(Zone& zone, const Cell& cell) const {
  for (int axis = 0; axis < 3; ++axis) {
    bool wraps = shape_[axis] == 1;
    for (int lower = 0; lower < axis; ++lower)
      wraps = wraps && (cell.lattice[axis][lower] == 0 || std::isinf(zone.low[lower]));
    if (!wraps) continue;
    zone.low[axis] = -INFINITY;
    zone.high[axis] = INFINITY;
  }
}

void Decomposition::balance(std::span<const Load> loads) {
  constexpr double kDamping = 0.6;  // unmeasured
  double whole = 0, most = 0;
  for (const Load& load : loads) {
    whole += load.in_domain;
    most = std::max(most, load.in_domain + load.on_pme);
  }
  if (!(whole > 0)) return;
  // The share of the volume that would move a rank towards the load `target`, assuming that added volume
  // costs as much as its present volume. The bisection below finds the target at which the shares sum to 1.
  const auto share_for = [&](int rank, double target) {
    const double cost = std::clamp(loads[rank].in_domain / shares_[rank], whole / 2, 4 * whole);
    const double change = kDamping * (target - loads[rank].in_domain - loads[rank].on_pme) / cost;
    return std::max(0.0, shares_[rank] + std::clamp(change, -0.5 / ranks(), 0.5 / ranks()));
  };
  double low = 0, high = most;
  for (int halving = 0; halving < 30; ++halving) {
    double sum = 0;
    for (int rank = 0; rank < ranks(); ++rank) sum += share_for(rank, (low + high) / 2);
    (sum < 1 ? low : high) = (low + high) / 2;
  }
  for (int rank = 0; rank < ranks(); ++rank) shares_[rank] = share_for(rank, high);
  cut(2, 0, ranks(), {{0, 0, 0}, {1, 1, 1}});
}

Vec3i choose_shape(int ranks, const Cell& cell, double range) {
  const Vec3d brick = in_angstroms(cell.brick());
  Vec3i best{};
  double least = INFINITY;
  for (int x = ranks; x >= 1; --x)  // Of equal shapes, the first has its cuts along those of the PME grid.
    for (int y = 1; x * y <= ranks; ++y) {
      if (ranks % (x * y) != 0) continue;
      const Vec3i shape{x, y, ranks / (x * y)};
      const Vec3<bool> cut{shape.x > 1, shape.y > 1, shape.z > 1};
      double volume = 1;  // of a domain and its halo
      for (int axis = 0; axis < 3; ++axis)
        volume *= !cut[axis]                   ? brick[axis]
                  : has_jumps(axis, cut, cell) ? INFINITY
                                               : brick[axis] / shape[axis] + range;
      if (volume >= least * (1 - 1e-6)) continue;
      least = volume;
      best = shape;
    }
  return best;
}

Bounds lattice_bounds(const Block& block, const Cell& cell) {
  const Vec3d brick = cell.brick().as<double>();
  return {each_times(block.low, brick).as<int32_t>(), each_times(block.high, brick).as<int32_t>()};
}

Vec3i frame_origin(const Bounds& block, const Cell& cell) {
  return Bounds{block.low, block.high - cell.brick()}.centre();
}

Window window_around(const Bounds& atoms, const Vec3i& frame, const Cell& cell, double range) {
  const int margin = static_cast<int>(range * kLatticeScale) + 2;
  Window window{frame, cell.brick()};
  Vec3<bool> cut{};
  for (int axis = 2; axis >= 0; --axis) {
    const int extent = atoms.high[axis] - atoms.low[axis] + 2 * margin;
    cut[axis] = extent < window.extent[axis] && !has_jumps(axis, cut, cell);
    if (!cut[axis]) continue;
    window.origin[axis] = atoms.low[axis] - margin;
    window.extent[axis] = extent;
  }
  return window;
}

void add_zones(int rank, const Bounds& theirs, const Bounds& own, const Cell& cell, double range,
               std::vector<Zone>& zones) {
  const Vec3d low = in_angstroms(own.low), high = in_angstroms(own.high);
  // Only the third cell vector moves a box along z. Once that shift is chosen, only the second moves it along
  // y. So the images are enumerated along z, then y, then x.
  const auto place = [&](const auto& self, int axis, const Zone& zone) -> void {
    if (axis < 0) {
      if (zone.distance2(low, high) <= square(range)) add_or_join(zone, zones);
      return;
    }
    const Vec3d step = cell.vector(axis);
    const auto last = static_cast<int>(floor((high[axis] + range - zone.low[axis]) / step[axis]));
    for (auto k = static_cast<int>(ceil((low[axis] - range - zone.high[axis]) / step[axis])); k <= last; ++k)
      self(self, axis - 1, Zone{rank, zone.low + step * k, zone.high + step * k});
  };
  place(place, 2, Zone{rank, in_angstroms(theirs.low), in_angstroms(theirs.high)});
}

GridBox grid_box_around(const Bounds& atoms, const Cell& cell, double free_move, const PmeModel& model) {
  const Vec3d low = in_angstroms(atoms.low), high = in_angstroms(atoms.high);
  GridBox box{};
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3d& normal = cell.reciprocal[axis];
    const double centre = dot(normal, low + high) / 2 + 0.5;  // as in Atoms::move
    double radius = free_move * norm(normal);
    for (int k = 0; k < 3; ++k) radius += fabs(normal[k]) * (high[k] - low[k]) / 2;
    const int size = model.size[axis], first = static_cast<int>(floor((centre - radius) * size));
    const int points = static_cast<int>(floor((centre + radius) * size)) + model.order - first;
    box.first[axis] = points < size ? first - floor_divide(first, size) * size : 0;
    box.size[axis] = std::min(points, size);
  }
  return box;
}

std::vector<GridBox> parts_in(const GridBox& box, const Range& planes, int grid_size) {
  std::vector<GridBox> parts;
  for (const int start : {box.first.x - grid_size, box.first.x}) {
    const int first = std::max(start, planes.first), end = std::min(start + box.size.x, planes.end);
    if (first < end)
      parts.push_back({{first, box.first.y, box.first.z}, {end - first, box.size.y, box.size.z}});
  }
  return parts;
}

std::vector<GridBox> waves_between(const PmeModel& with_planes, const PmeModel& with_rows,
                                   const std::vector<int>& kept) {
  const Range planes = with_planes.planes();
  std::vector<GridBox> boxes;
  for (const int row : with_rows.rows())
    boxes.push_back({{planes.first, row, 0}, {planes.size(), 1, 2 * kept[row]}});
  return boxes;
}

}  // namespace mdgpu::mpi
