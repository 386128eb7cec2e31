// Spreading, the influence function and gathering, in SIMD. An atom's points along z go four to a vector.
#include "kernels/cpu/mesh_loops.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/mesh_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

using Four = hn::Vec<FourFloats>;

// The splines of up to kLanes atoms, which are computed together.
template <int Order>
class SplineBatch {
 public:
  static constexpr int kVectors = divide_up(Order, 4);

  void set(int lane, const MeshPoint& point, const Vec3i& size) {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const GridOffset offset = grid_offset(point.fraction[axis], size[axis]);
      first[lane][axis] = offset.first;
      past_[axis][lane] = offset.past;
    }
    charge[lane] = point.charge;
  }

  template <bool kSlopes>
  void compute() {
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Spline<Order, Pack<1>> spline(Pack<1>(hn::LoadU(Floats(), past_[axis])));
      store(spline.weight, weight[axis]);
      if constexpr (kSlopes) store(spline.slope, slope[axis]);
    }
  }

  Vec3i first[kLanes];
  float charge[kLanes];
  // By axis, atom and point, with zeros after the last point.
  float weight[3][kLanes][4 * kVectors], slope[3][kLanes][4 * kVectors];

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

  float past_[3][kLanes] = {};
};

template <int Order>
void spread_batch(const MeshLayout layout, SplineBatch<Order>& batch, int count, int first_x, int end_x,
                  int32_t* grid) {
  constexpr int kVectors = SplineBatch<Order>::kVectors;
  const FourFloats d;
  const Vec3i size = layout.model.size;
  batch.template compute<false>();
  for (int atom = 0; atom < count; ++atom) {
    const Vec3i first = batch.first[atom];
    Four sheet[Order][kVectors];
    int row[Order];
    MDGPU_UNROLL
    for (int j = 0; j < Order; ++j) {
      row[j] = wrap_once(first.y + j, size.y) * layout.row + first.z;
      MDGPU_UNROLL
      for (int k = 0; k < kVectors; ++k)
        sheet[j][k] = hn::LoadU(d, batch.weight[2][atom] + 4 * k) * hn::Set(d, batch.weight[1][atom][j]);
    }
    const float charge = batch.charge[atom] * kGridChargeScale;
    MDGPU_UNROLL
    for (int i = 0; i < Order; ++i) {
      const int x = wrap_once(first.x + i, size.x);
      if (x < first_x || x >= end_x) continue;
      const Four share = hn::Set(d, charge * batch.weight[0][atom][i]);
      int32_t* plane = grid + x * layout.plane();
      MDGPU_UNROLL
      for (int j = 0; j < Order; ++j) {
        MDGPU_UNROLL
        for (int k = 0; k < kVectors; ++k) {
          int32_t* points = plane + row[j] + 4 * k;
          hn::StoreU(hn::LoadU(FourInts(), points) + nearest_int(sheet[j][k] * share), FourInts(), points);
        }
      }
    }
  }
}

template <int Order>
HWY_FLATTEN void spread_all(const MeshLayout& layout, const Atoms& atoms, int first_x, int end_x,
                            int32_t* grid) {
  const Vec3i size = layout.model.size;
  SplineBatch<Order> batch;
  int count = 0;
  for (int slot = 0; slot < atoms.owned; ++slot) {
    const MeshPoint& point = atoms.mesh_point[slot];
    const int last = grid_offset(point.fraction.x, size.x).first + Order - 1;
    const int past_first = last < first_x ? last + size.x - first_x : wrap_once(last - first_x, size.x);
    if (past_first >= end_x - first_x + Order - 1 || point.charge == 0) continue;
    batch.set(count++, point, size);
    if (count == kLanes) spread_batch(layout, batch, std::exchange(count, 0), first_x, end_x, grid);
  }
  spread_batch(layout, batch, count, first_x, end_x, grid);
}

// The slope of the potential per grid step.
template <int Order>
Vec3f potential_slope(const MeshLayout& layout, const SplineBatch<Order>& batch, int atom,
                      const float* potential) {
  const FourFloats d;
  const Vec3i size = layout.model.size, first = batch.first[atom];
  Four sum_x = hn::Zero(d), sum_y = sum_x, sum_z = sum_x;
  MDGPU_UNROLL
  for (int k = 0; k < Order; k += 4) {
    Four along_x = hn::Zero(d), along_y = along_x, value = along_x;
    MDGPU_UNROLL
    for (int i = 0; i < Order; ++i) {
      const float* plane = potential + wrap_once(first.x + i, size.x) * layout.plane() + first.z + k;
      Four plane_value = hn::Zero(d), plane_slope = plane_value;
      MDGPU_UNROLL
      for (int j = 0; j < Order; ++j) {
        const Four points = hn::LoadU(d, plane + wrap_once(first.y + j, size.y) * layout.row);
        plane_value = hn::MulAdd(points, hn::Set(d, batch.weight[1][atom][j]), plane_value);
        plane_slope = hn::MulAdd(points, hn::Set(d, batch.slope[1][atom][j]), plane_slope);
      }
      along_x = hn::MulAdd(plane_value, hn::Set(d, batch.slope[0][atom][i]), along_x);
      along_y = hn::MulAdd(plane_slope, hn::Set(d, batch.weight[0][atom][i]), along_y);
      value = hn::MulAdd(plane_value, hn::Set(d, batch.weight[0][atom][i]), value);
    }
    sum_x = hn::MulAdd(along_x, hn::LoadU(d, batch.weight[2][atom] + k), sum_x);
    sum_y = hn::MulAdd(along_y, hn::LoadU(d, batch.weight[2][atom] + k), sum_y);
    sum_z = hn::MulAdd(value, hn::LoadU(d, batch.slope[2][atom] + k), sum_z);
  }
  return {sum_of(d, sum_x), sum_of(d, sum_y), sum_of(d, sum_z)};
}

