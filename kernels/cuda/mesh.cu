// PME on the GPU: spread, convert, transform, multiply, transform back, gather.
// An atom's points along z go to neighbouring lanes, so that their memory traffic coalesces.
#include <algorithm>

#include "kernels/cuda/fft.h"

namespace mdgpu::cuda {
namespace {

constexpr int kMeshThreads = 128;
constexpr int kGatherLanes = 4;  // for each atom
// Every block adds to the same three words of net force, so a large system's blocks take turns. Unmeasured.
constexpr int kMostGatherBlocks = 4096;

// An atom's splines, and the grid points that they start at.
template <int Order>
struct Stencil {
  GridOffset x, y, z;
  Spline<Order, float> along_x, along_y, along_z;

  __device__ Stencil(const MeshPoint& point, const Vec3i& size)
      : x(grid_offset(point.fraction.x, size.x)),
        y(grid_offset(point.fraction.y, size.y)),
        z(grid_offset(point.fraction.z, size.z)),
        along_x(x.past),
        along_y(y.past),
        along_z(z.past) {}

  __device__ int index(const Vec3i& size, int i, int j, int k) const {
    return (wrap_once(x.first + i, size.x) * size.y + wrap_once(y.first + j, size.y)) * size.z +
           wrap_once(z.first + k, size.z);
  }
};

// values[k], without sending the array to local memory.
template <int Order>
__device__ float pick(const float (&values)[Order], int k) {
  float value = values[0];
  MDGPU_UNROLL
  for (int other = 1; other < Order; ++other) value = other == k ? values[other] : value;
  return value;
}

template <int Order>
__global__ void __launch_bounds__(kMeshThreads)
    spread_charges(MeshModel model, const MeshPoint* points, int count, int32_t* grid) {
  const auto thread = static_cast<int>(thread_index());
  const int slot = thread / Order, k = thread % Order;
  if (slot >= count) return;
  const MeshPoint point = points[slot];
  if (point.charge == 0) return;
  const Stencil<Order> stencil(point, model.size);
  const float line = point.charge * kGridChargeScale * pick(stencil.along_z.weight, k);
  MDGPU_UNROLL
  for (int i = 0; i < Order; ++i) {
    MDGPU_UNROLL
    for (int j = 0; j < Order; ++j)
      atomicAdd(grid + stencil.index(model.size, i, j, k),
                __float2int_rn(line * stencil.along_x.weight[i] * stencil.along_y.weight[j]));
  }
}

// Also leaves the integers clear for the next step.
__global__ void __launch_bounds__(kMeshThreads) convert_charges(int32_t* charges, float* grid, int count) {
  const int64_t point = thread_index();
  if (point >= count) return;
  grid[point] = static_cast<float>(charges[point]) * (1 / kGridChargeScale);
  charges[point] = 0;
}

struct Moduli {
  const float *x, *y, *z;
};

// The influence function is cheaper to compute than to read, and so a change of cell costs nothing.
__global__ void __launch_bounds__(kMeshThreads)
    apply_influence(MeshModel model, Moduli moduli, const Cell* cell, cufftComplex* waves, MeshSums* totals) {
  const auto index = static_cast<int>(thread_index());
  const int depth = model.spectrum_depth(), z = index % depth, y = index / depth % model.size.y;
  const int x = index / depth / model.size.y;
  MeshSums sums{};
  if (x < model.size.x) {
    const MeshGeometry geometry = MeshGeometry::of(model, *cell);
    const Wave<float> wave(geometry, signed_frequency(x, model.size.x), signed_frequency(y, model.size.y),
                           static_cast<float>(z), index == 0 ? 0 : moduli.x[x] * moduli.y[y] * moduli.z[z]);
    const cufftComplex value = waves[index];
    waves[index] = {value.x * wave.influence, value.y * wave.influence};
    if (totals) {
      const float energy = wave.influence * (square(value.x) + square(value.y)) * wave_share(z, model.size.z);
      sums.energy.add(energy);
      add(sums.virial, wave.virial(geometry, energy).as<double>());
    }
  }
  if (totals) add_block_sums<kMeshThreads>(sums, totals);
}

// The slope of the potential per grid step, summed over the lanes that share the atom.
template <int Order>
__device__ __forceinline__ Vec3f potential_slope(const MeshModel& model, const MeshPoint& point,
                                                 const float* __restrict__ potential) {
  const int part = lane_index() % kGatherLanes;
  Vec3f slope{};
  if (point.charge != 0) {
    const Stencil<Order> stencil(point, model.size);
    for (int k = part; k < Order; k += kGatherLanes) {
      Vec3f sheet{};
      MDGPU_UNROLL
      for (int i = 0; i < Order; ++i) {
        float value = 0, slope_y = 0;
        MDGPU_UNROLL
        for (int j = 0; j < Order; ++j) {
          const float here = potential[stencil.index(model.size, i, j, k)];
          value = mul_add(here, stencil.along_y.weight[j], value);
          slope_y = mul_add(here, stencil.along_y.slope[j], slope_y);
        }
        sheet = {mul_add(value, stencil.along_x.slope[i], sheet.x),
                 mul_add(slope_y, stencil.along_x.weight[i], sheet.y),
                 mul_add(value, stencil.along_x.weight[i], sheet.z)};
      }
      const float weight = pick(stencil.along_z.weight, k);
      slope += each_times(sheet, {weight, weight, pick(stencil.along_z.slope, k)});
    }
  }
  MDGPU_UNROLL
  for (int axis = 0; axis < 3; ++axis) {
    MDGPU_UNROLL
    for (int partner = 1; partner < kGatherLanes; partner *= 2)
      slope[axis] += __shfl_xor_sync(kAllLanes, slope[axis], partner);
  }
  return slope;
}

template <int Order>
__global__ void __launch_bounds__(kMeshThreads)
    gather_forces(MeshModel model, const __grid_constant__ Atoms atoms, const float* __restrict__ potential) {
  constexpr int kBlockAtoms = kMeshThreads / kGatherLanes;
  GatherSums sums{};
  for (int first = blockIdx.x * kBlockAtoms; first < atoms.owned; first += gridDim.x * kBlockAtoms) {
    const int slot = first + static_cast<int>(threadIdx.x) / kGatherLanes;
    const MeshPoint point = slot < atoms.owned ? atoms.mesh_point[slot] : MeshPoint{};
    const Vec3f slope = potential_slope<Order>(model, point, potential);
    if (lane_index() % kGatherLanes > 0 || point.charge == 0) continue;
    const MeshGeometry geometry = MeshGeometry::of(model, atoms.control->cell);
    const auto force = to_fixed<Force>(geometry.force(model, point.charge, slope).as<double>());
    atoms.add_force(slot, force);
    sums.net_force += force;
  }
  add_block_sums<kMeshThreads>(sums, &atoms.control->totals.gather);
}

class GpuMeshForces final : public MeshForces {
 public:
  GpuMeshForces(Backend& backend, const Queue& queue, const MeshModel& model, const Atoms& atoms)
      : queue_(queue),
        model_(model),
        atoms_(atoms),
        charges_(backend, model.size.x * model.size.y * model.size.z),
        grid_(backend, charges_.size()),
        waves_(backend, model.size.x * model.size.y * model.spectrum_depth()),
        forward_(model.size, CUFFT_R2C),
        backward_(model.size, CUFFT_C2R) {
    for (int axis = 0; axis < 3; ++axis)
      moduli_[axis] = Buffer(backend, spline_moduli(model.size[axis], model.order));
  }

