// PME on the GPU: spread the charges, convert them to float, transform, multiply by the influence function,
// transform back, and gather the forces. An atom's grid points along z go to neighbouring lanes, so that
// their memory traffic coalesces.
#include <algorithm>
#include <list>

#include "kernels/cuda/fft.h"
#include "kernels/cuda/grid_pieces.h"

namespace mdgpu::cuda {
namespace {

constexpr int kGatherLanes = 4;  // for each atom
// The most blocks on a multiprocessor, of the kernels that loop over the grid and over the atoms. Unmeasured.
constexpr int kGridBlocks = 12, kGatherBlocks = 28;

struct Moduli {
  const float *x, *y, *z;
};

// The influence function is cheaper to compute than to read, and so a change of cell costs nothing.
__global__ void __launch_bounds__(kPmeThreads)
    apply_influence(PmeModel model, const int* own_rows, unsigned rows, Moduli moduli, const Cell* cell,
                    cufftComplex* waves, PmeSums* totals) {
  const PmeGeometry geometry = PmeGeometry::of(model, *cell);
  const unsigned depth = model.size.z / 2 + 1, count = model.size.x * rows * depth;
  PmeSums sums{};
  for (unsigned index = thread_index(); index < count; index += gridDim.x * kPmeThreads) {
    const int x = index / depth / rows, y = own_rows[index / depth % rows], z = index % depth;
    const Vec3i& size = model.size;
    const Vec3i frequency{signed_frequency(x, size.x), signed_frequency(y, size.y),
                          signed_frequency(z, size.z)};
    const Vec3i other{other_frequency(x, size.x), other_frequency(y, size.y), z};
    cufftComplex& stored = waves[(x * model.size.y + y) * depth + z];
    if (!(geometry.line_radius2(static_cast<float>(frequency.y), static_cast<float>(frequency.z)) < 1)) {
      stored = {};
      continue;
    }
    const cufftComplex value = stored;
    const bool takes_mean = geometry.is_skewed() && !(other == frequency);  // see other_frequency
    const float weight = x + y + z == 0 ? 0 : takes_mean ? 0.5F : 1;
    const float modulus = weight * moduli.x[x] * moduli.y[y] * moduli.z[z];
    float influence = 0;
    MDGPU_NO_UNROLL
    for (int turn = 0; turn <= takes_mean; ++turn) {
      const Wave wave(model, geometry, (turn ? other : frequency).as<float>(), modulus);
      influence += wave.influence;
      if (!totals) continue;
      const float energy = wave.influence * (square(value.x) + square(value.y)) * wave_share(z, size.z);
      sums.energy.add(energy);
      add(sums.virial, wave.virial(energy).as<double>());
    }
    stored = {value.x * influence, value.y * influence};
  }
  if (totals) add_block_sums<kPmeThreads>(sums, totals);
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
    const auto force = to_fixed<Force>(geometry.force(model, point.charge, slope));
    sums.net_force += force;
    atoms.add_force(slot, force);
  }
  add_block_sums<kPmeThreads>(sums, &atoms.step_state->totals.gather);
}

int blocks_for(size_t threads) { return divide_up(static_cast<int>(threads), kPmeThreads); }

// cuFFT may round differently for another size of batch, so each slab has plans of its own, even where one
// GPU has several slabs. A grid of one slab takes plans in three dimensions.
struct PlaneSlab {
  PlaneSlab(const PmeModel& model, int index) : first(model.cut(model.size.x, index)) {
    const auto plan = model.slabs == 1 ? &FftPlan::plan_grid : &FftPlan::plan_planes;
    const Vec3i size{model.cut(model.size.x, index + 1) - first, model.size.y, model.size.z};
    (forward.*plan)(size, CUFFT_R2C);
    (backward.*plan)(size, CUFFT_C2R);
  }

  int first;
  FftPlan forward, backward;
};

struct RowSlab {
  RowSlab(const PmeModel& model, int index) : first(model.cut(model.size.y, index)) {
    const int rows = model.cut(model.size.y, index + 1) - first;
    along_x.plan_lines(model.size.x, model.size.y * model.row_length(), rows * model.row_length());
  }

  int first;
  FftPlan along_x;
};

class GpuPmeForces final : public PmeForces {
 public:
  GpuPmeForces(Backend& backend, const Queue& queue, const Tuning& tuning, const PmeModel& model,
               const std::optional<GridInboxes>& inboxes)
      : backend_(backend),
        queue_(queue),
        tuning_(tuning),
        model_(model),
        in_place_(inboxes.has_value()),
        charges_(backend, model.points_in({0, model.size.x}).end),
        peer_charges_{{}, inboxes ? inboxes->charges : nullptr},
        own_grid_(backend, in_place_ ? 0 : charges_.size()),
        own_waves_(backend, model.share.has_slabs() && !in_place_ ? model.size.x * plane_waves() : 0),
        grid_(inboxes ? inboxes->potential : own_grid_.data()),
        waves_(inboxes ? reinterpret_cast<cufftComplex*>(inboxes->waves) : own_waves_.data()),
        rows_(backend, model.rows()) {
    for (int axis = 0; axis < 3; ++axis)
      moduli_[axis] = Buffer(backend, spline_moduli(model.size[axis], model.order));
    for (auto [slab, end] = model.plane_slabs(); slab < end; ++slab) plane_slabs_.emplace_back(model, slab);
    if (model.slabs == 1) return;
    for (const int slab : model.row_slabs()) row_slabs_.emplace_back(model, slab);
  }

