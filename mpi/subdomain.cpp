// A rank's force evaluation, and the upkeep around it.
//
// All ranks rebuild their lists and halos together. To ask at each step whether that is due would leave a GPU
// idle meanwhile, so they ask while the forces are being computed: a list that is ageing is rebuilt before
// the next evaluation, and in the rare case that one was stale already, the evaluation is done again.
#include "mpi/subdomain.h"

#include "engine/dynamics/force_field.h"
#include "mpi/halo.h"
#include "mpi/shared_pme.h"

namespace mdgpu::mpi {
namespace {

// Groups change rank at the first rebuild after this many steps. Meanwhile strays thicken the halo, by some
// 3 Å in water. It starts shorter, so that the boundaries settle soon.
constexpr int64_t kFirstMigration = 8, kMigrationInterval = 80;

enum ListHealth : uint64_t { kSound, kAgeing, kStale };

class Subdomain final : public Domain {
 public:
  Subdomain(const Crew& crew, Decomposition decomposition, const Circumstances& circumstances,
            const System& system, const State& state, const ForceSettings& settings)
      : crew_(crew),
        decomposition_(std::move(decomposition)),
        circumstances_(circumstances),
        settings_(settings),
        system_atoms_(system.atom_count()),
        store_(backend_, system, state, settings,
               [&](const Vec3d& position) {
                 return Partition{decomposition_.shape(), decomposition_.blocks().data()}.owner_of(
                            position, state.cell) == world_.rank();
               }),
        pairs_(backend_, system),
        bonded_(backend_, system) {
    news_->reserve(sizeof(Control), 0);
    account_.first_share = decomposition_.share(world_.rank());
    account_.has_mesh = mesh_.has_slab();
    set_grid(state.grid);
    choose_terms();
  }

  AtomStore& store() override { return store_; }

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
    send_groups_home();
    health_ = kStale;
  }

  void load(const State& state) override {
    watch_->lap(kOutput);
    store_.load(state);
    discard_lists();
  }

  void add_forces(Detail detail) override {
    for (;;) {
      watch_->lap(kUpdate);
      if (health_ != kSound) rebuild();
      evaluate(detail);
      if (health_ != kStale) break;
      store_.clear_forces();
    }
    const Atoms atoms = store_.atoms();
    ++evaluations_;
    account_.atoms += atoms.owned;
    account_.halo_atoms += atoms.count - atoms.owned;
  }

  void set_grid(const Vec3i& grid) override {
    mesh_.set_model(mesh_model_for(grid, settings_));
    health_ = kStale;
  }

  void sum(void* begin, const void* end) override {
    watch_->lap(kUpdate);
    std::vector<uint64_t> words(static_cast<const uint64_t*>(end) - static_cast<const uint64_t*>(begin));
    backend_.download(words.data(), begin, words.size() * sizeof(uint64_t));
    world_.sum(words);
    backend_.upload(begin, words.data(), words.size() * sizeof(uint64_t));
    watch_->lap(kHaloWait);
  }

  // A rank that has halted has not counted its last step.
  Control wait() override {
    Control control = store_.read_control();
    uint64_t words[] = {control.halt.word, control.fault.word, ~static_cast<uint64_t>(control.step)};
    world_.largest(words);
    control.halt.word = words[0];
    control.fault.word = words[1];
    control.step = static_cast<int64_t>(~words[2]);
    return control;
  }

  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) override {
    const Atoms atoms = store_.atoms();
    const auto on_leader = [&]<class T>(const T* array) {
      std::vector<T> own(atoms.owned);
      backend_.download(own.data(), array, own.size() * sizeof(T));
      return world_.join(own, World::To::leader);
    };
    const std::vector<Label> labels = on_leader(atoms.label);
    const std::vector<Vec3d> values = on_leader(by_slot);
    std::vector<Vec3d> by_id(world_.leads() ? system_atoms_ : 0);
    for (size_t k = 0; k < values.size(); ++k) by_id[index_of(labels[k].id)] = values[k];
    return by_id;
  }

  void start_account() override {
    world_.barrier();
    watch_->lap(kOutput);
    at_start_ = at_balance_ = watch_->read();
    evaluations_ = 0;
    account_.atoms = account_.halo_atoms = 0;
  }

  std::vector<std::string> finish() override {
    errands_.disconnect();
    halo_.relay().disconnect();
    mesh_.disconnect();
    world_.barrier();
    if (evaluations_ == 0) return {};
    account_.seconds = seconds_after(at_start_);
    account_.atoms /= static_cast<double>(evaluations_);
    account_.halo_atoms /= static_cast<double>(evaluations_);
    account_.share = decomposition_.share(world_.rank());
    // A minimisation takes no steps.
    return format_account(world_.all_gather(account_), steps_ > 0 ? steps_ : evaluations_, circumstances_);
  }

