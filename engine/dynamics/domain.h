// A domain is the atoms that one rank moves, with the force field that acts on them. This base class holds
// the whole system, so a step never waits for the host. The derived classes in mpi/ add communication, and
// there every rank must make the same calls.
#pragma once

#include "engine/dynamics/force_field.h"
#include "engine/parallel/rank_timings.h"

namespace mdgpu {

class Domain {
 public:
  // The communicator is passed on to the force field. If `is_own` is given, the domain takes only the atoms
  // that pass that test, and a derived class must build the neighbour list and do PME.
  Domain(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
         Communicator& communicator = Communicator::alone(),
         const std::function<bool(const Vec3d&)>& is_own = {})
      : backend_(backend),
        store_(backend, system, state, settings, is_own),
        force_field_(backend, system, settings, store_, communicator, is_own != nullptr) {
    if (is_own || !system.is_periodic()) return;
    force_field_.pairs()->lay_out(store_.atoms(), force_field_.terms().exclusions(), state.cell);
    force_field_.set_grid(state.grid);
  }
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  virtual ~Domain() { backend_.forget_recordings(); }

  // The store's arrays may be reallocated in `repeat` and `add_forces`, but the owned atoms change slots only
  // between steps.
  AtomStore& store() { return store_; }
  Backend& backend() const { return backend_; }
  ForceField& force_field() { return force_field_; }

  // Takes several identical steps, as Backend::repeat does.
  virtual void repeat(int key, int64_t times, const Work& step) { backend_.repeat(key, times, step); }
  // Called now and then between steps, to restore the spatial order that diffusion destroys.
  virtual void sort() {
    if (force_field_.pairs()) store_.sort_groups();
  }
  // Sorts the atoms, and makes the next force evaluation rebuild the neighbour list.
  virtual void discard_lists() { store_.sort_groups(); }

  // Computes the forces on the owned atoms, and this rank's share of StepState::totals. Both must be zero
  // beforehand.
  virtual void add_forces(Detail detail, ForceGroups groups) { force_field_.add_forces(detail, groups); }
  // Finds the dihedrals' part of the forces that were last evaluated; see AtomStore::dihedral_forces. An
  // all-reduce must follow before the next evaluation.
  virtual void add_dihedral_forces() { force_field_.add_dihedral_forces(); }
  virtual void set_grid(const Vec3i& grid) { force_field_.set_grid(grid); }
  // As of the last evaluation of the forces, and only near the owned atoms.
  virtual PmePotential potential() const { return force_field_.potential(); }
  // An all-reduce: replaces 64-bit integers in the back end's memory with their sums over all ranks.
  virtual void sum(void* /*begin*/, const void* /*end*/) {}
  // Whether StepState::totals need such a sum.
  virtual bool has_partial_sums() const { return false; }
  template <class T>
  void sum(Buffer<T>& all) {
    sum(all.data(), all.data() + all.size());
  }

  // The next two functions wait for the back end. `wait` gives all ranks the same fault, but `in_input_order`
  // gives the values to rank 0 only.
  virtual StepState wait() {
    const StepState step_state = store_.read_step_state();
    if (force_field_.pairs()) force_field_.pairs()->enlarge(step_state.list);
    return step_state;
  }
  virtual std::vector<Vec3d> in_input_order(const Vec3d* by_slot) { return store_.in_input_order(by_slot); }

  // The timings cover the time between these two calls. `finish` must be the last call to the domain.
  virtual void start_timings() {}
  virtual RankTimings finish() { return {}; }

 protected:
  Backend& backend_;
  AtomStore store_;
  ForceField force_field_;
};

}  // namespace mdgpu
