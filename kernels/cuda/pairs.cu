// The GPU's pair kernels and the memory of its neighbour list. Each block is a single warp, so that the
// scheduler can balance the clusters freely.
#include <algorithm>

#include "kernels/cuda/pair_loop.h"

namespace mdgpu::cuda {
namespace {

// With this many on a multiprocessor, a thread has 128 registers, of which the cluster's forces take 48.
constexpr int kPairWarps = 16;
// The most warps that share a cluster, unless the tuning says otherwise. Unmeasured.
constexpr int kMostPairShares = 4, kMostSearchShares = 8;

// The kernels with energies, and those of the general form, need more registers.
template <PairForm kForm, Detail kDetail, Tuning::Rounding kRounding = Tuning::kByConstant>
__global__ void __launch_bounds__(kWarp, kDetail == Detail::energy    ? 8
                                         : kForm == PairForm::general ? 12
                                                                      : kPairWarps)
    pair_forces(const __grid_constant__ PairList list, PairSet set, int shares) {
  MDGPU_SHARED(LoopMemory, memory);
  MDGPU_SHARED(SearchMemory, search_memory);
  const Share share{static_cast<int>(blockIdx.x % shares), shares};
  if (list.columns.sets > 1 && set == PairSet::own && threadIdx.x == 0) {
    PairTimes& times = list.atoms.step_state->pair_times;
    if (blockIdx.x == 0) atomic_max(&times.first, nanoseconds());
    if (blockIdx.x == gridDim.x - 1) atomic_max(&times.last, nanoseconds());
  }
  const Range clusters = clusters_of(list.columns, set);
  const int cluster = clusters.first + static_cast<int>(blockIdx.x / shares);
  if (cluster >= clusters.end) return;
  const ListLength length = list.length[cluster];
  const ClusterAtoms own(list.columns, cluster);
  if (own.count == 0 || length.all() == 0) return;
  ClusterLoop<kForm, kDetail, kRounding> loop(list, own, opaque_shared(memory));
  // The vote shows ptxas that the warp stays together, or it would test for divergence throughout the loop.
  if (__all_sync(kAllLanes, length.all() <= list.capacity && loop.is_compact()))
    loop.add_list(list.entries_of(cluster), length, share);
  else  // rare and slow, but exact, so that a list can overflow without the host having to step in
    search_cluster(
        list, cluster, own, share, search_memory, [&](AtomId id) { return list.exclusion_bits(cluster, id); },
        [&](bool found, const Entry& entry) {
          if (found) loop.add_slowly(true, entry, 0);
        });
  loop.finish();
}

// A first capacity for the lists: half of the atoms within range of a cluster at the density of a liquid,
// with room for uneven clusters.
int likely_capacity(double range, int atom_count) {
  constexpr double kAtomsPerVolume = 0.1, kClusterRadius = 3.2, kRoom = 1.3;  // 1/Å³, Å, and a factor
  const double atoms = kRoom * kAtomsPerVolume * 2 * kPi / 3 * pow(range + kClusterRadius, 3);
  return round_up(static_cast<int>(std::min<double>(atoms, atom_count + 1)), kWarp);
}

class GpuPairForces final : public PairForces {
 public:
  GpuPairForces(Backend& backend, const Queue& queue, const Tuning& tuning, const PairModel& model)
      : backend_(backend), queue_(queue), tuning_(tuning) {
    list_.model = model;
    list_.tickets = tickets_.data();
  }

