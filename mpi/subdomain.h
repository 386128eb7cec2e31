// The Domain of one rank, when a periodic system is divided in space. It evaluates the rank's forces,
// rebuilds its neighbour list and halo, and migrates atoms between ranks.
//
// All ranks rebuild their lists and halos together. An all-reduce before each step, to ask whether a rebuild
// is due, would leave the GPU idle. So the ranks ask while the forces are being computed. If a list is ageing
// (nearly out of date), they rebuild before the next evaluation. In the rare case that a list was already
// stale, they rebuild and repeat the evaluation.
#pragma once

#include "mpi/halo.h"
#include "mpi/shared_pme.h"

namespace mdgpu::mpi {

// Constraint groups migrate to their new ranks at the first rebuild after an interval of this many steps.
// Until then, atoms that have left their block thicken the halo, by some 3 Å in water. The interval starts
// short and grows, so that load balancing settles the boundaries early.
constexpr int64_t kFirstMigration = 8, kMigrationInterval = 80;

enum ListHealth : uint64_t { kSound, kAgeing, kStale };

class Subdomain final : public Domain {
 public:
  // The context must outlive the domain.
  Subdomain(const RankContext& context, Decomposition decomposition, const System& system, const State& state,
            const ForceSettings& settings)
      : Domain(context.backend, system, state, settings, context.world,
               [&](const Vec3d& position) {
                 return Partition{decomposition.shape(), decomposition.blocks().data()}.owner_of(
                            position, state.cell) == context.world.rank();
               }),
        context_(context),
        decomposition_(std::move(decomposition)),
        system_atoms_(system.atom_count()) {
    host_step_state_->reserve(sizeof(StepState), 0);
    timings_.first_share = decomposition_.share(world_.rank());
    timings_.has_pme = pme_.has_slab();
    set_grid(state.grid);
    choose_terms();
  }

  void sort() override {}  // Migration sorts the atoms.

  void repeat(int /*key*/, int64_t times, const Work& step) override {
    if (times == 0) return;
    watch_->lap(kOutput);
    for (int64_t k = 0; k < times; ++k, ++steps_) {
      if (health_ != kSound && steps_ >= next_migration_) migrate();
      step();
      watch_->lap(kUpdate);
    }
  }

  void discard_lists() override {
    watch_->lap(kOutput);
    send_groups_home();
    health_ = kStale;
  }

  void add_forces(Detail detail, ForceGroups groups) override {
    for (;;) {
      watch_->lap(kUpdate);
      if (health_ != kSound) rebuild();
      evaluate(detail, groups);
      if (health_ != kStale) break;
      store_.clear_forces();
    }
    const Atoms atoms = store_.atoms();
    ++evaluations_;
    timings_.atoms += atoms.owned;
    timings_.halo_atoms += atoms.count - atoms.owned;
  }

  void set_grid(const Vec3i& grid) override {
    pme_.set_model(force_field_.pme_model(grid));
    health_ = kStale;
  }

  void sum(void* begin, const void* end) override {
    watch_->lap(kUpdate);
    std::vector<uint64_t> words(static_cast<const uint64_t*>(end) - static_cast<const uint64_t*>(begin));
    backend_.download(words.data(), begin, words.size() * sizeof(uint64_t));
    world_.all_reduce_sum(words);
    backend_.upload(begin, words.data(), words.size() * sizeof(uint64_t));
    watch_->lap(kHaloWait);
  }

  // A rank that has halted has not counted its last step, so all ranks take the lowest step count.
  StepState wait() override {
    StepState step_state = store_.read_step_state();
    uint64_t words[] = {step_state.halt.word, step_state.fault.word, ~static_cast<uint64_t>(step_state.step)};
    world_.all_reduce_max(words);
    step_state.halt.word = words[0];
    step_state.fault.word = words[1];
    step_state.step = static_cast<int64_t>(~words[2]);
    return step_state;
  }

  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) override {
    const Atoms atoms = store_.atoms();
    const auto on_root = [&]<class T>(const T* array) {
      std::vector<T> own(atoms.owned);
      backend_.download(own.data(), array, own.size() * sizeof(T));
      return world_.gather(own, MpiCommunicator::To::root);
    };
    const std::vector<AtomParameters> parameters = on_root(atoms.parameters);
    const std::vector<Vec3d> values = on_root(by_slot);
    std::vector<Vec3d> by_id(world_.is_root() ? system_atoms_ : 0);
    for (size_t k = 0; k < values.size(); ++k) by_id[index_of(parameters[k].id)] = values[k];
    return by_id;
  }

  void start_timings() override {
    world_.barrier();
    watch_->lap(kOutput);
    at_start_ = at_balance_ = watch_->read();
    evaluations_ = 0;
    timings_.atoms = timings_.halo_atoms = 0;
  }