template <int Order>
HWY_FLATTEN void gather_all(const MeshLayout layout, const MeshGeometry geometry, const Atoms atoms,
                            const float* potential, int first, int end, GatherSums& sums) {
  SplineBatch<Order> batch;
  Vec3<Force> net{};
  while (first < end) {
    int slot[kLanes], count = 0;
    for (; first < end && count < kLanes; ++first) {
      batch.set(count, atoms.mesh_point[first], layout.model.size);
      slot[count] = first;
      count += atoms.mesh_point[first].charge != 0;
    }
    batch.template compute<true>();
    for (int atom = 0; atom < count; ++atom) {
      const auto force =
          geometry.force(layout.model, batch.charge[atom], potential_slope(layout, batch, atom, potential));
      atoms.set_force(slot[atom], atoms.force_on(slot[atom]) + force);
      net += force;
    }
  }
  sums.net_force += net;
}

}  // namespace

void spread(const MeshLayout& layout, const Atoms& atoms, int first_x, int end_x, int32_t* grid) {
  with_order(layout.model.order,
             [&](auto order) { spread_all<order()>(layout, atoms, first_x, end_x, grid); });
}

void gather(const MeshLayout& layout, const MeshGeometry& geometry, const Atoms& atoms,
            const float* potential, int first, int end, GatherSums& sums) {
  with_order(layout.model.order,
             [&](auto order) { gather_all<order()>(layout, geometry, atoms, potential, first, end, sums); });
}

HWY_FLATTEN void influence(const MeshModel& model, const MeshGeometry& geometry, const WaveRows& rows,
                           MeshSums* sums) {
  const Floats d;
  const int frequency_y = signed_frequency(rows.y, model.size.y);
  for (int x = 0; x < model.size.x; ++x) {
    Pack<1> energy(0.0F);
    Vec3<Pack<1>> virial{energy, energy, energy};
    for (int z = 0; z < model.spectrum_depth(); z += kLanes) {
      const FloatVector frequency_z = hn::Iota(d, 0) + hn::Set(d, static_cast<float>(z));
      FloatVector moduli =
          hn::LoadU(d, rows.moduli_z + z) * hn::Set(d, rows.moduli_x[x] * rows.moduli_y[rows.y]);
      if (x == 0 && rows.y == 0) moduli = hn::IfThenZeroElse(frequency_z == hn::Zero(d), moduli);
      const Wave wave(geometry, signed_frequency(x, model.size.x), frequency_y, Pack<1>(frequency_z),
                      Pack<1>(moduli));
      float* values = rows.values + 2 * (x * rows.row + z);
      FloatVector real, imaginary;
      hn::LoadInterleaved2(d, values, real, imaginary);
      hn::StoreInterleaved2(real * wave.influence.v[0], imaginary * wave.influence.v[0], d, values);
      if (!sums) continue;
      const Pack<1> term =
          wave.influence * Pack<1>((real * real + imaginary * imaginary) * hn::LoadU(d, rows.share_z + z));
      energy = energy + term;
      virial += wave.virial(geometry, term);
    }
    if (!sums) continue;
    sums->energy.add(sum_of(d, energy.v[0]));
    add(sums->virial, {sum_of(d, virial.x.v[0]), sum_of(d, virial.y.v[0]), sum_of(d, virial.z.v[0])});
  }
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

HWY_EXPORT(spread);
HWY_EXPORT(influence);
HWY_EXPORT(gather);

void spread_charges(const MeshLayout& layout, const Atoms& atoms, int first_x, int end_x, int32_t* grid) {
  HWY_DYNAMIC_DISPATCH(spread)(layout, atoms, first_x, end_x, grid);
}

void apply_influence(const MeshModel& model, const MeshGeometry& geometry, const WaveRows& rows,
                     MeshSums* sums) {
  HWY_DYNAMIC_DISPATCH(influence)(model, geometry, rows, sums);
}

void gather_forces(const MeshLayout& layout, const MeshGeometry& geometry, const Atoms& atoms,
                   const float* potential, int first, int end, GatherSums& sums) {
  HWY_DYNAMIC_DISPATCH(gather)(layout, geometry, atoms, potential, first, end, sums);
}

}  // namespace mdgpu::cpu
#endif
