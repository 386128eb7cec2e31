// The spatial sort behind the neighbour list. The window (step_state.h) is cut into columns in x and y, and
// each column into thin bins along z. A counting sort over the bins gives every atom a place, which is its
// index in this order. A cluster is a fixed number of successive places, some of which may be gaps.
//
// The order within a bin is left to chance, since no result depends on it. The halo has a second set of bins.
#pragma once

#include "kernels/core/atoms.h"

namespace mdgpu {

// An item's bin, and its index among the items of that bin.
struct BinTicket {
  int bin, index;
};

struct Bins {
  Vec3i shape;
  int* population;
  int* start;  // prefix sums of population, with the total at the end
  BinTicket* ticket;

  MDGPU_INLINE int count() const { return shape.x * shape.y * shape.z; }

  MDGPU_INLINE Vec3i widths(const Vec3i& extent) const {
    return {divide_up(extent.x, shape.x), divide_up(extent.y, shape.y), divide_up(extent.z, shape.z)};
  }

  // The bin of a point. Bins are numbered layer by layer up a bundle of `bundle` × `bundle` columns, and then
  // up the next bundle. The bundle's width must divide the number of columns along x and along y.
  MDGPU_INLINE int bin_of(const Vec3i& point, const Vec3i& extent, int bundle = 1) const {
    const Vec3i width = widths(extent), at{point.x / width.x, point.y / width.y, point.z / width.z};
    const int layer = (at.x / bundle * (shape.y / bundle) + at.y / bundle) * shape.z + at.z;
    return (layer * bundle + at.x % bundle) * bundle + at.y % bundle;
  }

  MDGPU_INLINE void enter(int item, int bin) const { ticket[item] = {bin, atomic_add(&population[bin], 1)}; }
  MDGPU_INLINE int sorted_index(int item) const { return start[ticket[item].bin] + ticket[item].index; }
};

MDGPU_INLINE Anchor anchor_in_brick(const Vec3d& position, const Cell& cell, const Vec3i& origin = {}) {
  const Vec3l point = to_lattice(position);
  const Vec3i cells = cell.cells_from_brick(point - origin.as<int64_t>());
  return {(point - cell.translation(cells)).as<int32_t>(), cells};
}

struct Bounds {
  Vec3i low, high;

  MDGPU_INLINE void include(const Vec3i& point) {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = point[axis] < low[axis] ? point[axis] : low[axis];
      high[axis] = point[axis] > high[axis] ? point[axis] : high[axis];
    }
  }

  MDGPU_INLINE Vec3i centre() const {
    return {(low.x + high.x) / 2, (low.y + high.y) / 2, (low.z + high.z) / 2};
  }
};

struct Columns {
  Bins bins;
  int cluster_size;  // a power of two
  int sets;          // of bins: 2 for a domain, which has a halo
  int widest_span;   // of a cluster along z, in bins
  // The clusters of owned atoms come first. The last clusters may be empty.
  Count own_clusters, clusters;
  int* slot_at;   // for each place, or kNoAtom for a gap; a cluster's atoms come before its gaps
  int* place_of;  // for each slot, or kNoAtom for an atom that takes no part in pairs

  // Returns kNoAtom if the atom has no place.
  MDGPU_INLINE int place_by_id(const Atoms& atoms, AtomId id) const {
    const int slot = atoms.slot_of(id);
    return slot == kNoAtom ? kNoAtom : place_of[slot];
  }
};

// The runs of places that hold every owned atom within the list's range of a cluster. Each periodic image in
// range has a rectangular patch of columns, and each of those columns has one run. Of two owned clusters only
// one finds the other, and no cluster finds itself.
class Surroundings {
 public:
  struct Patch {
    Vec3i shift;
    Range x, y;
  };

  MDGPU_INLINE Surroundings(const Columns& columns, int cluster, const Bounds& bounds, const ListState& list)
      : bins_(columns.bins),
        list_(list),
        width_(bins_.widths(list.window.extent)),
        least_(bounds.low - list.window.origin),
        most_(bounds.high - list.window.origin),
        corner_{least_.x / width_.x * width_.x, least_.y / width_.y * width_.y, 0},
        range_(static_cast<int>(list.range * kLatticeScale) + 1),
        next_place_(cluster < columns.own_clusters ? (cluster + 1) * columns.cluster_size : 0),
        bins_per_point_(1 / static_cast<float>(width_.z)) {}

