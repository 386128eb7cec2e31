// PME on the GPU: spread the charges, convert them to float, transform, multiply by the influence function,
// transform back, and gather the forces. An atom's grid points along z go to neighbouring lanes, so that
// their memory traffic coalesces.
#include <algorithm>
#include <list>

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
    apply_influence(PmeModel model, Range own_rows, Moduli moduli, const Cell* cell, cufftComplex* waves,
                    PmeSums* totals) {
  const PmeGeometry geometry = PmeGeometry::of(model, *cell);
  const unsigned depth = model.spectrum_depth(), rows = own_rows.size(), count = model.size.x * rows * depth;
  PmeSums sums{};
  for (unsigned index = thread_index(); index < count; index += gridDim.x * kPmeThreads) {
    const int x = index / depth / rows, y = own_rows.first + index / depth % rows, z = index % depth;
    cufftComplex& stored = waves[(x * model.size.y + y) * depth + z];
    const cufftComplex value = stored;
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
    stored = {value.x * influence, value.y * influence};
    if (totals) {
      const float energy = wave.influence * (square(value.x) + square(value.y)) * wave_share(z, model.size.z);
      sums.energy.add(energy);
      add(sums.virial, wave.virial(geometry, energy).as<double>());
    }
  }
  if (totals) add_block_sums<kPmeThreads>(sums, totals);
}

// A warp takes a row of a piece at a time. The size of the grid is in words.
__global__ void __launch_bounds__(kPmeThreads)
    move_pieces(GridMove move, GridPieces pieces, Vec3i size, int32_t* grid, int32_t* message) {
  const int warp = static_cast<int>(thread_index() / kWarp), warps = gridDim.x * kPmeThreads / kWarp;
  for (int k = 0; k < pieces.count; ++k) {
    const GridBox box = pieces.piece[k].box;
    for (int row = warp; row < box.size.x * box.size.y; row += warps) {
      const int x = box.first.x + row / box.size.y, y = wrap_once(box.first.y + row % box.size.y, size.y);
      int32_t* words = message + pieces.piece[k].offset + row * box.size.z;
      for (int z = lane_index(); z < box.size.z; z += kWarp) {
        int32_t& point = grid[(int64_t{x} * size.y + y) * size.z + wrap_once(box.first.z + z, size.z)];
        if (move == GridMove::add_charges) {
          if (words[z] != 0) atomicAdd(&point, words[z]);  // pieces may overlap
        } else if (move == GridMove::unpack_waves || move == GridMove::unpack_potential) {
          point = words[z];
        } else {
          words[z] = point;
          if (move == GridMove::take_charges) point = 0;
        }
      }
    }
  }
}

