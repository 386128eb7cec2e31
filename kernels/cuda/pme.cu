// PME on the GPU: spread the charges, convert them to float, transform, multiply by the influence function,
// transform back, and gather the forces. An atom's grid points along z go to neighbouring lanes, so that
// their memory traffic coalesces.
#include <algorithm>

#include "kernels/cuda/fft.h"
#include "kernels/cuda/stencil.h"

namespace mdgpu::cuda {
namespace {

constexpr int kPmeThreads = 128;
constexpr int kGatherLanes = 4;  // for each atom

// Converts the integer grid to floats, four points to a thread, and clears the integers for the next step.
__global__ void __launch_bounds__(kPmeThreads) convert_charges(int4* charges, float4* grid, int count) {
  const int64_t quad = thread_index();
  if (quad >= count) return;
  const int4 q = charges[quad];
  const auto charge = [](int units) { return static_cast<float>(units) * (1 / kGridChargeScale); };
  grid[quad] = {charge(q.x), charge(q.y), charge(q.z), charge(q.w)};
  charges[quad] = {};
}

struct Moduli {
  const float *x, *y, *z;
};

// The influence function is cheaper to compute than to read, and so a change of cell costs nothing.
__global__ void __launch_bounds__(kPmeThreads)
    apply_influence(Slab slab, Moduli moduli, const Cell* cell, cufftComplex* waves, PmeSums* totals) {
  const PmeModel& model = slab.model;
  const PmeGeometry geometry = PmeGeometry::of(model, *cell);
  const unsigned depth = model.spectrum_depth(), rows = slab.rows.size(), count = model.size.x * rows * depth;
  PmeSums sums{};
  for (unsigned index = thread_index(); index < count; index += gridDim.x * kPmeThreads) {
    const cufftComplex value = waves[index];
    const int x = index / depth / rows, y = slab.rows.first + index / depth % rows, z = index % depth;
    const float modulus = x + y + z == 0 ? 0 : moduli.x[x] * moduli.y[y] * moduli.z[z];
    const auto wave_at = [&](int at_x, int at_y) {
      return Wave<float>(geometry, signed_frequency(at_x, model.size.x), signed_frequency(at_y, model.size.y),
                         static_cast<float>(z), modulus);
    };
    const Wave<float> wave = wave_at(x, y);
    float influence = wave.influence;
    if (geometry.is_skewed() && stores_mirror_images(z, model.size.z))
      influence = (influence + wave_at(wrap_once(model.size.x - x, model.size.x),
                                       wrap_once(model.size.y - y, model.size.y))
                                   .influence) /
                  2;
    waves[index] = {value.x * influence, value.y * influence};
    if (totals) {
      const float energy = wave.influence * (square(value.x) + square(value.y)) * wave_share(z, model.size.z);
      sums.energy.add(energy);
      add(sums.virial, wave.virial(geometry, energy).as<double>());
    }
  }
  if (totals) add_block_sums<kPmeThreads>(sums, totals);
}

// Copies waves between this rank's planes and its messages to or from the slabs of rows. Each message is
// indexed [x][that slab's y][z].
__global__ void __launch_bounds__(kPmeThreads)
    shuffle_waves(Slab slab, cufftComplex* planes, cufftComplex* messages, bool to_messages) {
  const PmeModel& model = slab.model;
  const auto index = static_cast<int>(thread_index());
  const int depth = model.spectrum_depth(), z = index % depth, y = index / depth % model.size.y;
  const int x = index / depth / model.size.y;
  if (x >= slab.planes.size()) return;
  const Range rows = model.rows(static_cast<int>((int64_t{y + 1} * model.slabs - 1) / model.size.y));
  cufftComplex& packed =
      messages[(rows.first * slab.planes.size() + x * rows.size() + y - rows.first) * depth + z];
  if (to_messages)
    packed = planes[index];
  else
    planes[index] = packed;
}

// The slope of the potential per grid step, summed over the lanes that share the atom.
template <int Order>
__device__ __forceinline__ Vec3f potential_slope(const Slab& slab, const PmePoint& point,
                                                 const float* __restrict__ potential) {
  const int part = lane_index() % kGatherLanes;
  Vec3f slope{};
  if (point.charge != 0) {
    const Stencil<Order> stencil(point, slab);
    for (int k = part; k < Order; k += kGatherLanes) {
      Vec3f sheet{};
      MDGPU_UNROLL
      for (int i = 0; i < Order; ++i) {
        if (!stencil.has_plane(i)) continue;
        float value = 0, slope_y = 0;
        MDGPU_UNROLL
        for (int j = 0; j < Order; ++j) {
          const float here = potential[stencil.index(i, j, k)];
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
__global__ void __launch_bounds__(kPmeThreads)
    gather_forces(Slab slab, const __grid_constant__ PmeCharges charges,
                  const float* __restrict__ potential) {
  constexpr int kBlockAtoms = kPmeThreads / kGatherLanes;
  GatherSums sums{};
  for (int first = blockIdx.x * kBlockAtoms; first < charges.count; first += gridDim.x * kBlockAtoms) {
    const int slot = first + static_cast<int>(threadIdx.x) / kGatherLanes;
    const PmePoint point = slot < charges.count ? charges.point[slot] : PmePoint{};
    const Vec3f slope = potential_slope<Order>(slab, point, potential);
    if (lane_index() % kGatherLanes > 0 || slot >= charges.count) continue;
    const PmeGeometry geometry = PmeGeometry::of(slab.model, charges.atoms.step_state->cell);
    const Vec3f force = geometry.force(slab.model, point.charge, slope);
    const auto fixed = to_fixed<Force>(force.as<double>());
    sums.net_force += fixed;
    if (charges.reply)
      charges.reply[slot] = force;
    else if (point.charge != 0)
      charges.atoms.add_force(slot, fixed);
  }
  add_block_sums<kPmeThreads>(sums, charges.net);
}

int blocks_for(size_t threads) { return divide_up(static_cast<int>(threads), kPmeThreads); }

class GpuPmeForces final : public PmeForces {
 public:
  GpuPmeForces(Backend& backend, const Queue& queue, const Tuning& tuning, const PmeModel& model,
               Transposer* transposer)
      : backend_(backend),
        queue_(queue),
        tuning_(tuning),
        slab_{model, model.planes(model.slab), model.rows(model.slab)},
        transposer_(model.slabs > 1 ? transposer : nullptr),
        charges_(backend, round_up(slab_.planes.size() * model.size.y * model.size.z, 4)),
        grid_(backend, charges_.size()),
        waves_(backend, slab_.planes.size() * model.size.y * model.spectrum_depth()) {
    for (int axis = 0; axis < 3; ++axis)
      moduli_[axis] = Buffer(backend, spline_moduli(model.size[axis], model.order));
    if (!transposer_) {
      forward_.plan_grid(model.size, CUFFT_R2C);
      backward_.plan_grid(model.size, CUFFT_C2R);
      return;
    }
    boxes_ = prepare_transposes(*transposer_, model, model.spectrum_depth() * sizeof(cufftComplex));
    forward_.plan_planes({slab_.planes.size(), model.size.y, model.size.z}, CUFFT_R2C);
    backward_.plan_planes({slab_.planes.size(), model.size.y, model.size.z}, CUFFT_C2R);
    along_x_.plan_lines(model.size.x, slab_.rows.size() * model.spectrum_depth());
  }

  void add_forces(Detail detail, const PmeCharges& charges) override {
    launch_spread(queue_, slab_, charges, tuning_.spreads_by_tiles(charges.count), charges_.data());
    backend_.lap("SpreadCharges");
    const int quads = static_cast<int>(grid_.size() / 4);
    queue_.launch(convert_charges, blocks_for(quads), kPmeThreads, reinterpret_cast<int4*>(charges_.data()),
                  reinterpret_cast<float4*>(grid_.data()), quads);
    backend_.lap("ConvertCharges");
    forward_.to_waves(queue_, grid_.data(), waves_.data());
    backend_.lap("FourierTransforms");
    if (transposer_)
      convolve_rows(detail, charges.atoms.step_state);
    else
      multiply(waves_.data(), detail, charges.atoms.step_state);
    backend_.lap("ApplyInfluence");
    backward_.from_waves(queue_, waves_.data(), grid_.data());
    backend_.lap("FourierTransforms");
    with_order(slab_.model.order, [&](auto order) {
      queue_.launch(gather_forces<decltype(order)::value>,
                    resident_blocks_for(charges.count * kGatherLanes, 28), kPmeThreads, slab_, charges,
                    grid_.data());
    });
    backend_.lap("GatherForces");
  }

 private:
  // The number of blocks for a kernel whose blocks loop. Fewer blocks save a large system set-up and atomics.
  int resident_blocks_for(size_t threads, int per_multiprocessor) const {
    return std::min(blocks_for(threads), per_multiprocessor * queue_.multiprocessors);
  }

  void multiply(cufftComplex* waves, Detail detail, StepState* step_state) {
    const PmeModel& model = slab_.model;
    queue_.launch(apply_influence,
                  resident_blocks_for(model.size.x * slab_.rows.size() * model.spectrum_depth(), 12),
                  kPmeThreads, slab_, Moduli{moduli_[0].data(), moduli_[1].data(), moduli_[2].data()},
                  &step_state->cell, waves, detail >= Detail::virial ? &step_state->totals.pme : nullptr);
  }

  // Finishes the transform along x, which needs every rank's planes, multiplies by the influence function,
  // and transforms back along x.
  void convolve_rows(Detail detail, StepState* step_state) {
    const auto in = [](std::byte* box) { return reinterpret_cast<cufftComplex*>(box); };
    cufftComplex* rows = in(boxes_.to_planes.out);
    queue_.launch(shuffle_waves, blocks_for(waves_.size()), kPmeThreads, slab_, waves_.data(),
                  in(boxes_.to_rows.out), true);
    transposer_->to_rows();
    along_x_.run(queue_, in(boxes_.to_rows.in), rows, CUFFT_FORWARD);
    multiply(rows, detail, step_state);
    along_x_.run(queue_, rows, rows, CUFFT_INVERSE);
    transposer_->to_planes();
    queue_.launch(shuffle_waves, blocks_for(waves_.size()), kPmeThreads, slab_, waves_.data(),
                  in(boxes_.to_planes.in), false);
  }

  Backend& backend_;
  const Queue& queue_;
  Tuning tuning_;
  Slab slab_;
  Transposer* transposer_;
  Transposer::Boxes boxes_{};
  Buffer<int32_t> charges_;
  Buffer<float> grid_;  // the charges, and later the potential
  Buffer<cufftComplex> waves_;
  Buffer<float> moduli_[3];
  FftPlan forward_, backward_, along_x_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, const Queue& queue, const Tuning& tuning,
                                           const PmeModel& model, Transposer* transposer) {
  return std::make_unique<GpuPmeForces>(backend, queue, tuning, model, transposer);
}

}  // namespace mdgpu::cuda
