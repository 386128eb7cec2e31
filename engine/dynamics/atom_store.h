// Owns the arrays of a process's atoms in a back end's memory, and keeps them sorted in space.
#pragma once

#include "engine/system/state.h"
#include "kernels/backend.h"
#include "kernels/decomposition/migration.h"
#include "kernels/integrate/molecules.h"

namespace mdgpu {

// The arrays of a counting sort.
class BinStore {
 public:
  explicit BinStore(Backend& backend)
      : backend_(backend), population_(backend), start_(backend), ticket_(backend) {}

  // For this many items, over several sets of bins.
  void lay_out(const Vec3i& shape, int sets, int items);
  Bins bins() const { return {shape_, population_.data(), start_.data(), ticket_.data()}; }
  void clear() { population_.clear(); }
  void accumulate() {
    backend_.prefix_sums(population_.data(), start_.data(), count_ + 1);
    backend_.lap("PrefixSums");
  }
  // How many were entered before this bin. It waits for the back end.
  int read_start(int bin) const { return start_.download(bin, 1)[0]; }

  // Columns that hold eight atoms in a cube, with that many bins to a cube.
  static Vec3i shape_for(const Vec3i& extent, double volume_per_atom, int bins_per_cube);

 private:
  Backend& backend_;
  Vec3i shape_{};
  int count_ = 0;
  Buffer<int> population_, start_;
  Buffer<BinTicket> ticket_;
};

class AtomStore {
 public:
  // Takes the groups whose first atom `is_own`, or all if that is empty.
  AtomStore(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
            const std::function<bool(const Vec3d&)>& is_own);

  Atoms atoms() const;
  ConstraintGroups groups() const;
  Molecules molecules() const { return {atoms(), groups(), molecule_masses_.data(), centre_sums_.data()}; }
  Buffer<CentreSums>& centre_sums() { return centre_sums_; }
  StepState* step_state() const { return step_state_.data(); }
  TrialCopy trial_copy(bool undo) const {
    return {atoms(), spare_position_.data(), spare_force_.data(), undo};
  }
  // For a value of each owned atom, which lasts until the next sort.
  Vec3d* export_room() const { return spare_velocity_.data(); }

  void clear_forces();
  void sort_groups();
  // Takes the state's positions, velocities, cell, step count and coupling memory, and forgets any fault. A
  // sort must follow.
  void load(const State& state);

  // These two may move the arrays. The forces must be clear.
  void set_halo(int count);
  // Takes in these groups, drops those that have left, and sorts. There must be no halo.
  void regroup(const MigratingGroup* arrivals, int arrival_count, int leaver_count);

  // These wait for the back end.
  StepState read_step_state() const { return step_state_.download()[0]; }
  // The values of the owned atoms, from those of all.
  std::vector<Vec3d> in_slot_order(const std::vector<Vec3d>& by_id) const;
  // Only for a store that owns every atom.
  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) const;

 private:
  void reserve(int slots, int groups);

  Backend& backend_;
  int owned_ = 0, halo_ = 0, group_count_ = 0;
  Buffer<StepState> step_state_;
  Buffer<Vec3d> position_{backend_}, velocity_{backend_};
  Buffer<AtomParameters> parameters_{backend_};
  Buffer<int> slot_by_id_;
  Buffer<PairAtom> pair_atom_{backend_};
  Buffer<PmePoint> pme_point_{backend_};
  Buffer<Anchor> anchor_{backend_};
  Buffer<Force> force_{backend_};
  Buffer<ConstraintGroup> groups_{backend_};
  Buffer<GroupShape> shapes_;
  Buffer<int> sites_of_kind_;
  Buffer<double> molecule_masses_;
  Buffer<CentreSums> centre_sums_;

  Vec3i bin_shape_{};
  int bundle_ = 1;
  BinStore group_bins_{backend_};
  Buffer<int> sorted_slots_{backend_, 1};
  // Room for copies, whose contents last only through one sort, trial or download.
  Buffer<Vec3d> spare_position_{backend_}, spare_velocity_{backend_};
  Buffer<Vec3<Force>> spare_force_{backend_};
  Buffer<AtomParameters> spare_parameters_{backend_};
  Buffer<ConstraintGroup> spare_groups_{backend_};
};

}  // namespace mdgpu