  void bind(const Atoms& atoms, const Columns& columns, const Exclusions& exclusions) override {
    list_.model.exclusions = exclusions;
    list_.atoms = atoms;
    list_.columns = columns;
    length_.reserve(columns.clusters);
    point_at_.reserve(length_.size() * kClusterSize);
    parameters_at_.reserve(point_at_.size());
    column_places_.reserve(columns.sets * columns.bins.shape.x * columns.bins.shape.y);
    list_.column_places = column_places_.data();
    list_.length = length_.data();
    list_.point_at = point_at_.data();
    list_.parameters_at = parameters_at_.data();
    if (list_.capacity == 0) {
      double range = 0;
      backend_.download(&range, &atoms.step_state->list.range, sizeof range);
      backend_.download(&minimising_, &atoms.step_state->minimising, sizeof minimising_);
      list_.capacity = likely_capacity(range, atoms.count);
    }
    reserve();
  }

  void refresh(const Work& /*sort*/) override {
    launch_sort_if_stale(queue_, list_);
    backend_.lap("SortAtoms");
    launch_search_if_stale(queue_, list_, search_warps());
    backend_.lap("SearchPairs");
  }

  void add_forces(Detail detail, PairSet set, const OverlappedWork& /*overlapped*/) override {
    if (minimising_) detail = Detail::energy;  // only that kernel has registers for the walls of clashes.h
    const Range clusters = clusters_of(list_.columns, set);
    const int shares = warps_per_cluster(tuning_.pair_warps, kPairWarps, kMostPairShares);
    list_.census = backend_.profile() ? backend_.profile()->census : nullptr;
    queue_.launch(kernel_for(detail), clusters.size() * shares, kWarp, list_, set, shares);
  }

  bool enlarge(int longest) override {
    if (longest <= list_.capacity) return false;
    backend_.forget_recordings();
    list_.capacity = round_up(longest + longest / 8, kWarp);
    reserve();
    return true;
  }

 private:
  decltype(&pair_forces<PairForm::usual, Detail::forces>) kernel_for(Detail detail) const {
    using enum PairForm;
    const PairForm form = list_.model.form;
    if (detail == Detail::energy)  // Only the general form takes the census.
      return form == usual && !list_.census ? pair_forces<usual, Detail::energy>
                                            : pair_forces<general, Detail::energy>;
    // The virial costs little, so only the usual form has a kernel without it.
    if (form == general) return pair_forces<general, Detail::virial>;
    if (form == two_cutoffs) return pair_forces<two_cutoffs, Detail::virial>;
    if (detail == Detail::virial) return pair_forces<usual, Detail::virial>;
    return tuning_.rounding == Tuning::kByConversion
               ? pair_forces<usual, Detail::forces, Tuning::kByConversion>
               : pair_forces<usual, Detail::forces>;
  }

  // Unless the tuning sets a number, each cluster gets as many warps as fit on the GPU at once.
  int warps_per_cluster(int asked, int per_multiprocessor, int most) const {
    if (asked != Tuning::kAutomatic) return asked;
    return std::clamp(queue_.multiprocessors * per_multiprocessor / std::max(1, list_.columns.clusters.most),
                      1, most);
  }

  int search_warps() const {
    return warps_per_cluster(tuning_.search_warps, kSearchWarps, kMostSearchShares);
  }

  void reserve() {
    const size_t size = length_.size() * list_.capacity;
    if (size <= entries_.size()) return;
    backend_.forget_recordings();
    entries_ = {};
    entries_ = Buffer<Entry>(backend_, size);
    list_.entries = entries_.data();
  }

  Backend& backend_;
  const Queue& queue_;
  const Tuning& tuning_;
  Buffer<Entry> entries_;
  Buffer<ListLength> length_{backend_};
  Buffer<int> column_places_{backend_};
  Buffer<Tickets> tickets_{backend_, 1};
  Buffer<PlacedPoint> point_at_{backend_};
  Buffer<PlacedParameters> parameters_at_{backend_};
  PairList list_{};
  int minimising_ = 0;
};

}  // namespace

std::unique_ptr<PairForces> make_pair_forces(Backend& backend, const Queue& queue, const Tuning& tuning,
                                             const PairModel& model) {
  return std::make_unique<GpuPairForces>(backend, queue, tuning, model);
}

}  // namespace mdgpu::cuda
