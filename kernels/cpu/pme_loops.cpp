// The CPU's PME loops in SIMD: spreading and gathering. Each vector holds four of an atom's grid points
// along z.
#include "kernels/cpu/pme_loops.h"

#include <algorithm>
#include <span>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pme_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

using Four = hn::Vec<FourFloats>;

// Splines are computed for this many atoms at once. Unmeasured.
constexpr int kBatchAtoms = 64;

template <int Order>
class SplineBatch {
 public:
  static constexpr int kVectors = divide_up(Order, 4);

  void set(int atom, const PmePoint& point, const PmeLayout& layout) {
    Vec3i first;
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const GridOffset offset = grid_offset(point.fraction[axis], layout.model.size[axis]);
      first[axis] = offset.first;
      past_[axis][atom] = offset.past;
    }
    first_x[atom] = first.x;
    corner[atom] = first.y * layout.row + first.z;
    charge[atom] = point.charge;
  }

  // The grid outgrows the caches, and computing the splines takes long enough to hide the prefetch.
  HWY_INLINE void prefetch_grid(int count, const auto* planes, ptrdiff_t row) const {
    for (int atom = 0; atom < count; ++atom)
      for (int i = 0; i < Order; ++i)
        if (const auto* plane = planes[first_x[atom] + i])
          for (int j = 0; j < Order; ++j) prefetch(plane + corner[atom] + j * row);
  }

  template <bool kSlopes>
  void compute(int count) {
    for (int axis = 0; axis < 3; ++axis)
      for (int first = 0; first < count; first += kLanes) {
        const Spline<Order, Pack<1>> spline(Pack<1>(hn::LoadU(Floats(), past_[axis] + first)));
        store(spline.weight, weight[axis] + first);
        if constexpr (kSlopes) store(spline.slope, slope[axis] + first);
      }
  }

  int first_x[kBatchAtoms], corner[kBatchAtoms];  // corner is the index within a plane
  float charge[kBatchAtoms] = {};
  // By axis, atom and point, with zeros after the last point.
  float weight[3][kBatchAtoms][4 * kVectors], slope[3][kBatchAtoms][4 * kVectors];

 private:
  static void store(const Pack<1>* by_point, float (*by_atom)[4 * kVectors]) {
    MDGPU_UNROLL
    for (int point = 0; point < Order; point += 4) {
      Fields fields;
      MDGPU_UNROLL
      for (int k = 0; k < 4; ++k)
        fields.v[k] = point + k < Order ? hn::BitCast(Ints(), by_point[point + k].v[0]) : hn::Zero(Ints());
      scatter_records(fields, [&](int lane, hn::Vec<FourInts> record) HWY_ATTR {
        hn::StoreU(hn::BitCast(FourFloats(), record), FourFloats(), by_atom[lane] + point);
      });
    }
  }

  float past_[3][kBatchAtoms] = {};
};

template <int Order>
void spread_batch(ptrdiff_t row, SplineBatch<Order>& batch, int count, int32_t* const* planes) {
  constexpr int kVectors = SplineBatch<Order>::kVectors;
  const FourFloats d;
  batch.prefetch_grid(count, planes, row);
  batch.template compute<false>(count);
  for (int turn = 0; turn < kBatchAtoms; ++turn) {
    // Atoms are taken out of order: neighbours share grid points, and a load must wait for a recent store.
    // Any odd stride visits every atom.
    const int atom = turn * 25 % kBatchAtoms;
    if (atom >= count) continue;
    const Four charge = hn::Set(d, batch.charge[atom] * kGridChargeScale);
    Four sheet[Order][kVectors];
    MDGPU_UNROLL
    for (int k = 0; k < kVectors; ++k) {
      const Four line = hn::LoadU(d, batch.weight[2][atom] + 4 * k) * charge;
      MDGPU_UNROLL
      for (int j = 0; j < Order; ++j) sheet[j][k] = line * hn::Set(d, batch.weight[1][atom][j]);
    }
    int32_t* const* plane = planes + batch.first_x[atom];
    const ptrdiff_t corner = batch.corner[atom];
    MDGPU_UNROLL
    for (int i = 0; i < Order; ++i) {
      if (!plane[i]) continue;
      const Four share = hn::Set(d, batch.weight[0][atom][i]);
      int32_t* const first = plane[i] + corner;
      MDGPU_UNROLL
      for (int j = 0; j < Order; ++j) {
        MDGPU_UNROLL
        for (int k = 0; k < kVectors; ++k) {
          int32_t* points = first + j * row + 4 * k;
          hn::StoreU(hn::LoadU(FourInts(), points) + nearest_int(sheet[j][k] * share), FourInts(), points);
        }
      }
    }
  }
}

template <int Order>
HWY_FLATTEN void spread_all(const PmeLayout layout, const PmePoint* points, int atoms, const uint64_t* slices,
                            const Range wanted, int32_t* const* planes) {
  const int size = layout.model.size.x;
  const auto reaches = [&](int plane) {
    return wrap_once(wrap_once(plane + Order - 1, size) + size - wanted.first, size) <
           wanted.size() + Order - 1;
  };
  uint64_t near = 0;
  for (int slice = 0; slice < 64; ++slice)
    for (int plane = slice * size / 64; plane * 64 < (slice + 1) * size; ++plane)
      if (reaches(plane)) near |= uint64_t{1} << slice;
  SplineBatch<Order> batch;
  int count = 0;
  for (int first = 0; first < atoms; first += kBlockPoints) {
    if (!(slices[first / kBlockPoints] & near)) continue;
    for (const PmePoint& point : std::span(points + first, std::min(kBlockPoints, atoms - first))) {
      if (!reaches(grid_offset(point.fraction.x, size).first) || point.charge == 0) continue;
      batch.set(count++, point, layout);
      if (count == kBatchAtoms) spread_batch(layout.row, batch, std::exchange(count, 0), planes);
    }
  }
  spread_batch(layout.row, batch, count, planes);
}

