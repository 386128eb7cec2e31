// Uploads, sorts and downloads the atoms.
#include "engine/atom_store.h"

#include <algorithm>

namespace mdgpu {
namespace {

template <class T>
std::vector<T> in_slot_order(const std::vector<T>& by_id, const GroupLayout& layout) {
  std::vector<T> by_slot(by_id.size());
  std::ranges::transform(layout.atom_in_slot, by_slot.begin(), [&](int atom) { return by_id[atom]; });
  return by_slot;
}

Control first_control(const State& state, double cutoff, double skin) {
  Control control{};
  control.step = state.step;
  control.cell = control.list.cell = state.cell;
  control.memory = state.memory;
  control.list.cutoff = cutoff;
  // A cell is always wider than two cutoffs, so the range never passes the next brick.
  control.list.range = cutoff + std::min(skin, 0.99 * cutoff);
  return control;
}

}  // namespace

BinStore::BinStore(Backend& backend, const Vec3i& shape, int copies, int items)
    : backend_(backend),
      shape_(shape),
      population_(backend, copies * shape.x * shape.y * shape.z + 1),
      start_(backend, population_.size()),
      ticket_(backend, items) {
  backend.prepare_prefix_sums(static_cast<int>(start_.size()));
}

Vec3i BinStore::shape_for(const Cell& cell, int atom_count, int bins_per_cube) {
  const Vec3d cubes = cell.brick().as<double>() * (1 / kLatticeScale / cbrt(8 * cell.volume / atom_count));
  const auto count = [](double wanted) { return std::max(1, static_cast<int>(lround(wanted))); };
  return {count(cubes.x), count(cubes.y), count(cubes.z * bins_per_cube)};
}

AtomStore::AtomStore(Backend& backend, const System& system, const State& state,
                     const ForceSettings& settings)
    : backend_(backend),
      count_(system.atom_count()),
      control_(backend, std::vector{first_control(state, settings.cutoff,
                                                  settings.skin.value_or(backend.default_skin()))}),
      position_(backend, in_slot_order(state.positions, system.layout)),
      velocity_(backend, in_slot_order(state.velocities, system.layout)),
      label_(backend, in_slot_order(system.labels, system.layout)),
      slot_by_id_(backend, count_),
      site_(backend, count_),
      mesh_point_(backend, count_),
      anchor_(backend, count_),
      force_(backend, 3 * count_),
      groups_(backend, system.layout.groups),
      shapes_(backend, system.layout.shapes),
      molecule_masses_(backend, system.layout.molecule_masses),
      centre_sums_(backend, molecule_masses_.size()),
      group_bins_(backend, BinStore::shape_for(state.cell, count_, 1), system.layout.kinds, groups().count),
      spare_position_(backend, count_),
      spare_velocity_(backend, count_),
      spare_force_(backend, force_.size()),
      spare_label_(backend, count_),
      spare_groups_(backend, groups_.size()) {
  sort_groups();  // which also fills in all that derives from positions and labels
}

Atoms AtomStore::atoms() const {
  return {.owned = count_,
          .count = count_,
          .position = position_.data(),
          .velocity = velocity_.data(),
          .label = label_.data(),
          .slot_by_id = slot_by_id_.data(),
          .site = site_.data(),
          .mesh_point = mesh_point_.data(),
          .anchor = anchor_.data(),
          .force = force_.data(),
          .control = control()};
}

void AtomStore::sort_groups() {
  group_bins_.clear();
  backend_.run(BinGroups{group_bins_.bins(), atoms(), groups()});
  group_bins_.accumulate();
  spare_groups_.copy_from(groups_);
  spare_position_.copy_from(position_);
  spare_velocity_.copy_from(velocity_);
  spare_label_.copy_from(label_);
  backend_.run(MoveGroups{group_bins_.bins(), atoms(), groups(), spare_groups_.data(), spare_position_.data(),
                          spare_velocity_.data(), spare_label_.data()});
}

void AtomStore::sum_centres() {
  if (centre_sums_.size() == 0) return;
  centre_sums_.clear();
  backend_.run(SumCentres{molecules()});
}

void AtomStore::clear_forces() {
  force_.clear();
  backend_.clear(&control()->totals, sizeof(Totals));
}

UndoVolumeMove AtomStore::save_for_trial() {
  spare_position_.copy_from(position_);
  spare_force_.copy_from(force_);
  return {atoms(), spare_position_.data(), spare_force_.data()};
}

std::vector<Vec3d> AtomStore::in_input_order(const Buffer<Vec3d>& by_slot) const {
  backend_.run(ToInputOrder{atoms(), by_slot.data(), spare_position_.data()});
  return spare_position_.download();
}

}  // namespace mdgpu
