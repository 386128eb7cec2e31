// The atoms that one process moves, and the forces on them. Under MPI every rank makes the same calls.
#pragma once

#include "engine/dynamics/atom_store.h"

namespace mdgpu {

class Domain {
 public:
  virtual ~Domain() = default;

  // Its arrays may move in `repeat` and `add_forces`, but the owned atoms change slots only between steps.
  virtual AtomStore& store() = 0;

  // Takes several steps alike, as Backend::repeat does.
  virtual void repeat(int key, int64_t times, const Work& step) = 0;
  // Called now and then between steps, as diffusion wears the atoms' order down.
  virtual void sort() {}
  // Makes the next evaluation build its lists anew, for atoms in a new order.
  virtual void discard_lists() { sort(); }
  // Between steps, puts other positions, velocities and cell edges in place. Every process needs them all.
  virtual void load(const State& state) {
    store().load(state);
    store().sort_groups();
  }

  // Gives the owned atoms their forces, and StepState::totals this process's share. Both must be clear.
  virtual void add_forces(Detail detail) = 0;
  virtual void set_grid(const Vec3i& grid) = 0;
  // Replaces 64-bit integers in the back end's memory with their sums over all processes.
  virtual void sum(void* /*begin*/, const void* /*end*/) {}
  template <class T>
  void sum(Buffer<T>& all) {
    sum(all.data(), all.data() + all.size());
  }

  // These wait for the back end. All processes get the same fault, and the leader alone gets the values.
  virtual StepState wait() = 0;
  virtual std::vector<Vec3d> in_input_order(const Vec3d* by_slot) = 0;
  // The account of where the time went covers what lies between these two. The second must be the last call,
  // and returns lines for mdout.
  virtual void start_timings() {}
  virtual std::vector<std::string> finish() { return {}; }
};

// The domain of a process that is alone.
std::unique_ptr<Domain> make_whole_domain(Backend& backend, const System& system, const State& state,
                                          const ForceSettings& settings);

inline PmeModel pme_model_for(const Vec3i& grid, const ForceSettings& settings) {
  return {grid, settings.spline_order, static_cast<float>(settings.ewald_coefficient)};
}

}  // namespace mdgpu