  void add_forces(Detail detail) override {
    with_order(model_.order, [&](auto order) { add_forces<decltype(order)::value>(detail); });
  }

 private:
  template <int Order>
  void add_forces(Detail detail) {
    const auto blocks = [](size_t threads) { return divide_up(static_cast<int>(threads), kMeshThreads); };
    Control* control = atoms_.control;
    queue_.launch(spread_charges<Order>, blocks(atoms_.owned * Order), kMeshThreads, model_,
                  atoms_.mesh_point, atoms_.owned, charges_.data());
    queue_.launch(convert_charges, blocks(grid_.size()), kMeshThreads, charges_.data(), grid_.data(),
                  static_cast<int>(grid_.size()));
    forward_.run(queue_, grid_.data(), waves_.data());
    queue_.launch(apply_influence, blocks(waves_.size()), kMeshThreads, model_,
                  Moduli{moduli_[0].data(), moduli_[1].data(), moduli_[2].data()}, &control->cell,
                  waves_.data(), detail >= Detail::virial ? &control->totals.mesh : nullptr);
    backward_.run(queue_, grid_.data(), waves_.data());
    queue_.launch(gather_forces<Order>, std::min(blocks(atoms_.owned * kGatherLanes), kMostGatherBlocks),
                  kMeshThreads, model_, atoms_, grid_.data());
  }

  const Queue& queue_;
  MeshModel model_;
  Atoms atoms_;
  Buffer<int32_t> charges_;
  Buffer<float> grid_;  // the charges, and later the potential
  Buffer<cufftComplex> waves_;
  Buffer<float> moduli_[3];
  FftPlan forward_, backward_;
};

}  // namespace

std::unique_ptr<MeshForces> make_mesh_forces(Backend& backend, const Queue& queue, const MeshModel& model,
                                             const Atoms& atoms) {
  return std::make_unique<GpuMeshForces>(backend, queue, model, atoms);
}

}  // namespace mdgpu::cuda
