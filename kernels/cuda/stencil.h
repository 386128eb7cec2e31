// An atom on the GPU's PME grid, as spreading and gathering both see it.
#pragma once

#include "kernels/cuda/runtime.h"

namespace mdgpu::cuda {

// Returns values[k] without a variable index, which would move the array from registers to local memory.
template <int Order>
__device__ float pick(const float (&values)[Order], int k) {
  float value = values[0];
  MDGPU_UNROLL
  for (int other = 1; other < Order; ++other) value = other == k ? values[other] : value;
  return value;
}

// An atom's splines, and the grid points that they start at.
template <int Order>
struct Stencil {
  Vec3i size;
  float charge;
  GridOffset x, y, z;
  Spline<Order, float> along_x, along_y, along_z;

  __device__ Stencil(const PmePoint& point, const Vec3i& grid_size)
      : size(grid_size),
        charge(point.charge),
        x(grid_offset(point.fraction.x, size.x)),
        y(grid_offset(point.fraction.y, size.y)),
        z(grid_offset(point.fraction.z, size.z)),
        along_x(x.past),
        along_y(y.past),
        along_z(z.past) {}

  __device__ int32_t charge_at(int i, int j, int k) const {
    return __float2int_rn(charge * kGridChargeScale * pick(along_z.weight, k) * pick(along_x.weight, i) *
                          along_y.weight[j]);
  }

  __device__ int index(int i, int j, int k) const {
    return (wrap_once(x.first + i, size.x) * size.y + wrap_once(y.first + j, size.y)) * size.z +
           wrap_once(z.first + k, size.z);
  }
};

__device__ inline float grid_charge(int32_t units) {
  return static_cast<float>(units) * (1 / kGridChargeScale);
}

// Spreads the charges, adding to the grid.
void launch_spread(const Queue& queue, const PmeModel& model, const PmeCharges& charges, bool by_tiles,
                   int32_t* grid);
// Gives the floats that converting that grid would give. It suits only a small system.
void launch_spread_by_planes(const Queue& queue, const PmeModel& model, const PmeCharges& charges,
                             float* grid);

}  // namespace mdgpu::cuda