// The slope of the potential per grid step, as four partial sums for each axis.
template <int Order>
Vec3<Four> potential_slope(ptrdiff_t row, const SplineBatch<Order>& batch, int atom,
                           const float* const* planes) {
  const FourFloats d;
  Vec3<Four> sum{hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  MDGPU_UNROLL
  for (int k = 0; k < Order; k += 4) {
    Four along_x = hn::Zero(d), along_y = along_x, value = along_x;
    MDGPU_UNROLL
    for (int i = 0; i < Order; ++i) {
      const float* first = planes[batch.first_x[atom] + i] + batch.corner[atom] + k;
      Four plane_value = hn::Zero(d), plane_slope = plane_value;
      MDGPU_UNROLL
      for (int j = 0; j < Order; ++j) {
        const Four points = hn::LoadU(d, first + j * row);
        plane_value = hn::MulAdd(points, hn::Set(d, batch.weight[1][atom][j]), plane_value);
        plane_slope = hn::MulAdd(points, hn::Set(d, batch.slope[1][atom][j]), plane_slope);
      }
      along_x = hn::MulAdd(plane_value, hn::Set(d, batch.slope[0][atom][i]), along_x);
      along_y = hn::MulAdd(plane_slope, hn::Set(d, batch.weight[0][atom][i]), along_y);
      value = hn::MulAdd(plane_value, hn::Set(d, batch.weight[0][atom][i]), value);
    }
    sum = {hn::MulAdd(along_x, hn::LoadU(d, batch.weight[2][atom] + k), sum.x),
           hn::MulAdd(along_y, hn::LoadU(d, batch.weight[2][atom] + k), sum.y),
           hn::MulAdd(value, hn::LoadU(d, batch.slope[2][atom] + k), sum.z)};
  }
  return sum;
}

template <int Order>
HWY_FLATTEN void gather_all(const PmeLayout layout, const PmeGeometry geometry, const Atoms atoms,
                            const float* const* planes, int first, int end, GatherSums& sums) {
  SplineBatch<Order> batch;
  Vec3<Four> partial[kBatchAtoms] = {};
  Vec3<Force> net{};
  for (; first < end; first += kBatchAtoms) {
    const int count = std::min(kBatchAtoms, end - first);
    for (int atom = 0; atom < count; ++atom) batch.set(atom, atoms.pme_point[first + atom], layout);
    batch.prefetch_grid(count, planes, layout.row);
    batch.template compute<true>(count);
    for (int atom = 0; atom < count; ++atom)
      if (batch.charge[atom] != 0) partial[atom] = potential_slope(layout.row, batch, atom, planes);

    float force[3][kBatchAtoms];
    for (int atom = 0; atom < count; atom += kLanes) {
      const auto total = [&](int axis) HWY_ATTR {
        const Fields parts = gather_records(
            [&](int lane) HWY_ATTR { return hn::BitCast(FourInts(), partial[atom + lane][axis]); });
        const auto part = [&](int k) HWY_ATTR { return hn::BitCast(Floats(), parts.v[k]); };
        return Pack<1>((part(0) + part(1)) + (part(2) + part(3)));
      };
      const auto f = geometry.force(layout.model, Pack<1>(hn::LoadU(Floats(), batch.charge + atom)),
                                    {total(0), total(1), total(2)});
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) hn::StoreU(f[axis].v[0], Floats(), force[axis] + atom);
    }
    for (int atom = 0; atom < count; ++atom) {
      const Vec3f f{force[0][atom], force[1][atom], force[2][atom]};
      const auto fixed = to_fixed<Force>(f);
      net += fixed;
      atoms.set_force(first + atom, atoms.force_on(first + atom) + fixed);
    }
  }
  sums.net_force += net;
}

}  // namespace

void spread(const PmeLayout& layout, const PmeCharges& charges, const uint64_t* slices, const Range& wanted,
            int32_t* const* planes) {
  with_order(layout.model.order, [&](auto order) {
    spread_all<order()>(layout, charges.points, charges.count, slices, wanted, planes);
  });
}

void gather(const PmeLayout& layout, const PmeGeometry& geometry, const Atoms& atoms,
            const float* const* potential, int first, int end, GatherSums& sums) {
  with_order(layout.model.order,
             [&](auto order) { gather_all<order()>(layout, geometry, atoms, potential, first, end, sums); });
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

HWY_EXPORT(spread);
HWY_EXPORT(gather);

void spread_charges(const PmeLayout& layout, const PmeCharges& charges, const uint64_t* slices,
                    const Range& wanted, int32_t* const* planes) {
  HWY_DYNAMIC_DISPATCH(spread)(layout, charges, slices, wanted, planes);
}

void gather_forces(const PmeLayout& layout, const PmeGeometry& geometry, const Atoms& atoms,
                   const float* const* potential, int first, int end, GatherSums& sums) {
  HWY_DYNAMIC_DISPATCH(gather)(layout, geometry, atoms, potential, first, end, sums);
}

}  // namespace mdgpu::cpu
#endif