  void spread(const PmeCharges& charges, const Range& /*planes*/) override {
    const Tuning::Spreading route = tuning_.spreading_for(charges.count);
    has_floats_ = route == Tuning::kByPlanes && !model_.is_shared;
    if (has_floats_)
      launch_spread_by_planes(queue_, model_, charges, grid_);
    else
      launch_spread(queue_, model_, charges, route == Tuning::kTiled, charges_.data());
    backend_.lap("SpreadCharges");
  }

  void transform_planes(const Cell* /*cell*/) override {
    if (!has_floats_) convert();
    for (const PlaneSlab& slab : plane_slabs_) slab.forward.to_waves(queue_, points_of(slab), waves_of(slab));
    backend_.lap("FourierTransforms");
  }

  void convolve_rows(const Cell* cell, PmeSums* sums) override {
    transform_rows(CUFFT_FORWARD);
    queue_.launch(apply_influence,
                  resident_blocks_for(model_.size.x * rows_.size() * model_.row_length(), kGridBlocks),
                  kPmeThreads, model_, rows_.data(), static_cast<unsigned>(rows_.size()),
                  Moduli{moduli_[0].data(), moduli_[1].data(), moduli_[2].data()}, cell, waves_, sums);
    backend_.lap("ApplyInfluence");
    transform_rows(CUFFT_INVERSE);
  }

  void transform_planes_back() override {
    for (const PlaneSlab& slab : plane_slabs_)
      slab.backward.from_waves(queue_, waves_of(slab), points_of(slab));
    backend_.lap("FourierTransforms");
  }

  void gather(const Atoms& atoms) override {
    with_order(model_.order, [&](auto order) {
      queue_.launch(gather_forces<decltype(order)::value>,
                    resident_blocks_for(atoms.owned * kGatherLanes, kGatherBlocks), kPmeThreads, model_,
                    atoms, grid_);
    });
    backend_.lap("GatherForces");
  }

  PmePotential potential() const override {
    return {grid_, model_.size, model_.order, plane_points(), model_.size.z};
  }

  void pack(GridValues values, const GridPieces& pieces, const Outbox& outbox) override {
    queue_.launch(pack_pieces, sending_blocks(queue_, static_cast<int>(charges_.size() / 8)), kMessageThreads,
                  grid_of(values), pieces, in_place_, outbox);
    backend_.lap("MoveGridPieces");
  }

  void unpack(GridValues values, const GridPieces& pieces, const int32_t* inbox) override {
    if (in_place_ && values == GridValues::charges) peer_charges_.pieces = pieces;
    if (in_place_ || pieces.count.most == 0) return;
    queue_.launch(unpack_pieces, resident_blocks_for(charges_.size() / 8 + 1, kGridBlocks), kPmeThreads,
                  grid_of(values), pieces, inbox);
    backend_.lap("MoveGridPieces");
  }

  void clear_charges() override { charges_.clear(); }

 private:
  int plane_points() const { return model_.size.y * model_.size.z; }
  int plane_waves() const { return model_.size.y * model_.row_length(); }
  float* points_of(const PlaneSlab& slab) const { return grid_ + slab.first * plane_points(); }
  cufftComplex* waves_of(const PlaneSlab& slab) const { return waves_ + slab.first * plane_waves(); }

  WordGrid grid_of(GridValues values) const {
    if (values == GridValues::charges) return {values, model_.size, charges_.data()};
    if (values == GridValues::potential) return {values, model_.size, reinterpret_cast<int32_t*>(grid_)};
    return {
        values, {model_.size.x, model_.size.y, 2 * model_.row_length()}, reinterpret_cast<int32_t*>(waves_)};
  }

  // The conversion may reach into the next rank's planes, whose charges have already been packed and cleared.
  void convert() {
    const Range points = model_.points_in(model_.planes());
    queue_.launch(convert_charges, blocks_for(points.size() / 4), kPmeThreads, model_, points,
                  charges_.data(), peer_charges_, grid_);
    backend_.lap("ConvertCharges");
  }

  // The number of blocks for a kernel whose blocks loop. Fewer blocks save a large system set-up and atomics.
  int resident_blocks_for(size_t threads, int per_multiprocessor) const {
    return std::min(blocks_for(threads), per_multiprocessor * queue_.multiprocessors);
  }

  void transform_rows(int direction) {
    if (row_slabs_.empty()) return;
    for (const RowSlab& slab : row_slabs_) {
      cufftComplex* rows = waves_ + slab.first * model_.row_length();
      slab.along_x.run(queue_, rows, rows, direction);
    }
    backend_.lap("FourierTransforms");
  }

  Backend& backend_;
  const Queue& queue_;
  const Tuning& tuning_;
  PmeModel model_;
  bool in_place_;            // whether the grids lie in GridInboxes
  bool has_floats_ = false;  // whether the last spreading has left its charges as floats
  Buffer<int32_t> charges_;
  PeerCharges peer_charges_;
  Buffer<float> own_grid_;
  Buffer<cufftComplex> own_waves_;
  float* grid_;  // the charges, and later the potential
  cufftComplex* waves_;
  Buffer<int> rows_;  // of this rank
  Buffer<float> moduli_[3];
  std::list<PlaneSlab> plane_slabs_;
  std::list<RowSlab> row_slabs_;
};

}  // namespace

std::unique_ptr<PmeForces> make_pme_forces(Backend& backend, const Queue& queue, const Tuning& tuning,
                                           const PmeModel& model, const std::optional<GridInboxes>& inboxes) {
  return std::make_unique<GpuPmeForces>(backend, queue, tuning, model, inboxes);
}

}  // namespace mdgpu::cuda
