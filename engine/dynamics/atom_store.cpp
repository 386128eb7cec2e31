// Uploads, sorts and downloads the atoms.
#include "engine/dynamics/atom_store.h"

#include <algorithm>

#include "kernels/nonbonded/reorder.h"

namespace mdgpu {
namespace {

StepState first_step_state(const State& state, const ForceSettings& settings, double skin) {
  const double cutoff = settings.cutoff;
  StepState step_state{};
  step_state.minimising = settings.minimising;
  step_state.step = state.step;
  step_state.cell = step_state.list.cell = state.cell;
  step_state.memory = state.memory;
  step_state.list.cutoff = cutoff;
  step_state.list.range = list_range(cutoff, skin);
  return step_state;
}

}  // namespace

void BinStore::lay_out(const Vec3i& shape, int sets, int items) {
  shape_ = shape;
  count_ = sets * shape.x * shape.y * shape.z;
  population_.reserve(count_ + 1);
  start_.reserve(count_ + 1);
  ticket_.reserve(items);
  backend_.prepare_prefix_sums(count_ + 1);
}

Vec3i BinStore::shape_for(const Vec3i& extent, double volume_per_atom, int bins_per_cube) {
  const Vec3d cubes = extent.as<double>() * (1 / kLatticeScale / cbrt(8 * volume_per_atom));
  const auto count = [](double wanted) { return std::max(1, static_cast<int>(lround(wanted))); };
  return {count(cubes.x), count(cubes.y), count(cubes.z * bins_per_cube)};
}

AtomStore::AtomStore(Backend& backend, const System& system, const State& state,
                     const ForceSettings& settings, const std::function<bool(const Vec3d&)>& is_own)
    : backend_(backend),
      separates_dihedrals_(settings.separates_dihedrals),
      owned_(backend, is_own != nullptr),
      count_(backend, is_own != nullptr),
      group_count_(backend, is_own != nullptr),
      step_state_(backend, std::vector{first_step_state(state, settings,
                                                        settings.skin.value_or(backend.default_skin()))}),
      slot_by_id_(backend, std::vector(system.atom_count(), kNoAtom)),
      shapes_(backend, system.layout.shapes),
      sites_of_kind_(backend, system.layout.sites_of_kind),
      molecule_masses_(backend, system.layout.molecule_masses),
      centre_sums_(backend, 2 * molecule_masses_.size()) {
  const GroupLayout& layout = system.layout;
  std::vector<ConstraintGroup> groups;
  std::vector<int> ids;
  for (const ConstraintGroup& group : layout.groups) {
    const auto members = layout.atom_in_slot.begin() + group.first;
    if (is_own && !is_own(state.positions[*members])) continue;
    groups.emplace_back(group).first = static_cast<int>(ids.size());
    ids.insert(ids.end(), members, members + layout.sites_of_kind[group.kind]);
  }
  owned_.set(static_cast<int>(ids.size()));
  count_.set(owned());
  group_count_.set(static_cast<int>(groups.size()));
  choose_bins(state.cell);
  groups_.upload(groups);
  position_.upload(mapped(ids, [&](int atom) { return state.positions[atom]; }));
  velocity_.upload(mapped(ids, [&](int atom) { return state.velocities[atom]; }));
  parameters_.upload(mapped(ids, [&](int atom) { return system.parameters[atom]; }));
  sort_groups();  // This also fills in the arrays that derive from positions and parameters.
}

void AtomStore::choose_bins(const Cell& cell) {
  const auto all = static_cast<int>(slot_by_id_.size());
  bundle_ = backend_.bundle_width(all);
  // A rank that owns only some of the atoms gets coarser bins, so that it also has fewer bins. But bundles
  // must keep their width, which suits the tiles that a GPU spreads charges on.
  const int binned = bundle_ > 1 ? all : std::max(owned(), all / 64 + 1);
  bin_shape_ = BinStore::shape_for(cell.brick(), cell.volume / binned, 1);
  bin_shape_ = {round_up(bin_shape_.x, bundle_), round_up(bin_shape_.y, bundle_), bin_shape_.z};
  reserve_owned(owned(), group_count_.value());
}

void AtomStore::reserve_owned(int slots, int groups) {
  reserve(slots);
  velocity_.reserve(slots);
  groups_.reserve(groups);
  const auto make_room = [&](auto&... buffers) { (buffers.make_room(slots), ...); };
  make_room(spare_position_, spare_velocity_, spare_force_, spare_parameters_);
  spare_groups_.make_room(groups);
  group_bins_.lay_out(bin_shape_, static_cast<int>(sites_of_kind_.size()) + 1, groups);
}

void AtomStore::reserve(int slots) {
  const auto reserve_all = [&](auto&... buffers) { (buffers.reserve(slots), ...); };
  reserve_all(position_, parameters_, pair_atom_, pme_point_, anchor_);
  force_.make_room(3 * position_.size());
  if (separates_dihedrals_) dihedral_force_.make_room(3 * position_.size());
}

Atoms AtomStore::atoms() const {
  return {.owned = owned_.count(),
          .count = count_.count(),
          .capacity = static_cast<int>(position_.size()),
          .position = position_.data(),
          .velocity = velocity_.data(),
          .parameters = parameters_.data(),
          .slot_by_id = slot_by_id_.data(),
          .pair_atom = pair_atom_.data(),
          .pme_point = pme_point_.data(),
          .anchor = anchor_.data(),
          .force = force_.data(),
          .step_state = step_state()};
}

Atoms AtomStore::dihedral_forces() const {
  Atoms view = atoms();
  view.force = dihedral_force_.data();
  return view;
}

ConstraintGroups AtomStore::groups() const {
  return {group_count_.count(), groups_.data(), shapes_.data(), static_cast<int>(sites_of_kind_.size()),
          sites_of_kind_.data()};
}

void AtomStore::clear_forces() {
  force_.clear();
  backend_.clear(&step_state()->totals, sizeof(Totals));
}

void AtomStore::sort_groups(int arrived) {
  const int slots = owned() + arrived;
  spare_groups_.copy_from(groups_, group_count_.value());
  spare_position_.copy_from(position_, slots);
  spare_velocity_.copy_from(velocity_, slots);
  spare_parameters_.copy_from(parameters_, slots);
  group_bins_.clear();
  backend_.run(BinGroups{group_bins_.bins(), atoms(), groups(), bundle_});
  group_bins_.accumulate();
  backend_.run(MoveGroups{group_bins_.bins(), atoms(), groups(), spare_groups_.data(), spare_position_.data(),
                          spare_velocity_.data(), spare_parameters_.data()});
}

void AtomStore::load(const State& state, const System& system) {
  const std::vector<int> ids = read_ids();
  position_.upload(mapped(ids, [&](int atom) { return state.positions[atom]; }));
  velocity_.upload(
      mapped(ids, [&](int atom) { return system.masses[atom] > 0 ? state.velocities[atom] : Vec3d{}; }));
  backend_.upload(&step_state()->cell, &state.cell, sizeof(Cell));
  backend_.upload(&step_state()->step, &state.step, sizeof state.step);
  backend_.upload(&step_state()->memory, &state.memory, sizeof state.memory);
  for (Fault* fault : {&step_state()->fault, &step_state()->halt}) backend_.clear(fault, sizeof(Fault));
  clear_forces();
}

void AtomStore::set_halo(int count) {
  count_.set(owned() + count);
  reserve(owned() + count);
}

void AtomStore::regroup(const MigratingGroup* arrivals, int arrival_count, int leaver_count,
                        int atoms_gained) {
  const int arrived = arrival_count * kMostGroupSites;
  reserve_owned(owned() + arrived, group_count_.value() + arrival_count);
  backend_.run(UnpackMigratingGroups{atoms(), groups(), arrival_count, arrivals});
  group_count_.set(group_count_.value() + arrival_count);
  sort_groups(arrived);
  group_count_.set(group_count_.value() - leaver_count);
  owned_.set(owned() + atoms_gained);
  count_.set(owned());
}

std::vector<int> AtomStore::read_ids() const {
  return mapped(parameters_.download(0, owned()),
                [](const AtomParameters& atom) { return index_of(atom.id); });
}

std::vector<Vec3d> AtomStore::in_slot_order(const std::vector<Vec3d>& by_id) const {
  return mapped(read_ids(), [&](int atom) { return by_id[atom]; });
}

std::vector<Vec3d> AtomStore::in_input_order(const Vec3d* by_slot) const {
  backend_.run(ToInputOrder{atoms(), by_slot, spare_position_.data()});
  return spare_position_.download(0, owned());
}

}  // namespace mdgpu
