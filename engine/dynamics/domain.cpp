// A whole periodic system in one process, where a step never waits for the host.
#include "engine/dynamics/domain.h"

#include "engine/dynamics/force_field.h"
#include "engine/system/implicit_solvent.h"

namespace mdgpu {
namespace {

class WholeDomain final : public Domain {
 public:
  WholeDomain(Backend& backend, const System& system, const State& state, const ForceSettings& settings)
      : backend_(backend),
        settings_(settings),
        store_(backend, system, state, settings, [](const Vec3d& /*position*/) { return true; }),
        pairs_(backend, system),
        bonded_(backend, system) {
    pairs_.lay_out(store_.atoms(), state.cell);
    set_grid(state.grid);
  }
  WholeDomain(const WholeDomain&) = delete;
  WholeDomain& operator=(const WholeDomain&) = delete;
  ~WholeDomain() override { backend_.forget_recordings(); }

  AtomStore& store() override { return store_; }
  void repeat(int key, int64_t times, const Work& step) override { backend_.repeat(key, times, step); }
  void sort() override { store_.sort_groups(); }

  // PME is a chain of small kernels, and the longer path through a step.
  void add_forces(Detail detail) override {
    const Atoms atoms = store_.atoms();
    backend_.side_by_side(
        [&] {
          pairs_.refresh();
          pairs_.add_forces(detail, PairSet::own);
        },
        [&] { bonded_.add_forces(bonded_.all(), atoms, detail); },
        [&] { pme_->add_forces(detail, PmeCharges::of(atoms)); });
  }

  void set_grid(const Vec3i& grid) override {
    backend_.forget_recordings();
    pme_.reset();
    pme_ = backend_.make_pme_forces(pme_model_for(grid, settings_), nullptr);
  }

  StepState wait() override {
    if (const int raised = 1; pairs_.enlarge()) backend_.upload(stale(), &raised, sizeof raised);
    return store_.read_step_state();
  }

  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) override { return store_.in_input_order(by_slot); }

 private:
  int* stale() const { return &store_.step_state()->list.stale; }

  Backend& backend_;
  ForceSettings settings_;
  AtomStore store_;
  PairStore pairs_;
  BondedStore bonded_;
  std::unique_ptr<PmeForces> pme_;
};

}  // namespace

std::unique_ptr<Domain> make_whole_domain(Backend& backend, const System& system, const State& state,
                                          const ForceSettings& settings) {
  if (!system.is_periodic())
    return make_nonperiodic_domain(backend, system, state, settings, Communicator::alone());
  return std::make_unique<WholeDomain>(backend, system, state, settings);
}

}  // namespace mdgpu
