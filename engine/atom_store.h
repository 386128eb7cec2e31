// Owns the atoms' arrays in a back end's memory, and keeps them sorted in space.
#pragma once

#include "engine/state.h"
#include "kernels/backend.h"

namespace mdgpu {

// The arrays of a counting sort of `items` things over `copies` sets of bins.
class BinStore {
 public:
  BinStore(Backend& backend, const Vec3i& shape, int copies, int items);

  Bins bins() const { return {shape_, population_.data(), start_.data(), ticket_.data()}; }
  void clear() { population_.clear(); }
  void accumulate() {
    backend_.prefix_sums(population_.data(), start_.data(), static_cast<int>(start_.size()));
  }

  // Columns that hold eight atoms in a cube, with that many bins to a cube.
  static Vec3i shape_for(const Cell& cell, int atom_count, int bins_per_cube);

 private:
  Backend& backend_;
  Vec3i shape_;
  Buffer<int> population_, start_;
  Buffer<BinTicket> ticket_;
};

class AtomStore {
 public:
  AtomStore(Backend& backend, const System& system, const State& state, const ForceSettings& settings);

  Atoms atoms() const;
  Groups groups() const { return {static_cast<int>(groups_.size()), groups_.data(), shapes_.data()}; }
  Molecules molecules() const { return {atoms(), groups(), molecule_masses_.data(), centre_sums_.data()}; }
  Control* control() const { return control_.data(); }

  void sort_groups();
  void sum_centres();
  void clear_forces();
  // Keeps a copy of the positions and forces, and returns the kernel that brings it back.
  UndoVolumeMove save_for_trial();

  // These wait for the back end.
  Control read_control() const { return control_.download()[0]; }
  std::vector<Vec3d> positions() const { return in_input_order(position_); }
  std::vector<Vec3d> velocities() const { return in_input_order(velocity_); }

 private:
  std::vector<Vec3d> in_input_order(const Buffer<Vec3d>& by_slot) const;

  Backend& backend_;
  int count_;
  Buffer<Control> control_;
  Buffer<Vec3d> position_, velocity_;
  Buffer<Label> label_;
  Buffer<int> slot_by_id_;
  Buffer<Site> site_;
  Buffer<MeshPoint> mesh_point_;
  Buffer<Anchor> anchor_;
  Buffer<Force> force_;
  Buffer<Group> groups_;
  Buffer<GroupShape> shapes_;
  Buffer<double> molecule_masses_;
  Buffer<CentreSums> centre_sums_;

  BinStore group_bins_;
  // Room for copies, whose contents last only through one sort, trial or download.
  Buffer<Vec3d> spare_position_, spare_velocity_;
  Buffer<Force> spare_force_;
  Buffer<Label> spare_label_;
  Buffer<Group> spare_groups_;
};

}  // namespace mdgpu