  RankTimings finish() override {
    rebuild_channel_.disconnect();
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

 private:
  void evaluate(Detail detail, ForceGroups groups) {
    Relay &halo = halo_.relay(), &pme = pme_.relay();
    const bool has_pme = groups & kLongRange;
    if (has_pme) pme_.send_points();
    halo_.send_positions();
    backend_.copy(host_step_state_->boxes().out, store_.step_state(), sizeof(StepState));
    host_step_state_->stage_out(0, sizeof(StepState));
    watch_->lap(kUpdate);
    HaloWork work;
    work.during_own_pairs = [&] {
      halo.there.nudge();
      pme.there.nudge();
    };
    work.after_own_pairs = [&] { watch_->lap(kPairs); };
    work.receive_positions = [&] {
      if (has_pme) pme.there.post();
      halo.there.finish();
      watch_->lap(kHaloWait);
      halo_.take_positions();
    };
    work.during_halo_pairs = [&] { pme.there.nudge(); };
    work.return_forces = [&] {
      halo_.return_forces();
      watch_->lap(kPairs);
    };
    work.shared_pme = [&] {
      pme.there.finish();
      watch_->lap(pme_wait());
      pme_.return_forces(detail);
      watch_->lap(pme_.has_slab() ? kPme : kUpdate);
    };
    force_field_.add_forces(detail, groups, &work);
    halo.back.post();
    if (has_pme) pme.back.finish();
    watch_->lap(pme_wait());
    halo.back.finish();
    all_reduce_status();
    watch_->lap(kHaloWait);
    if (has_pme) pme_.take_forces();
    halo_.take_forces();
  }

  // A rank with a slab waits for the other ranks' domains, not for PME, so that counts as a halo wait.
  Activity pme_wait() const { return pme_.has_slab() ? kHaloWait : kPmeWait; }

  // All-reduces the health of the neighbour lists and the halt flag, as they were when this evaluation began.
  // If any rank had halted, all ranks halt.
  void all_reduce_status() {
    host_step_state_->wait_until_staged();
    const auto* step_state = reinterpret_cast<const StepState*>(host_step_state_->host_boxes().out);
    uint64_t words[] = {step_state->list.stale    ? kStale
                        : step_state->list.ageing ? kAgeing
                                                  : kSound,
                        step_state->halt.word};
    world_.all_reduce_max(words);
    health_ = static_cast<ListHealth>(words[0]);
    if (words[1] != step_state->halt.word)
      backend_.upload(&store_.step_state()->halt, &words[1], sizeof(Fault));
  }

  void rebuild() {
    const StepState step_state = store_.read_step_state();
    const auto [window, paired] = halo_.choose(decomposition_, step_state.cell, step_state.list.range);
    pme_.choose(step_state.cell, step_state.list.range - step_state.list.cutoff);
    force_field_.pairs()->rebuild(store_.atoms(), paired, step_state.cell, window);
    watch_->lap(kLists);
  }

  void migrate() {
    next_migration_ = steps_ + std::clamp(steps_, kFirstMigration, kMigrationInterval);
    RankTimings recent{};
    recent.seconds = seconds_after(std::exchange(at_balance_, watch_->read()));
    decomposition_.balance(
        world_.all_gather(Load{recent.work() - recent.seconds[kPme], recent.seconds[kPme]}));
    send_groups_home();
  }

  void send_groups_home() {
    blocks_.upload(decomposition_.blocks());
    backend_.run(ForgetAtoms{store_.atoms(), 0});
    store_.set_halo(0);
    const std::vector<int> counts = leavers_.choose(
        ChooseMigratingGroups{
            store_.atoms(), store_.groups(), {decomposition_.shape(), blocks_.data()}, world_.rank(), {}},
        world_.size());
    const std::vector<Route> sends = routes_of(counts), receives = routes_of(world_.all_to_all(counts));
    rebuild_channel_.plan(sends, receives, sizeof(MigratingGroup));
    backend_.run(PackMigratingGroups{store_.atoms(), store_.groups(), total_of(sends),
                                     leavers_.chosen().data(), rebuild_channel_.outbox<MigratingGroup>()});
    rebuild_channel_.exchange();
    store_.regroup(rebuild_channel_.inbox<MigratingGroup>(), total_of(receives), total_of(sends));
    timings_.departures += total_of(sends);
    choose_terms();
    watch_->lap(kLists);
  }

  void choose_terms() {
    const std::vector<int> counts =
        own_terms_.choose(ChooseTerms{force_field_.all_terms(), store_.atoms(), {}}, BondedSpans::kKinds + 1);
    force_field_.keep_terms(own_terms_.chosen().data(), counts);
    halo_.request(own_terms_.chosen().download(std::reduce(counts.begin(), counts.end() - 1), counts.back()));
  }

  std::array<double, kActivities> seconds_after(const std::vector<double>& earlier) {
    std::array<double, kActivities> seconds{};
    std::ranges::transform(watch_->read(), earlier, seconds.begin(), std::minus{});
    return seconds;
  }

  const RankContext& context_;
  MpiCommunicator& world_ = context_.world;
  Decomposition decomposition_;
  int system_atoms_;

  std::unique_ptr<Stopwatch> watch_ = backend_.make_stopwatch(kActivities);
  Selector own_terms_{backend_}, leavers_{backend_};
  Buffer<Block> blocks_{backend_};
  Channel rebuild_channel_{context_, kRebuildTag};  // For migrating groups and a new halo's atoms.
  Halo halo_{context_, store_, rebuild_channel_};
  SharedPme pme_{context_, store_, decomposition_.pme_ranks(), *watch_};
  // Brings StepState to the host without waiting for the forces.
  std::unique_ptr<TransferBuffer> host_step_state_ = backend_.make_transfer_buffer();
  ListHealth health_ = kStale;

  int64_t steps_ = 0, evaluations_ = 0, next_migration_ = kFirstMigration;
  std::vector<double> at_start_ = watch_->read(), at_balance_ = at_start_;
  RankTimings timings_{};
};

}  // namespace mdgpu::mpi
