// A domain is the atoms that one rank moves, with the force field that acts on them. This class has the whole
// system, and a step never waits for the host. The domains in mpi/ add communication; there, every rank makes
// the same calls.
#pragma once

#include "engine/dynamics/force_field.h"
#include "engine/parallel/rank_timings.h"

namespace mdgpu {

class Domain {
 public:
  // The communicator is for the force field. With `is_own`, the domain takes only some atoms, and a derived
  // class must build the neighbour list and do PME.
  Domain(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
         Communicator& communicator = Communicator::alone(),
         const std::function<bool(const Vec3d&)>& is_own = {})
      : backend_(backend),
        store_(backend, system, state, settings, is_own),
        force_field_(backend, system, settings, store_, communicator) {
    if (is_own || !system.is_periodic()) return;
    force_field_.pairs()->lay_out(store_.atoms(), state.cell);
    force_field_.set_grid(state.grid);
  }
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  virtual ~Domain() { backend_.forget_recordings(); }

  // Its arrays may move in `repeat` and `add_forces`, but the owned atoms change slots only between steps.
  AtomStore& store() { return store_; }
  ForceField& force_field() { return force_field_; }

  // Takes several steps alike, as Backend::repeat does.
  virtual void repeat(int key, int64_t times, const Work& step) { backend_.repeat(key, times, step); }
  // Called now and then between steps, as diffusion wears the atoms' order down.
  virtual void sort() {
    if (force_field_.pairs()) store_.sort_groups();
  }
  // Sorts the atoms, and makes the next evaluation build its lists anew.
  virtual void discard_lists() { store_.sort_groups(); }

  // Gives the owned atoms their forces, and StepState::totals this rank's share. Both must be clear.
  virtual void add_forces(Detail detail, ForceGroups groups) { force_field_.add_forces(detail, groups); }
  virtual void set_grid(const Vec3i& grid) { force_field_.set_grid(grid); }
  // Replaces 64-bit integers in the back end's memory with their sums over all ranks.
  virtual void sum(void* /*begin*/, const void* /*end*/) {}
  template <class T>
  void sum(Buffer<T>& all) {
    sum(all.data(), all.data() + all.size());
  }

  // These two wait for the back end. All ranks get the same fault, but only the leader gets the values.
  virtual StepState wait() {
    if (const int raised = 1; force_field_.pairs() && force_field_.pairs()->enlarge())
      backend_.upload(&store_.step_state()->list.stale, &raised, sizeof raised);
    return store_.read_step_state();
  }
  virtual std::vector<Vec3d> in_input_order(const Vec3d* by_slot) { return store_.in_input_order(by_slot); }

  // The timings cover what lies between these two. The second must be the domain's last call.
  virtual void start_timings() {}
  virtual RankTimings finish() { return {}; }

 protected:
  Backend& backend_;
  AtomStore store_;
  ForceField force_field_;
};

}  // namespace mdgpu