  MDGPU_INLINE bool reaches(int image) const {
    const Vec3i shift = list_.shift[image];
    return smallest(most_ - shift) >= -range_ && largest(least_ - shift - list_.window.extent) <= range_;
  }

  MDGPU_INLINE Patch patch(int image) const {
    const Vec3i shift = list_.shift[image], low = least_ - shift, high = most_ - shift;
    const int from_x = is_halved() ? corner_.x - shift.x + width_.x - 1 : low.x - range_;
    return {shift, bins_between(from_x, high.x + range_, 0),
            bins_between(low.y - range_, high.y + range_, 1)};
  }

  // The run of places in column (x, y), which may be empty.
  MDGPU_INLINE Range run(const Patch& patch, int x, int y) const {
    const Vec3i low = least_ - patch.shift, high = most_ - patch.shift, corner = corner_ - patch.shift;
    const bool level_in_x = is_halved() && x * width_.x == corner.x,
               in_line = level_in_x && y * width_.y == corner.y;
    if ((level_in_x && y * width_.y < corner.y) || (in_line && patch.shift.z < 0)) return {};
    const float height2 = square(static_cast<float>(range_)) - square(gap(low.x, high.x, x, width_.x)) -
                          square(gap(low.y, high.y, y, width_.y));
    if (height2 < 0) return {};
    constexpr float kSlack = 1024;  // lattice points; more than rounding in float can lose
    const float height = sqrtf(height2) + kSlack;
    const int* start = bins_.start + (x * bins_.shape.y + y) * bins_.shape.z;
    const int bottom = start[bin_at(static_cast<float>(low.z) - height, 0)];
    const int end = start[bin_at(static_cast<float>(high.z) + height, 1)];
    const int first = in_line && patch.shift.z == 0 ? next_place_ : bottom;
    return first < end ? Range{first, end} : Range{};
  }

 private:
  // Whether only half of space is searched, as it is for an owned cluster.
  MDGPU_INLINE bool is_halved() const { return next_place_ > 0; }

  MDGPU_INLINE Range bins_between(int from, int to, int axis) const {
    const int first = from < 0 ? 0 : from / width_[axis], past = to < 0 ? 0 : to / width_[axis] + 1;
    const int end = past < bins_.shape[axis] ? past : bins_.shape[axis];
    return first < end ? Range{first, end} : Range{};
  }

  MDGPU_INLINE int bin_at(float z, float plus) const {
    const float bin = z * bins_per_point_ + plus, depth = static_cast<float>(bins_.shape.z);
    return static_cast<int>(bin < 0 ? 0 : bin < depth ? bin : depth);
  }

  MDGPU_INLINE static float gap(int low, int high, int bin, int width) {
    return static_cast<float>(largest(Vec3i{0, bin * width - high, low - (bin + 1) * width}));
  }

  const Bins& bins_;
  const ListState& list_;
  Vec3i width_, least_, most_, corner_;  // corner_ is that of the cluster's own column
  int range_;
  int next_place_;  // after the cluster, or 0 for a cluster of the halo
  float bins_per_point_;
};

// The four kernels of the sort follow, in order; a prefix sum runs before the last. ClearColumns empties the
// bins, and records the cell and the periodic images that the new list is built for.
struct ClearColumns {
  Columns columns;
  StepState* step_state;
  bool lowers_stale = true;  // false if the search has still to read the stale flag

  MDGPU_INLINE int places() const { return columns.clusters.most * columns.cluster_size; }
  MDGPU_INLINE int bins() const { return columns.sets * columns.bins.count(); }
  MDGPU_INLINE int items() const { return largest(Vec3i{places(), bins() + 1, kImages}); }

