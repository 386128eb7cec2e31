// The spatial order behind the pair lists. The brick is cut into x-y columns and each column into thin
// z bins; a counting sort over the bins gives every atom a place, and runs of places form clusters.
// The order within a bin is left to chance, since no result depends on it.
#pragma once

#include "kernels/atoms.h"

namespace mdgpu {

struct BinTicket {
  int bin, rank;
};

struct Bins {
  Vec3i shape;
  int* population;
  int* start;  // prefix sums of population, with the total at the end
  BinTicket* ticket;

  MDGPU_INLINE int count() const { return shape.x * shape.y * shape.z; }

  MDGPU_INLINE Vec3i widths(const Cell& cell) const {
    const Vec3i brick = cell.brick();
    return {divide_up(brick.x, shape.x), divide_up(brick.y, shape.y), divide_up(brick.z, shape.z)};
  }

  MDGPU_INLINE int bin_of(const Vec3i& point, const Cell& cell) const {
    const Vec3i width = widths(cell);
    return (point.x / width.x * shape.y + point.y / width.y) * shape.z + point.z / width.z;
  }

  MDGPU_INLINE void enter(int item, int bin) const { ticket[item] = {bin, atomic_add(&population[bin], 1)}; }
  MDGPU_INLINE int sorted_index(int item) const { return start[ticket[item].bin] + ticket[item].rank; }
};

MDGPU_INLINE Anchor anchor_in_brick(const Vec3d& position, const Cell& cell) {
  const Vec3l point = to_lattice(position);
  const Vec3i cells = cell.cells_from_brick(point);
  return {(point - cell.translation(cells)).as<int32_t>(), cells};
}

inline constexpr int kNoAtom = -1;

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
  int clusters;      // some are empty: each column starts a new one
  int* slot_at;      // for each place, or kNoAtom; a cluster's atoms come before its gaps
  int* place_of;

  // Add this to an index in the sorted order to get a place.
  MDGPU_INLINE int place_offset(int column) const {
    const int first = bins.start[column * bins.shape.z];
    return column * cluster_size - (first & (cluster_size - 1));
  }

  // Calls visit(image, begin, end) for runs of places that hold every atom within the list's range of a
  // cluster, for one half of space: of two clusters, just one finds the other. The cluster itself is left
  // out.
  template <class Visit>
  MDGPU_INLINE void for_each_run(int cluster, const Bounds& bounds, const ListState& list,
                                 Visit&& visit) const {
    const Vec3i width = bins.widths(list.cell), brick = list.cell.brick();
    const int range = static_cast<int>(list.range * kLatticeScale) + 1;
    const Vec3i own{bounds.low.x / width.x * width.x, bounds.low.y / width.y * width.y, 0};
    constexpr float kSlack = 1024;  // lattice points; more than float can lose
    const float bins_per_point = 1 / static_cast<float>(width.z), depth = static_cast<float>(bins.shape.z);
    const auto bin_at = [&](float z, float plus) {
      const float bin = z * bins_per_point + plus;
      return static_cast<int>(bin < 0 ? 0 : bin < depth ? bin : depth);
    };
    for (int image = 0; image < kImages; ++image) {
      const Vec3i shift = list.shift[image];
      const Vec3i low = bounds.low - shift, high = bounds.high - shift;
      if (high.z < -range || low.z - brick.z > range) {
        image += kImages / 3 - 1;  // and so is the rest of its layer
        continue;
      }
      if (smallest(high) < -range || largest(low - brick) > range) continue;
      const Vec3i corner = own - shift;
      const int last_x = last_bin(high.x + range, width.x, bins.shape.x);
      const int last_y = last_bin(high.y + range, width.y, bins.shape.y);
      for (int x = first_bin(corner.x + width.x - 1, width.x); x <= last_x; ++x) {
        const bool level_in_x = x * width.x == corner.x;
        for (int y = first_bin(level_in_x ? corner.y + width.y - 1 : low.y - range, width.y); y <= last_y;
             ++y) {
          const bool in_line = level_in_x && y * width.y == corner.y;
          if (in_line && shift.z < 0) continue;
          const float height2 = square(static_cast<float>(range)) - square(gap(low.x, high.x, x, width.x)) -
                                square(gap(low.y, high.y, y, width.y));
          if (height2 < 0) continue;
          const float height = sqrtf(height2) + kSlack;
          const int bottom = bin_at(static_cast<float>(low.z) - height, 0);
          const int top = bin_at(static_cast<float>(high.z) + height, 1);
          const int column = x * bins.shape.y + y, offset = place_offset(column);
          const int* start = bins.start + column * bins.shape.z;
          const int begin = in_line && shift.z == 0 ? (cluster + 1) * cluster_size : offset + start[bottom];
          const int end = offset + start[top];
          if (begin < end) visit(image, begin, end);
        }
      }
    }
  }

 private:
  MDGPU_INLINE static int first_bin(int from, int width) { return from < 0 ? 0 : from / width; }

  MDGPU_INLINE static int last_bin(int to, int width, int bin_count) {
    return to < 0 ? -1 : to / width < bin_count ? to / width : bin_count - 1;
  }

  MDGPU_INLINE static float gap(int low, int high, int bin, int width) {
    return static_cast<float>(largest(Vec3i{0, bin * width - high, low - (bin + 1) * width}));
  }
};

// The three kernels of the sort, with a prefix sum before the last.
struct ClearColumns {
  Columns columns;
  Control* control;

  MDGPU_INLINE int places() const { return columns.clusters * columns.cluster_size; }
  MDGPU_INLINE int items() const { return largest(Vec3i{places(), columns.bins.count(), kImages}); }

  MDGPU_INLINE void operator()(int item) const {
    if (item < columns.bins.count()) columns.bins.population[item] = 0;
    if (item < places()) columns.slot_at[item] = kNoAtom;
    if (item < kImages) {
      control->list.image[item] = nearby_image(item, control->cell);
      control->list.shift[item] = control->cell.translation(control->list.image[item]).as<int32_t>();
    }
    if (item > 0) return;
    control->list.cell = control->cell;
    control->update_free_move();
    ++control->list.builds;
  }

  // Layers of bricks are staggered, so the rows and bricks to take depend on the layer.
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
    const Anchor anchor = anchor_in_brick(atoms.position[slot], atoms.control->cell);
    atoms.anchor[slot] = anchor;
    atoms.site[slot] = {anchor.point, atoms.label[slot].charge};
    columns.bins.enter(slot, columns.bins.bin_of(anchor.point, atoms.control->cell));
  }
};

struct PlaceAtoms {
  Columns columns;
  int atom_count;

  MDGPU_INLINE int items() const { return atom_count; }

  MDGPU_INLINE void operator()(int slot) const {
    const Bins& bins = columns.bins;
    const int place = bins.sorted_index(slot) + columns.place_offset(bins.ticket[slot].bin / bins.shape.z);
    columns.slot_at[place] = slot;
    columns.place_of[slot] = place;
  }
};

}  // namespace mdgpu