// The slope of the potential per grid step, summed over the lanes that share the atom.
template <int Order>
__device__ __forceinline__ Vec3f potential_slope(const Vec3i& size, const PmePoint& point,
                                                 const float* __restrict__ potential) {
  const int part = lane_index() % kGatherLanes;
  Vec3f slope{};
  if (point.charge != 0) {
    const Stencil<Order> stencil(point, size);
    for (int k = part; k < Order; k += kGatherLanes) {
      Vec3f sheet{};
      MDGPU_UNROLL
      for (int i = 0; i < Order; ++i) {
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
    gather_forces(PmeModel model, const __grid_constant__ Atoms atoms, const float* __restrict__ potential) {
  constexpr int kBlockAtoms = kPmeThreads / kGatherLanes;
  const int count = atoms.owned;
  GatherSums sums{};
  for (int first = blockIdx.x * kBlockAtoms; first < count; first += gridDim.x * kBlockAtoms) {
    const int slot = first + static_cast<int>(threadIdx.x) / kGatherLanes;
    const PmePoint point = slot < count ? atoms.pme_point[slot] : PmePoint{};
    const Vec3f slope = potential_slope<Order>(model.size, point, potential);
    if (lane_index() % kGatherLanes > 0 || point.charge == 0) continue;
    const PmeGeometry geometry = PmeGeometry::of(model, atoms.step_state->cell);
    const auto force = to_fixed<Force>(geometry.force(model, point.charge, slope).as<double>());
    sums.net_force += force;
    atoms.add_force(slot, force);
  }
  add_block_sums<kPmeThreads>(sums, &atoms.step_state->totals.gather);
}

int blocks_for(size_t threads) { return divide_up(static_cast<int>(threads), kPmeThreads); }

// The transforms of one slab. cuFFT may round differently for another size of batch, so each slab has plans
// of its own, even where one GPU has several slabs. A grid of one slab takes plans in three dimensions.
struct Slab {
  Slab(const PmeModel& model, int index)
      : planes(model.planes({index, index + 1})), rows(model.rows({index, index + 1})) {
    const auto plan = model.slabs == 1 ? &FftPlan::plan_grid : &FftPlan::plan_planes;
    (forward.*plan)({planes.size(), model.size.y, model.size.z}, CUFFT_R2C);
    (backward.*plan)({planes.size(), model.size.y, model.size.z}, CUFFT_C2R);
    const int depth = model.spectrum_depth();
    if (model.slabs > 1) along_x.plan_lines(model.size.x, model.size.y * depth, rows.size() * depth);
  }

  Range planes, rows;
  FftPlan forward, backward, along_x;
};

class GpuPmeForces final : public PmeForces {
 public:
  GpuPmeForces(Backend& backend, const Queue& queue, const Tuning& tuning, const PmeModel& model)
      : backend_(backend),
        queue_(queue),
        tuning_(tuning),
        model_(model),
        charges_(backend, round_up(model.size.x * plane_points(), 4)),
        grid_(backend, charges_.size()),
        waves_(backend, model.own_slabs.size() > 0 ? model.size.x * plane_waves() : 0) {
    for (int axis = 0; axis < 3; ++axis)
      moduli_[axis] = Buffer(backend, spline_moduli(model.size[axis], model.order));
    for (auto [slab, end] = model.own_slabs; slab < end; ++slab) slabs_.emplace_back(model, slab);
  }

  void spread(const Atoms& atoms, const Range& /*planes*/) override {
    launch_spread(queue_, model_, atoms, tuning_.spreads_by_tiles(atoms.owned), charges_.data());
    backend_.lap("SpreadCharges");
  }

  // The conversion may reach into the next rank's planes, whose charges have already been taken.
  void transform_planes() override {
    const Range planes = model_.planes(model_.own_slabs);
    const int first = planes.first * plane_points() / 4,
              quads = divide_up(planes.end * plane_points(), 4) - first;
    queue_.launch(convert_charges, blocks_for(quads), kPmeThreads,
                  reinterpret_cast<int4*>(charges_.data()) + first,
                  reinterpret_cast<float4*>(grid_.data()) + first, quads);
    backend_.lap("ConvertCharges");
    for (const Slab& slab : slabs_) slab.forward.to_waves(queue_, points_of(slab), waves_of(slab));
    backend_.lap("FourierTransforms");
  }

  void convolve_rows(Detail detail, StepState* step_state) override {
    const Range rows = model_.rows(model_.own_slabs);
    transform_rows(CUFFT_FORWARD);
    queue_.launch(
        apply_influence, resident_blocks_for(model_.size.x * rows.size() * model_.spectrum_depth(), 12),
        kPmeThreads, model_, rows, Moduli{moduli_[0].data(), moduli_[1].data(), moduli_[2].data()},
        &step_state->cell, waves_.data(), detail >= Detail::virial ? &step_state->totals.pme : nullptr);
    backend_.lap("ApplyInfluence");
    transform_rows(CUFFT_INVERSE);
  }

  void transform_planes_back(const StepState* /*step_state*/) override {
    for (const Slab& slab : slabs_) slab.backward.from_waves(queue_, waves_of(slab), points_of(slab));
    backend_.lap("FourierTransforms");
  }

  void gather(const Atoms& atoms) override {
    with_order(model_.order, [&](auto order) {
      queue_.launch(gather_forces<decltype(order)::value>,
                    resident_blocks_for(atoms.owned * kGatherLanes, 28), kPmeThreads, model_, atoms,
                    grid_.data());
    });
    backend_.lap("GatherForces");
  }

  void move(GridMove move, const GridPieces& pieces, int32_t* message) override {
    if (pieces.count.most == 0) return;
    const bool is_waves = move == GridMove::pack_waves || move == GridMove::unpack_waves;
    void* grid = is_waves                        ? waves_.data()
                 : move <= GridMove::add_charges ? static_cast<void*>(charges_.data())
                                                 : grid_.data();
    queue_.launch(move_pieces, resident_blocks_for(charges_.size() / 8 + 1, 12), kPmeThreads, move, pieces,
                  Vec3i{model_.size.x, model_.size.y, is_waves ? words_in_row_of_waves() : model_.size.z},
                  static_cast<int32_t*>(grid), message);
    backend_.lap("MoveGridPieces");
  }

  int words_in_row_of_waves() const override { return 2 * model_.spectrum_depth(); }
  void clear_charges() override { charges_.clear(); }

 private:
  int plane_points() const { return model_.size.y * model_.size.z; }
  int plane_waves() const { return model_.size.y * model_.spectrum_depth(); }
  float* points_of(const Slab& slab) const { return grid_.data() + slab.planes.first * plane_points(); }
  cufftComplex* waves_of(const Slab& slab) const { return waves_.data() + slab.planes.first * plane_waves(); }

  // The number of blocks for a kernel whose blocks loop. Fewer blocks save a large system set-up and atomics.
  int resident_blocks_for(size_t threads, int per_multiprocessor) const {
    return std::min(blocks_for(threads), per_multiprocessor * queue_.multiprocessors);
  }

  void transform_rows(int direction) {
    if (model_.slabs == 1) return;
    for (const Slab& slab : slabs_) {
      cufftComplex* rows = waves_.data() + slab.rows.first * model_.spectrum_depth();
      slab.along_x.run(queue_, rows, rows, direction);
    }
    backend_.lap("FourierTransforms");
  }

  Backend& backend_;
  const Queue& queue_;
  Tuning tuning_;
  PmeModel model_;
  Buffer<int32_t> charges_;
  Buffer<float> grid_;  // the charges, and later the potential
  Buffer<cufftComplex> waves_;
  Buffer<float> moduli_[3];
  std::list<Slab> slabs_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, const Queue& queue, const Tuning& tuning,
                                           const PmeModel& model) {
  return std::make_unique<GpuPmeForces>(backend, queue, tuning, model);
}

}  // namespace mdgpu::cuda