  MDGPU_INLINE void operator()(int item) const {
    if (item <= bins()) columns.bins.population[item] = 0;
    if (item < places()) columns.slot_at[item] = kNoAtom;
    if (item < kImages) {
      step_state->list.image[item] = nearby_image(item, step_state->cell);
      step_state->list.shift[item] = step_state->cell.translation(step_state->list.image[item]).as<int32_t>();
    }
    if (item > 0) return;
    step_state->list.cell = step_state->cell;
    step_state->list.window = step_state->halo.window_in(step_state->cell);
    step_state->list.ageing = 0;
    if (lowers_stale) step_state->list.stale = 0;
    step_state->update_free_move();
    ++step_state->list.builds;
  }

  // The translation, in whole cells, of a numbered image. In a skewed cell the layers and rows of bricks are
  // staggered, so the nearby rows depend on the layer, and the nearby bricks on the row.
  MDGPU_INLINE static Vec3i nearby_image(int image, const Cell& cell) {
    const int c = image / 16 - 1;
    const int b = image / 4 % 4 - 2 - floor_divide(c * cell.lattice[2].y, cell.lattice[1].y);
    const int64_t x = int64_t{c} * cell.lattice[2].x + int64_t{b} * cell.lattice[1].x;
    return {image % 4 - 2 - static_cast<int>(floor_divide<int64_t>(x, cell.lattice[0].x)), b, c};
  }
};

struct BinAtoms {
  Columns columns;
  Atoms atoms;

  MDGPU_INLINE int items() const { return atoms.count; }

  MDGPU_INLINE void operator()(int slot) const {
    const Bins& bins = columns.bins;
    const auto [origin, extent] = atoms.step_state->list.window;
    const Anchor anchor = anchor_in_brick(atoms.position[slot], atoms.step_state->cell, origin);
    atoms.anchor[slot] = anchor;
    atoms.pair_atom[slot] = {anchor.point, atoms.parameters[slot].charge};
    const Vec3i point = anchor.point - origin;
    const bool is_paired = columns.sets == 1 || slot < atoms.step_state->halo.paired;
    if (is_paired && atoms.parameters[slot].lj_type != kUnlisted && smallest(extent - point) > 0)
      bins.enter(slot, (slot < atoms.owned ? 0 : bins.count()) + bins.bin_of(point, extent));
    else
      bins.ticket[slot].bin = kNoAtom;
  }
};

// Adds gaps to the bins, so that no cluster runs on into the next column, or stretches far along
// a sparse column.
struct PadColumns {
  Columns columns;

  MDGPU_INLINE int items() const { return columns.sets * columns.bins.shape.x * columns.bins.shape.y; }

  MDGPU_INLINE void operator()(int column) const {
    const int size = columns.cluster_size, depth = columns.bins.shape.z, widest_span = columns.widest_span;
    int* population = columns.bins.population + column * depth;
    int filled = 0, first = 0, last = 0;  // the current cluster's atom count, and its first and last bins
    if (widest_span >= depth) {           // this loop has no stores, so a GPU can overlap its loads
      for (int z = 0; z < depth; ++z) {
        filled += population[z];
        last = population[z] > 0 ? z : last;
      }
      population[last] += -filled & (size - 1);
      return;
    }
    for (int z = 0; z < depth; ++z) {
      const int atoms = population[z];
      if (z - first > widest_span && filled > 0 && atoms > 0) {
        population[last] += size - filled;
        filled = 0;
      }
      const bool starts_cluster = (filled == 0) | (filled + atoms > size);  // || would often be mispredicted
      first = starts_cluster ? z : first;
      filled = (filled + atoms) & (size - 1);
      last = atoms > 0 ? z : last;
    }
    if (filled > 0) population[last] += size - filled;
  }
};

struct PlaceAtoms {
  Columns columns;
  Count atom_count;

  MDGPU_INLINE int items() const { return atom_count; }

  MDGPU_INLINE void operator()(int slot) const {
    const int place = columns.bins.ticket[slot].bin == kNoAtom ? kNoAtom : columns.bins.sorted_index(slot);
    columns.place_of[slot] = place;
    if (place != kNoAtom) columns.slot_at[place] = slot;
  }
};

}  // namespace mdgpu
