// The stages of a time step, and what can be read or changed between steps. schedule.cpp decides which stages
// a step has.
#include "engine/dynamics/simulation.h"

#include <algorithm>

#include "engine/system/pme_grid.h"

namespace mdgpu {
Simulation::Simulation(Backend& backend, const System& system, const State& state, const Settings& settings,
                       std::unique_ptr<Domain> domain)
    : backend_(backend),
      system_(system),
      settings_(settings),
      angles_(state.angles),
      key_(state.key),
      first_step_(state.step - state.steps_into_run),
      queued_step_(state.step),
      grid_(state.grid),
      domain_(domain ? std::move(domain)
                     : std::make_unique<Domain>(backend, system, state, settings.forces)) {
  if (!system.lone_pairs.pairs.empty()) lone_pairs_.emplace(*domain_, system.lone_pairs);
  for (const MethodFactory& make : settings.methods) methods_.push_back(make(*this));
  host_method_ = find_method<HostMethod>();
  if (system.held_atoms > 0) held_.emplace(*domain_).choose(first_indices(system.held_atoms));
  backend_.run(update_targets(false));
  place_extra_points();
}

void Simulation::place_extra_points() {
  backend_.run(PlaceExtraPoints{moving()});
  place_lone_pairs();
}

void Simulation::set_charges(std::span<const AtomCharge> changes) {
  std::vector<double> given = charges_.empty() ? system_.charges : charges_;
  for (const auto& [atom, charge] : changes) {
    if (!(fabs(charge) <= std::max(system_.largest_charge, fabs(system_.charges.at(atom)))))
      throw std::invalid_argument("a charge is past ForceSettings::largest_charge");
    given[atom] = charge;
  }
  charges_ = given;
  const double plasma = system_.is_periodic() ? neutralise(given, settings_.forces.ewald_split().beta()) : 0;
  if (std::exchange(volume_terms_.plasma, plasma) != plasma) backend_.forget_recordings();
  domain_->force_field().set_charges(given);
  domain_->discard_lists();
}

void Simulation::set_state(const State& state) {
  store_.load(state, system_);
  domain_->discard_lists();
  queued_step_ = state.step;
  backend_.run(update_targets(false));
  if (system_.is_periodic() && dynamics_.barostat == Barostat::none) fit_grid(state.cell);
  place_extra_points();
}

void Simulation::restart_from(const State& state) {
  const int64_t first_step = state.step - state.steps_into_run;
  // Recorded steps hold both of these by value.
  if (first_step != first_step_ || state.key.seed != key_.seed || state.key.start_hash != key_.start_hash)
    backend_.forget_recordings();
  first_step_ = first_step;
  key_ = state.key;
  set_grid(state.grid);
  set_state(state);
}

// The temperature is stored as a ramp that never ends, because recorded steps read ramps from the back end's
// memory.
void Simulation::set_temperature(double kelvin) {
  if (temperature_ramps_.size() == 0) backend_.forget_recordings();
  temperature_ramps_.upload({Ramp{{0, 0, 1, false}, kelvin, kelvin}});
  backend_.run(update_targets(false));
}

void Simulation::scale_velocities(double factor) {
  const Scaling scaling{factor, {}, {}};
  backend_.upload(&store_.step_state()->scaling, &scaling, sizeof scaling);
  rescale(true, false);
}

void Simulation::retune(const cuda::Tuning& tuning, double skin) {
  backend_.retune(tuning);
  const double range = list_range(settings_.forces.cutoff, skin);
  if (system_.is_periodic()) backend_.upload(&store_.step_state()->list.range, &range, sizeof range);
  wait();
  store_.choose_bins(step_state_.cell);
  domain_->discard_lists();
}

void Simulation::queue_step(const Plan& plan) {
  const bool stops_drift = plan.remove_drift && system_.is_periodic();
  const bool stops_spin = plan.remove_drift && !system_.is_periodic();
  const bool scales_velocities = dynamics_.has_scaling_thermostat() || stops_drift;
  const bool scales_cell = dynamics_.scales_cell();
  const bool energies = plan.request.energies;
  const bool needs_energy = energies || (!plan.relaxes && needs_potential());
  const Detail detail = needs_energy ? Detail::energy : scales_cell ? Detail::virial : Detail::forces;
  const bool has_sums = energies || scales_velocities || scales_cell;
  const bool has_centres = !store_.centre_sums(AtomStore::kAfter).empty();

  // The leap-frog takes along its neighbouring stages, unless something else must come in between.
  const bool is_pushed = std::ranges::any_of(methods_, &Method::pushes);
  const Update<false> update{
      .virial = {needs_molecular_virial(detail, plan) && !is_pushed && !lone_pairs_ && !plan.redraw,
                 molecular_virial()},
      .leapfrog = {},
      .new_centres = {scales_cell && has_centres, {store_.molecules(AtomStore::kAfter)}},
      .finish = {!lone_pairs_ && !(has_sums && domain_->has_partial_sums()), finish_step(plan, stops_drift)}};
  add_all_forces(detail, plan, kAllForces, update.virial.runs);
  for (size_t k = 0; k < methods_.size(); ++k)
    if (plan.stages >> k & 1) methods_[k]->add_stage();
  if (plan.request.forces) export_forces();
  if (plan.redraw) redraw_velocities();
  move_atoms(update, energies || scales_velocities, plan.redraw);
  if (has_sums) sum_totals(&totals_.gather);
  if (!update.finish.runs) backend_.run(update.finish.kernel);
  if (records_.size() > 0 && !plan.relaxes) backend_.run(RecordStep{store_.step_state(), records_.data()});
  for (const auto& method : methods_) method->end_step({energies, true, !plan.redraw});
  if (scales_cell) share_centres(AtomStore::kAfter);
  if (scales_velocities || scales_cell) rescale(scales_velocities, scales_cell);
  if (stops_spin || plan.recentre) stop_spin(plan.recentre);
}

void Simulation::add_field_forces(Detail detail, ForceGroups groups, bool is_trial) {
  if (groups & kMethodForces)
    for (const auto& method : methods_) method->begin_forces(detail, is_trial);
  domain_->add_forces(detail, groups);
  if (groups & kMethodForces)
    for (const auto& method : methods_) method->finish_forces(detail);
}

void Simulation::add_all_forces(Detail detail, const Plan& plan, ForceGroups groups, bool leaves_virial) {
  const bool volume_move = plan.volume_move;
  unsummed_ = &totals_;
  const Work add_forces = [&] { add_field_forces(volume_move ? Detail::energy : detail, groups, false); };
  const Work centres = [&] { sum_centres(AtomStore::kBefore); }, nothing = [] {};
  if (needs_molecular_virial(detail, plan) && !volume_move)
    backend_.side_by_side(add_forces, centres, nothing, {});
  else
    add_forces();
  const bool gives_potential = groups == kAllForces && !plan.relaxes && needs_potential();
  // A volume move leaves these forces as they are, but a rejected one leaves its positions in the halo.
  if (gives_potential && settings_.forces.separates_dihedrals) domain_->add_dihedral_forces();
  if (volume_move) try_volume_move(plan);
  if (needs_molecular_virial(detail, plan)) {
    if (volume_move) centres();
    share_centres(AtomStore::kBefore);
    if (!leaves_virial) backend_.run(molecular_virial());
  }
  const ForceRequest request{detail == Detail::energy ? &totals_.methods : nullptr, false,
                             plan.request.other_states, plan.is_step};
  if (groups & kMethodForces)
    for (const auto& method : methods_) method->add_forces(request);
  if (gives_potential) {
    sum_totals(&totals_.molecules);
    for (const auto& method : methods_) method->use_potential(request);
  }
  if (lone_pairs_) lone_pairs_->pass_forces_on();
}

// One Monte Carlo volume move. The step's own force evaluation has given the old energy. The step then goes
// on with the new forces if the move is accepted, and with the old forces if not.
void Simulation::try_volume_move(const Plan& plan) {
  const double molecules = plan.relaxes ? system_.relaxation.moving_molecules : system_.moving_molecules;
  const MonteCarloBarostat barostat{dynamics_.pressure * kMonteCarloPressureUnitsPerBar, dynamics_.freedom,
                                    molecules, volume_terms_, key_};
  const auto sum_energy = [&] {
    for (const auto& method : methods_) method->add_forces({&totals_.in_trial, true});
    unsummed_ = &totals_;
    sum_totals(&totals_.methods);
    if (!plan.relaxes)
      for (const auto& method : methods_) method->use_potential({&totals_.in_trial, true});
  };
  sum_energy();
  backend_.run(store_.trial_copy(false));
  backend_.run(ProposeVolume{store_.step_state(), barostat});
  sum_centres(AtomStore::kAfter);
  share_centres(AtomStore::kAfter);
  rescale(false, true);
  store_.clear_forces();
  add_field_forces(Detail::energy, kAllForces, true);
  sum_energy();
  backend_.run(JudgeVolume{store_.step_state(), barostat});
  backend_.run(store_.trial_copy(true));
}

// Andersen's thermostat, which draws all velocities afresh.
void Simulation::redraw_velocities() {
  const double freedoms = system_.degrees_of_freedom;
  const double share = sqrt(freedoms / (freedoms + system_.removed_freedoms));
  backend_.run(HalfStepBack{moving(), dynamics_.step(), share, key_, &totals_.motion});
}

void Simulation::move_atoms(const Update<false>& update, bool with_sums, bool redrawn) {
  const double h = dynamics_.step(), friction = dynamics_.half_friction();
  const double kept = exp(-dynamics_.collision_frequency * dynamics_.time_step);
  const auto run = [&]<bool kMiddle>(double keep, double kick, double noise, double collision_chance) {
    const Leapfrog<kMiddle> leapfrog{moving(),
                                     h,
                                     1 / h,
                                     keep,
                                     kick,
                                     noise,
                                     collision_chance,
                                     dynamics_.shake_tolerance,
                                     key_,
                                     with_sums ? &totals_.motion : nullptr,
                                     redrawn,
                                     dynamics_.scales_cell()};
    backend_.run(Update<kMiddle>{update.virial, leapfrog, update.new_centres, update.finish});
  };
  if (dynamics_.thermostat == Thermostat::middle_langevin)
    run.operator()<true>(kept, h, sqrt(1 - kept * kept), 0);
  else if (dynamics_.thermostat == Thermostat::middle_andersen)
    run.operator()<true>(1, h, 0, 1 - kept);
  else
    run.operator()<false>((1 - friction) / (1 + friction), h / (1 + friction),
                          sqrt(4 * friction) / (1 + friction), 0);
  place_lone_pairs();
}

// Sums the totals up to `end` over the ranks, except those that have been summed since the forces were found.
void Simulation::sum_totals(void* end) { domain_->sum(std::exchange(unsummed_, end), end); }

// It clears both sets of sums, so that the leap-frog can add to the second.
void Simulation::sum_centres(AtomStore::When when) {
  const std::span<CentreSums> first = store_.centre_sums(AtomStore::kBefore);
  if (first.empty()) return;
  backend_.run(ClearCentres{first.data(), 2 * static_cast<int>(first.size())});
  backend_.run(SumCentres{store_.molecules(when)});
}

void Simulation::share_centres(AtomStore::When when) {
  if (const std::span<CentreSums> sums = store_.centre_sums(when); !sums.empty())
    domain_->sum(sums.data(), sums.data() + sums.size());
}

void Simulation::rescale(bool velocities, bool positions) {
  backend_.run(Rescale{store_.molecules(AtomStore::kAfter), velocities, positions});
}

void Simulation::stop_spin(bool only_recentres) {
  const SumSpin sum{store_.atoms(), store_.groups(), dynamics_.step(), spin_.data()};
  spin_.clear();
  backend_.run(sum);
  backend_.run(StopSpin{sum, system_.total_mass, only_recentres});
}

void Simulation::fit_grid(const Cell& cell) {
  set_grid(choose_grid(settings_.forces.grid, grid_, cell, kCoarsestSpacing));
}

void Simulation::set_grid(const Vec3i& grid) {
  if (grid == grid_) return;
  domain_->set_grid(grid_ = grid);
  for (const auto& method : methods_) method->set_grid(grid);
}

void Simulation::wait() {
  step_state_ = domain_->wait();
  const Fault fault = step_state_.halted() ? step_state_.halt : step_state_.fault;
  const int64_t step = step_state_.step < 0 ? queued_step_ : step_state_.step;
  if (fault.kind() != FaultKind::none) throw Instability(fault, step - first_step_ + 1);
}

io::EnergyTable Simulation::with_methods(io::EnergyTable table, bool other_states) const {
  for (const auto& method : methods_) method->observe(table, other_states);
  return table;
}

io::EnergyTable Simulation::read_and_clear(Detail detail, ForceGroups groups) {
  for (const auto& method : methods_) method->end_step({detail == Detail::energy, false, false});
  sum_totals(&totals_.gather);
  wait();
  store_.clear_forces();
  return with_methods(
      observe({step_state_.totals, step_state_.cell.volume, step_state_.cell.lengths}, 1,
              groups & kLongRange ? volume_terms_ : VolumeTerms{}, method_terms_, system_, settings_),
      false);
}

io::EnergyTable Simulation::probe(Detail detail, ForceGroups groups) {
  if (needs_potential()) detail = Detail::energy;
  if (host_method_ && groups & kMethodForces) host_method_->prepare_evaluation();
  add_all_forces(detail, {.request = {}, .is_step = false}, groups);
  export_forces();
  return read_and_clear(detail, groups);
}

io::EnergyTable Simulation::start(bool velocities_in_step) {
  if (host_method_) host_method_->prepare_evaluation();
  add_all_forces(Detail::energy, {.request = {}, .is_step = false});
  export_forces();
  backend_.run(HalfStepBack{moving(), velocities_in_step ? dynamics_.step() : 0, 0, key_, &totals_.motion});
  return read_and_clear(Detail::energy, kAllForces);
}

std::vector<Vec3d> Simulation::in_input_order(const Vec3d* by_slot) {
  std::vector<Vec3d> values = domain_->in_input_order(by_slot);
  if (!values.empty())
    for (const auto& [twin, mover] : system_.twins) values[twin] = values[mover];
  return values;
}

State Simulation::state() {
  wait();
  return {in_input_order(store_.atoms().position),
          in_input_order(store_.atoms().velocity),
          step_state_.cell,
          angles_,
          grid_,
          settings_.forces.grid,
          step_state_.step,
          key_,
          step_state_.memory};
}

MethodReport Simulation::report(int64_t step, bool is_saved, bool is_last) {
  MethodReport report;
  report.is_saved = is_saved;
  report.is_last = is_last;
  for (const auto& method : methods_) method->report(step, report);
  return report;
}

void Simulation::serialize(io::Archive& archive) {
  VolumeTrial trial = step_state_.trial;
  archive("barostat.tally", trial.attempts, trial.successes);
  if (archive.restores()) backend_.upload(&store_.step_state()->trial, &trial, sizeof trial);
  for (const auto& method : methods_) method->serialize(archive);
}

io::EnergyTable Simulation::energies() const {
  return with_methods(
      observe(step_state_.last, dynamics_.kinetic_factor(), volume_terms_, method_terms_, system_, settings_),
      request_.other_states);
}

std::vector<io::EnergyTable> Simulation::earlier_energies(int64_t count) const {
  std::vector<io::EnergyTable> tables;
  if (count == 0) return tables;
  const std::vector<StepRecord> records = records_.download();
  for (int64_t step = queued_step_ - 1 - count; step < queued_step_ - 1; ++step)
    tables.push_back(observe(records[step % kRecordedSteps], dynamics_.kinetic_factor(), volume_terms_,
                             method_terms_, system_, settings_));
  return tables;
}

MovingAtoms Simulation::moving() const {
  return {store_.atoms(), store_.groups(), settings_.forces.remove_net_force ? 1 / system_.total_mass : 0};
}

UpdateTargets Simulation::update_targets(bool counts_a_step) const {
  return {store_.step_state(), first_step_, ramps_of(temperature_ramps_, dynamics_.temperature),
          ramps_of(thermostat_time_ramps_, dynamics_.thermostat_time), counts_a_step};
}

FinishStep Simulation::finish_step(const Plan& plan, bool remove_drift) const {
  const DynamicsSettings& d = dynamics_;
  FinishStep finish{update_targets(true), volume_terms_, {}, {}, remove_drift ? 1 / system_.total_mass : 0};
  if (d.has_scaling_thermostat())
    finish.thermostat = {d.time_step, d.thermostat == Thermostat::bussi,
                         plan.relaxes ? system_.relaxation.degrees_of_freedom : system_.degrees_of_freedom,
                         key_};
  if (d.barostat == Barostat::berendsen)
    finish.barostat = {d.compressibility * d.time_step / d.barostat_time, d.pressure, d.freedom};
  return finish;
}

}  // namespace mdgpu