 private:
  void evaluate(Detail detail) {
    Relay &halo = halo_.relay(), &mesh = mesh_.relay();
    mesh_.send_points();
    halo_.send_positions();
    backend_.copy(news_->boxes().out, store_.control(), sizeof(Control));
    news_->stage_out(0, sizeof(Control));
    watch_->lap(kUpdate);
    backend_.side_by_side(
        [&] {
          pairs_.add_forces(detail, PairSet::own, [&] { nudge({&halo.there, &mesh.there}); });
          watch_->lap(kPairs);
        },
        [&] {
          mesh.there.post();
          halo.there.finish();
          watch_->lap(kHaloWait);
          halo_.take_positions();
          pairs_.add_forces(detail, PairSet::halo, [&] { nudge({&mesh.there}); });
          bonded_.add_forces(terms_, store_.atoms(), detail);
          halo_.return_forces();
          watch_->lap(kPairs);
        },
        [&] {
          mesh.there.finish();
          watch_->lap(mesh_wait());
          mesh_.return_forces(detail);
          watch_->lap(mesh_.has_slab() ? kMesh : kUpdate);
        });
    halo.back.post();
    mesh.back.finish();
    watch_->lap(mesh_wait());
    halo.back.finish();
    hear_news();
    watch_->lap(kHaloWait);
    mesh_.take_forces();
    halo_.take_forces();
  }

  static void nudge(std::initializer_list<Channel*> channels) {
    for (Channel* channel : channels) channel->nudge();
  }

  // A rank with a slab waits for the others' domains, not for PME.
  Activity mesh_wait() const { return mesh_.has_slab() ? kHaloWait : kMeshWait; }

  // The lists' health as this evaluation began, and whether any rank had halted; then all halt.
  void hear_news() {
    news_->wait_until_staged();
    const auto* control = reinterpret_cast<const Control*>(news_->host_boxes().out);
    uint64_t words[] = {control->list.stale    ? kStale
                        : control->list.ageing ? kAgeing
                                               : kSound,
                        control->halt.word};
    world_.largest(words);
    health_ = static_cast<ListHealth>(words[0]);
    if (words[1] != control->halt.word) backend_.upload(&store_.control()->halt, &words[1], sizeof(Fault));
  }

  void rebuild() {
    const Control control = store_.read_control();
    const auto [window, paired] = halo_.choose(decomposition_, control.cell, control.list.range);
    mesh_.choose(control.cell, control.list.range - control.list.cutoff);
    pairs_.rebuild(store_.atoms(), paired, control.cell, window);
    watch_->lap(kLists);
  }

  void migrate() {
    next_migration_ = steps_ + std::clamp(steps_, kFirstMigration, kMigrationInterval);
    RankAccount recent{};
    recent.seconds = seconds_after(std::exchange(at_balance_, watch_->read()));
    decomposition_.balance(
        world_.all_gather(Load{recent.work() - recent.seconds[kMesh], recent.seconds[kMesh]}));
    send_groups_home();
  }

  void send_groups_home() {
    blocks_.upload(decomposition_.blocks());
    backend_.run(ForgetAtoms{store_.atoms(), 0});
    store_.set_halo(0);
    const std::vector<int> counts = leavers_.choose(
        ChooseLeavers{
            store_.atoms(), store_.groups(), {decomposition_.shape(), blocks_.data()}, world_.rank(), {}},
        world_.size());
    const std::vector<Route> sends = routes_of(counts), receives = routes_of(world_.trade(counts));
    errands_.plan(sends, receives, sizeof(Traveller));
    backend_.run(PackTravellers{store_.atoms(), store_.groups(), total_of(sends), leavers_.chosen().data(),
                                errands_.outbox<Traveller>()});
    errands_.exchange();
    store_.regroup(errands_.inbox<Traveller>(), total_of(receives), total_of(sends));
    account_.departures += total_of(sends);
    choose_terms();
    watch_->lap(kLists);
  }

  void choose_terms() {
    const std::vector<int> counts =
        own_terms_.choose(ChooseTerms{bonded_.all(), store_.atoms(), {}}, BondedSpans::kKinds + 1);
    terms_ = bonded_.some(own_terms_.chosen().data(), counts);
    halo_.borrow(own_terms_.chosen().download(std::reduce(counts.begin(), counts.end() - 1), counts.back()));
  }

  std::array<double, kActivities> seconds_after(const std::vector<double>& earlier) {
    std::array<double, kActivities> seconds{};
    std::ranges::transform(watch_->read(), earlier, seconds.begin(), std::minus{});
    return seconds;
  }

  const Crew& crew_;
  World& world_ = crew_.world;
  Backend& backend_ = crew_.backend;
  Decomposition decomposition_;
  Circumstances circumstances_;
  ForceSettings settings_;
  int system_atoms_;

  std::unique_ptr<Stopwatch> watch_ = backend_.make_stopwatch(kActivities);
  AtomStore store_;
  PairStore pairs_;
  BondedStore bonded_;
  Selector own_terms_{backend_}, leavers_{backend_};
  BondedSpans terms_{};
  Buffer<Block> blocks_{backend_};
  Channel errands_{crew_, kErrandTag};  // for what is sent only now and then
  Halo halo_{crew_, store_, errands_};
  SharedMesh mesh_{crew_, store_, decomposition_.mesh_ranks(), *watch_};
  std::unique_ptr<Mailbox> news_ = backend_.make_mailbox();
  ListHealth health_ = kStale;

  int64_t steps_ = 0, evaluations_ = 0, next_migration_ = kFirstMigration;
  std::vector<double> at_start_ = watch_->read(), at_balance_ = at_start_;
  RankAccount account_{};
};

}  // namespace

std::unique_ptr<Domain> make_subdomain(const Crew& crew, Decomposition decomposition,
                                       const Circumstances& circumstances, const System& system,
                                       const State& state, const ForceSettings& settings) {
  return std::make_unique<Subdomain>(crew, std::move(decomposition), circumstances, system, state, settings);
}

}  // namespace mdgpu::mpi
