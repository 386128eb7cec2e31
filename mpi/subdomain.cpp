// Takes a domain's steps, evaluates its forces, and migrates its atoms.
#include "mpi/subdomain.h"

#include <algorithm>

namespace mdgpu::mpi {
namespace {

// A halo is renewed once atoms have used about the first fraction of its margin, and at the latest the
// second. In water, about one stretch of queued steps in 200 then outruns its halo.
constexpr double kAimedDrift = 0.8, kLargestDrift = 0.92;
constexpr int64_t kLongestLifetime = 200;  // steps

std::span<uint64_t> words_between(void* begin, const void* end) {
  return {static_cast<uint64_t*>(begin),
          static_cast<size_t>(static_cast<const uint64_t*>(end) - static_cast<uint64_t*>(begin))};
}

}  // namespace

Subdomain::Subdomain(const RankContext& context, Decomposition decomposition, const System& system,
                     const State& state, const Settings& settings)
    : Domain(context.backend, system, state, settings.forces, context.world,
             [&](const Vec3d& position) {
               return Partition{decomposition.shape(), decomposition.blocks().data()}.owner_of(
                          position, state.cell) == context.world.rank();
             }),
      transport_(context, &store_.step_state()->pair_times),
      decomposition_(std::move(decomposition)),
      system_atoms_(system.atom_count()),
      has_barostat_(settings.dynamics.barostat != Barostat::none) {
  force_field_.add_terms(store_.read_ids());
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
  backend_.queue_download(&first_queued_, &store_.step_state()->step, sizeof first_queued_);
  while (times > 0) {
    if (is_migration_due()) migrate();
    const int64_t queued = transport_.is_queued() ? std::min<int64_t>(times, llround(lifetime_) - age_) : 1;
    is_in_steps_ = true;
    transport_.take_steps(key, queued, step);
    is_in_steps_ = false;
    if (transport_.is_queued() && queued < times) start_migration();  // so that one wait serves both
    const bool has_halted = review();
    const int64_t taken = has_halted ? seen_.step - first_queued_ : queued;
    first_queued_ = seen_.step;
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
  if (transport_.is_queued()) return age_ >= llround(lifetime_);
  if (age_ >= kLongestLifetime || drift() >= kLargestDrift) return true;
  return seen_.ageing && (drift() >= kAimedDrift || steps_ >= next_balance_);
}

// Outside a step the owned atoms must keep their slots, so only the halo is renewed.
void Subdomain::add_forces(Detail detail, ForceGroups groups) {
  evaluate(detail, groups);
  if (is_in_steps_) return;
  for (bool is_new = false; review(); is_new = true) {
    if (is_new && drift() >= 1) margin_ *= 2;
    resume();
    renew_halo();
    evaluate(detail, groups);
  }
  force_field_.pairs()->enlarge(seen_.list);
  count_evaluations(1);
}

void Subdomain::add_dihedral_forces() {
  force_field_.add_dihedral_forces();
  // Other ranks must have read their last forces before these are pushed over them.
  if (transport_.context().pushes()) all_reduce_({}, {&store_.step_state()->halt.word, 1});
  halo_.return_forces(store_.dihedral_forces(), false);
  halo_.relay().back.finish({kPairs, kHaloWait});
  halo_.add_returned_forces(store_.dihedral_forces(), false);
}

// The exchanges are, in order: positions, charges, two transposes, the potential, and forces with the
// all-reduce. Every wait follows this rank's sends for the exchanges up to its own, whichever branch a GPU
// runs first.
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
    all_reduce_.finish(backend_.is_gpu() ? kNoLap : kPairs);
    halo_.add_returned_forces(store_.atoms(), true);
  };
  const Work all_reduce = [&] {
    StepState* step_state = store_.step_state();
    all_reduce_.start(words_between(&step_state->totals.gather, &step_state->totals + 1),
                      {&step_state->halt.word, StepState::kAgreedWords}, backend_.is_gpu() ? kPme : kPairs,
                      &halo_.relay().back);
    if (backend_.is_gpu()) receive_forces();
  };
  const Work poll = [&] {
    transport_.make_progress();
    pme_.make_progress();
  };
  force_field_.add_forces(detail, groups,
                          {.poll = poll,
                           .return_forces = [&] { halo_.return_forces(store_.atoms(), true); },
                           .transform_grid = {transform_planes, [&] { pme_.convolve_rows(detail); },
                                              [&] { pme_.transform_planes_back(); }},
                           .gather = [&] { pme_.gather(); },
                           .all_reduce = all_reduce});
  if (!backend_.is_gpu()) receive_forces();
}

