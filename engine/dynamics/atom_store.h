// Owns the per-atom arrays of one rank in a back end's memory, and keeps them sorted in space.
//
// An atom's index in these arrays is its slot, which changes at every sort. The atoms that the rank moves
// (owns) come first, in whole constraint groups. The halo follows: atoms of other ranks that are needed here
// to compute forces.
#pragma once

#include "engine/system/state.h"
#include "kernels/backend.h"
#include "kernels/decomposition/migration.h"
#include "kernels/integrate/molecules.h"

namespace mdgpu {

// A cell is always wider than two cutoffs, so with this limit on the skin the neighbour list never reaches
// past the next periodic copy of the brick (see pair_store.h).
inline double list_range(double cutoff, double skin) { return cutoff + fmin(skin, 0.99 * cutoff); }

// The arrays of a counting sort of items into spatial bins.
class BinStore {
 public:
  explicit BinStore(Backend& backend)
      : backend_(backend), population_(backend), start_(backend), ticket_(backend) {}

  // Makes room for `items` items, and for `sets` grids of bins with this shape.
  void lay_out(const Vec3i& shape, int sets, int items);
  Bins bins() const { return {shape_, population_.data(), start_.data(), ticket_.data()}; }
  void clear() { population_.clear(); }
  void accumulate() {
    backend_.prefix_sums(population_.data(), start_.data(), count_ + 1);
    backend_.lap("PrefixSums");
  }

  // Divides `extent` (lattice points) into cubes of about eight atoms, and each cube into `bins_per_cube`
  // layers along z. Returns the number of bins along each axis.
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
  // Takes the constraint groups whose first atom passes `is_own`, or all groups if no test is given.
  AtomStore(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
            const std::function<bool(const Vec3d&)>& is_own);

  // On a GPU, the host sees only upper limits for the counts in a domain's Atoms. These two are exact.
  int owned() const { return owned_.value(); }
  int halo() const { return count_.value() - owned(); }
  Atoms atoms() const;
  // The atoms with a second array of forces, which exists only under ForceSettings::separates_dihedrals.
  // Whoever reads it must clear it.
  Atoms dihedral_forces() const;
  ConstraintGroups groups() const;
  // There are two sets of sums for the molecules' centres: from before a step moves the atoms, and from
  // after.
  enum When { kBefore, kAfter };
  Molecules molecules(When when) const {
    return {atoms(), groups(), molecule_masses_.data(), centre_sums(when).data()};
  }
  std::span<CentreSums> centre_sums(When when) const {
    return {centre_sums_.data() + when * molecule_masses_.size(), molecule_masses_.size()};
  }
  StepState* step_state() const { return step_state_.data(); }
  TrialCopy trial_copy(bool undo) const {
    return {atoms(), spare_position_.data(), spare_force_.data(), undo};
  }
  // Scratch space for one vector per owned atom, such as its force. The next sort overwrites it.
  Vec3d* export_buffer() const { return spare_velocity_.data(); }

  void clear_forces();
  // The shapes must have the same sizes as those that they replace.
  void set_shapes(const std::vector<GroupShape>& shapes) { shapes_.upload(shapes); }
  // Takes effect at the next sort. It is needed only after the back end has been retuned.
  void choose_bins(const Cell& cell);
  // The slots of atoms that have just arrived follow those of the owned atoms.
  void sort_groups(int arrived = 0);
  // Uploads the state's positions, velocities, cell, step count and thermostat and barostat memory, and
  // clears any fault. The caller must then sort the atoms.
  void load(const State& state, const System& system);

  // set_halo and regroup may reallocate the arrays, and need the forces to be zero.
  void set_halo(int count);
  // Adds the groups that arrive from other ranks, drops the halo and the groups that have left, and sorts.
  void regroup(const MigratingGroup* arrivals, int arrival_count, int leaver_count, int atoms_gained);

  // The remaining functions wait for the back end.
  std::vector<int> read_ids() const;  // of the owned atoms, by slot
  StepState read_step_state() const { return step_state_.download()[0]; }
  // Picks the owned atoms' values out of a list of all atoms in input order.
  std::vector<Vec3d> in_slot_order(const std::vector<Vec3d>& by_id) const;
  // Downloads a per-slot array in input order. The store must own every atom.
  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) const;

 private:
  void reserve(int slots);
  void reserve_owned(int slots, int groups);

  Backend& backend_;
  bool separates_dihedrals_;
  CountStore owned_, count_, group_count_;
  Buffer<StepState> step_state_;
  Buffer<Vec3d> position_{backend_}, velocity_{backend_};
  Buffer<AtomParameters> parameters_{backend_};
  Buffer<int> slot_by_id_;
  Buffer<PairAtom> pair_atom_{backend_};
  Buffer<PmePoint> pme_point_{backend_};
  Buffer<Anchor> anchor_{backend_};
  Buffer<Force> force_{backend_}, dihedral_force_{backend_};
  Buffer<ConstraintGroup> groups_{backend_};
  Buffer<GroupShape> shapes_;
  Buffer<int> sites_of_kind_;
  Buffer<double> molecule_masses_;
  Buffer<CentreSums> centre_sums_;

  Vec3i bin_shape_{};
  int bundle_ = 1;  // as Backend::bundle_width
  BinStore group_bins_{backend_};
  // Scratch arrays, whose contents last only through one sort, volume move or download.
  Buffer<Vec3d> spare_position_{backend_}, spare_velocity_{backend_};
  Buffer<Vec3<Force>> spare_force_{backend_};
  Buffer<AtomParameters> spare_parameters_{backend_};
  Buffer<ConstraintGroup> spare_groups_{backend_};
};

}  // namespace mdgpu
