// Takes a domain's steps, evaluates its forces, and migrates its atoms.
#include "mpi/subdomain.h"

#include <algorithm>

namespace mdgpu::mpi {
namespace {

// A halo is renewed once some atom has used about the first fraction of the free move, and at the latest
// the second. Unmeasured.
constexpr double kAimedDrift = 0.8, kLargestDrift = 0.92;
constexpr int64_t kLongestLifetime = 200;  // steps

std::span<uint64_t> words_between(void* begin, const void* end) {
  return {static_cast<uint64_t*>(begin),
          static_cast<size_t>(static_cast<const uint64_t*>(end) - static_cast<uint64_t*>(begin))};
}

}  // namespace

Subdomain::Subdomain(const RankContext& context, Decomposition decomposition, const System& system,
                     const State& state, const ForceSettings& settings)
    : Domain(context.backend, system, state, settings, context.world,
             [&](const Vec3d& position) {
               return Partition{decomposition.shape(), decomposition.blocks().data()}.owner_of(
                          position, state.cell) == context.world.rank();
             }),
      transport_(context, &store_.step_state()->pair_times),
      decomposition_(std::move(decomposition)),
      system_atoms_(system.atom_count()),
      arrived_(store_.read_owned()) {
  set_grid(state.grid);
  timings_.first_share = decomposition_.share(world_.rank());
  timings_.has_pme = pme_.has_slab();
}

void Subdomain::repeat(int key, int64_t times, const Work& step) {
  if (times == 0) return;
  // A GPU must not spin for long, as it would while another host writes: a display's watchdog ends such
  // kernels.
  if (transport_.is_queued()) world_.barrier();
  transport_.lap(kOutput);
  while (times > 0) {
    if (is_migration_due()) migrate();
    const int64_t queued = transport_.is_queued() ? std::min(times, lifetime_ - age_) : 1;
    backend_.queue_download(&first_queued_, &store_.step_state()->step, sizeof first_queued_);
    is_in_steps_ = true;
    transport_.take_steps(key, queued, step);
    is_in_steps_ = false;
    const bool has_halted = review();
    const int64_t taken = has_halted ? seen_.step - first_queued_ : queued;
    times -= taken;
    age_ += taken;
    steps_ += taken;
    count_evaluations(taken);
    if (taken > 0) margin_ = force_field_.settings().halo_margin_on(backend_.is_gpu());
    if (!has_halted) continue;
    // A Monte Carlo volume move alone may outrun a new halo.
    if (age_ == 0 && drift() >= 1) margin_ *= 2;
    resume();
    migrate();
  }
}

// A host that sees every step need not predict the drift. A migration needs a new neighbour list, so that
// host prefers a step that builds one anyway.
bool Subdomain::is_migration_due() const {
  if (age_ == 0) return false;
  if (transport_.is_queued()) return age_ >= lifetime_;
  if (age_ >= kLongestLifetime || drift() >= kLargestDrift) return true;
  return seen_.ageing && (drift() >= kAimedDrift || steps_ >= next_balance_);
}

// Outside a step the owned atoms must keep their slots, so only the halo is renewed.
void Subdomain::add_forces(Detail detail, ForceGroups groups) {
  evaluate(detail, groups);
  if (is_in_steps_) return;
  while (review()) {
    resume();
    renew_halo();
    evaluate(detail, groups);
  }
  force_field_.pairs()->enlarge(seen_.list);
  count_evaluations(1);
}

void Subdomain::add_dihedral_forces() {
  force_field_.add_dihedral_forces();
  halo_.return_forces(store_.dihedral_forces());
  halo_.receive_forces(store_.dihedral_forces(), false);
}

// The exchanges are, in order: positions, charges, two transposes, the potential, forces and the all-reduce.
// Every wait follows this rank's sends for the exchanges up to its own, whichever branch a GPU runs first.
void Subdomain::evaluate(Detail detail, ForceGroups groups) {
  const bool has_pme = groups & kLongRange;
  const Work spread = [&] {
    if (has_pme) pme_.spread();
  };
  const Work nothing = [] {};
  const auto refresh = [&](const Work& meanwhile) {
    halo_.exchange_positions(meanwhile);
    force_field_.pairs()->refresh();
  };
  if (backend_.is_gpu()) {
    backend_.side_by_side(spread, nothing, [&] { refresh({}); }, {});
  } else {
    refresh([&] {
      spread();
      if (has_pme) pme_.send_charges();
    });
    transport_.lap(kLists);
  }
  const Work transform_planes = [&] {
    if (backend_.is_gpu()) pme_.send_charges();
    pme_.transform_planes();
  };
  const Work receive_forces = [&] {
    halo_.receive_forces(store_.atoms(), true);
    StepState* step_state = store_.step_state();
    all_reduce_.start(words_between(&step_state->totals.gather, &step_state->totals + 1),
                      {&step_state->halt.word, StepState::kAgreedWords});
  };
  const Work poll = [&] {
    transport_.make_progress();
    pme_.make_progress();
  };
  force_field_.add_forces(detail, groups,
                          {.poll = poll,
                           .return_forces = [&] { halo_.return_forces(store_.atoms()); },
                           .transform_grid = {transform_planes, [&] { pme_.convolve_rows(detail); },
                                              [&] { pme_.transform_planes_back(); }},
                           .gather = [&] { pme_.gather(); },
                           .receive_forces = receive_forces});
  all_reduce_.finish();
}

// Waits, and returns whether the ranks have halted for a new halo or larger lists. All get the same answer.
bool Subdomain::review() {
  backend_.queue_download(&seen_, store_.step_state(), sizeof seen_);
  seconds_ = transport_.wait();
  return seen_.halt.kind() == FaultKind::outdated_domain;
}

// Undoes what the halted evaluations have left.
void Subdomain::resume() {
  ++timings_.replays;
  backend_.clear(&store_.step_state()->halt, sizeof(Fault));
  store_.clear_forces();
  if (drift() >= 1) pme_.clear_charges();
}

void Subdomain::count_evaluations(int64_t count) {
  evaluations_ += count;
  timings_.atoms += static_cast<double>(count * store_.owned());
  timings_.halo_atoms += static_cast<double>(count * store_.halo());
}

// The largest fraction of the free move that an atom had used at the last review, or kLeastDrift.
double Subdomain::drift() const {
  return fmax(StepState::kLeastDrift, static_cast<double>(seen_.drift) / StepState::kFullDrift);
}

void Subdomain::discard_lists() {
  transport_.lap(kOutput);
  review();
  pme_.clear_charges();  // An instability may have left some outside the box.
  migrate_groups();
  renew_halo();
}

void Subdomain::set_grid(const Vec3i& grid) {
  review();
  pme_.set_model(pme_model(backend_.is_gpu(), force_field_.settings(), grid));
  renew_halo();
}

void Subdomain::sum(void* begin, const void* end) { all_reduce_(words_between(begin, end)); }

// A rank that has halted has not counted its last step, so all ranks take the lowest step count.
StepState Subdomain::wait() {
  review();
  StepState step_state = seen_;
  uint64_t words[] = {step_state.halt.word, step_state.fault.word, ~static_cast<uint64_t>(step_state.step)};
  world_.all_reduce_max(words);
  step_state.halt.word = words[0];
  step_state.fault.word = words[1];
  step_state.step = static_cast<int64_t>(~words[2]);
  return step_state;
}

std::vector<Vec3d> Subdomain::in_input_order(const Vec3d* by_slot) {
  std::vector<Vec3d> own(store_.owned());
  backend_.queue_download(own.data(), by_slot, std::span(own).size_bytes());
  const std::vector<AtomId> ids =
      world_.gather(mapped(store_.read_owned(), [](const AtomParameters& atom) { return atom.id; }),
                    MpiCommunicator::To::root);
  const std::vector<Vec3d> values = world_.gather(own, MpiCommunicator::To::root);
  std::vector<Vec3d> by_id(world_.is_root() ? system_atoms_ : 0);
  for (size_t k = 0; k < values.size(); ++k) by_id[index_of(ids[k])] = values[k];
  return by_id;
}

void Subdomain::start_timings() {
  world_.barrier();
  transport_.lap(kOutput);
  at_start_ = at_balance_ = transport_.wait();
  evaluations_ = timings_.migrations = timings_.replays = 0;
  timings_.atoms = timings_.halo_atoms = 0;
}

RankTimings Subdomain::finish() {
  migration_channel_.buffer().disconnect();
  all_reduce_.disconnect();
  halo_.relay().disconnect();
  pme_.disconnect();
  world_.barrier();
  if (evaluations_ == 0) return {};
  timings_.seconds = seconds_after(at_start_);
  timings_.atoms /= static_cast<double>(evaluations_);
  timings_.halo_atoms /= static_cast<double>(evaluations_);
  timings_.share = decomposition_.share(world_.rank());
  timings_.steps = steps_ > 0 ? steps_ : evaluations_;
  return timings_;
}

// Scales the halo's lifetime towards kAimedDrift, hands atoms to their new owners, and chooses a new halo.
// The drift grows more slowly than the time, so the lifetime does not overshoot.
void Subdomain::migrate() {
  const double used = fmin(drift(), 2);  // A cell that outgrows the halo reports a huge drift.
  if (age_ > 0)
    lifetime_ =
        std::clamp<int64_t>(llround(static_cast<double>(age_) * kAimedDrift / used), 1, kLongestLifetime);
  ++timings_.migrations;
  if (steps_ >= next_balance_) balance();
  migrate_groups();
  renew_halo();
}

void Subdomain::balance() {
  next_balance_ = steps_ + std::clamp(steps_, kFirstInterval, kBalanceInterval);
  RankTimings recent{};
  recent.seconds = seconds_after(std::exchange(at_balance_, seconds_));
  decomposition_.balance(world_.all_gather(Load{recent.work() - recent.seconds[kPme], recent.seconds[kPme]}));
}

void Subdomain::migrate_groups() {
  const int ranks = world_.size();
  blocks_.upload(decomposition_.blocks());
  backend_.run(ForgetAtoms{store_.atoms(), 0});
  store_.set_halo(0);
  std::vector<int> groups = leavers_.choose(ChooseMigratingGroups{store_.atoms(),
                                                                  store_.groups(),
                                                                  {decomposition_.shape(), blocks_.data()},
                                                                  world_.rank(),
                                                                  ranks,
                                                                  {}},
                                            ranks, ranks);
  const std::vector<int> atoms(groups.begin() + ranks, groups.end());
  groups.resize(ranks);
  const int atoms_gained = total_of(routes_of(world_.all_to_all(atoms))) - total_of(routes_of(atoms));
  const std::vector<Route> sends = routes_of(groups), receives = routes_of(world_.all_to_all(groups));
  migration_channel_.plan(sends, receives, sizeof(MigratingGroup));
  backend_.run(PackMigratingGroups{store_.atoms(), store_.groups(), total_of(sends), leavers_.chosen().data(),
                                   migration_channel_.outbox<MigratingGroup>()});
  migration_channel_.exchange({kLists, kLists});
  store_.regroup(migration_channel_.inbox<MigratingGroup>(), total_of(receives), total_of(sends),
                 atoms_gained, arrived_);
  timings_.departures += total_of(sends);
  has_new_owners_ = true;
}

void Subdomain::renew_halo() {
  const double growth = cell_growth(margin_);
  pme_.choose(halo_.measure(decomposition_, seen_.cell), seen_.cell, margin_ / 2, growth);
  TermStore& terms = force_field_.terms();
  if (std::exchange(has_new_owners_, false)) {
    // The terms of atoms that have left are dropped once they are a third of all.
    if (terms.atoms_held() > store_.owned() * 3 / 2) {
      terms.clear();
      arrived_ = store_.read_owned();
    }
    force_field_.add_terms(std::exchange(arrived_, {}));
    halo_.request(terms.choose_own(store_.atoms()));
  }
  const Window window = halo_.choose(decomposition_, seen_, margin_, growth);
  force_field_.pairs()->lay_out(store_.atoms(), terms.exclusions(), seen_.cell, window.extent);
  force_field_.pairs()->enlarge(seen_.list);
  age_ = 0;
  transport_.lap(kLists);
}

std::array<double, kActivities> Subdomain::seconds_after(const std::vector<double>& earlier) const {
  std::array<double, kActivities> seconds{};
  std::ranges::transform(seconds_, earlier, seconds.begin(), std::minus{});
  return seconds;
}

}  // namespace mdgpu::mpi