// Waits, and returns whether the ranks have halted for a new halo or larger lists. All get the same answer.
bool Subdomain::review() {
  backend_.queue_download(&seen_, store_.step_state(), sizeof seen_);
  seconds_ = transport_.wait();
  const bool has_halted = seen_.halt.kind() == FaultKind::outdated_domain;
  transport_.check_agreement(2 * seen_.drift.used() + has_halted);
  return has_halted;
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

// The fraction of the halo's margin that was used up at the last review.
double Subdomain::drift() const { return static_cast<double>(seen_.drift.used()) / Drift::kFull; }

void Subdomain::discard_lists() {
  transport_.lap(kOutput);
  migration_.start(decomposition_);
  review();
  renew_halo(migration_.finish());
  pme_.clear_charges();  // An instability may have left some outside the box.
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
  const std::vector<int> ids = world_.gather(store_.read_ids(), MpiCommunicator::To::root);
  const std::vector<Vec3d> values = world_.gather(own, MpiCommunicator::To::root);
  std::vector<Vec3d> by_id(world_.is_root() ? system_atoms_ : 0);
  for (size_t k = 0; k < values.size(); ++k) by_id[ids[k]] = values[k];
  return by_id;
}

void Subdomain::start_timings() {
  world_.barrier();
  transport_.lap(kOutput);
  at_start_ = at_balance_ = transport_.wait();
  evaluations_ = timings_.migrations = timings_.replays = 0;
  timings_.atoms = timings_.halo_atoms = 0;
  migration_.take_departures();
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
  timings_.departures = migration_.take_departures();
  timings_.share = decomposition_.share(world_.rank());
  timings_.steps = steps_ > 0 ? steps_ : evaluations_;
  return timings_;
}

void Subdomain::start_migration() {
  has_new_blocks_ = steps_ >= next_balance_;
  if (has_new_blocks_) balance();
  migration_.start(decomposition_);
  has_started_migration_ = true;
}

void Subdomain::balance() {
  RankTimings recent{};
  recent.seconds = seconds_after(at_balance_);
  decomposition_.balance(world_.all_gather(Load{recent.work() - recent.seconds[kPme], recent.seconds[kPme]}));
}

// Hands atoms to their new owners, and chooses a new halo.
void Subdomain::migrate() {
  if (!has_started_migration_) {
    start_migration();
    review();  // The last one may have seen the cell of a volume move that was then rejected.
  }
  has_started_migration_ = false;
  if (has_new_blocks_) {
    next_balance_ = steps_ + std::clamp(steps_, kFirstInterval, kBalanceInterval);
    at_balance_ = seconds_;
  }
  if (transport_.is_queued() && age_ > 0) fit_lifetime();
  ++timings_.migrations;
  renew_halo(migration_.finish());
}

// Scales the halo's lifetime towards kAimedDrift. The drift grows more slowly than the time, so the lifetime
// does not overshoot. The drift varies by a tenth by chance, so small changes are damped.
void Subdomain::fit_lifetime() {
  constexpr double kSmallChange = 0.25, kDamping = 0.25;
  const double used = fmin(drift(), 2);  // A cell that outgrows the halo reports a huge drift.
  const double change = static_cast<double>(age_) * kAimedDrift / used - lifetime_;
  lifetime_ += fabs(change) < kSmallChange * lifetime_ ? kDamping * change : change;
  lifetime_ = std::clamp<double>(lifetime_, 1, kLongestLifetime);
}

void Subdomain::renew_halo(std::vector<int> arrived) {
  TermStore& terms = force_field_.terms();
  // The terms of atoms that have left are dropped once they are a third of all.
  if (terms.atoms_held() > store_.owned() * 3 / 2) {
    terms.clear();
    arrived = store_.read_ids();
  }
  force_field_.add_terms(arrived);
  const std::vector<int> needed =
      terms.choose_own(store_.atoms(), [&] { halo_.measure(decomposition_, seen_.cell); });
  const double growth = cell_growth(margin_, has_barostat_);
  pme_.choose(halo_.announce(needed), seen_.cell, margin_ / 2, growth);
  const Window window = halo_.choose(decomposition_, seen_, margin_, growth);
  force_field_.pairs()->lay_out(store_.atoms(), terms.exclusions(), seen_.cell, window.extent);
  force_field_.pairs()->enlarge(seen_.list);
  age_ = 0;
  if (!transport_.is_queued()) transport_.lap(kLists);  // The kernel that pushed the halo has taken that lap.
}

std::array<double, kActivities> Subdomain::seconds_after(const std::vector<double>& earlier) const {
  std::array<double, kActivities> seconds{};
  std::ranges::transform(seconds_, earlier, seconds.begin(), std::minus{});
  return seconds;
}

}  // namespace mdgpu::mpi
