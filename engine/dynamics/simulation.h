// One simulation on one back end: the time step, and what can be read between steps.
#pragma once

#include <stdexcept>

#include "engine/dynamics/extra_forces.h"
#include "io/logs/energy_text.h"
#include "kernels/integrate/leapfrog.h"
#include "kernels/integrate/spin.h"

namespace mdgpu {

// The dynamics broke down. explain() in diagnosis.h puts it into words.
struct Instability : std::runtime_error {
  Instability(Fault what, int64_t when)
      : std::runtime_error("the dynamics broke down"), fault(what), step(when) {}
  Fault fault;
  int64_t step;  // of this run
};

// What to keep of the last step of a stretch.
struct Request {
  bool energies = false, forces = false;
};

// A step outside the schedule, for the GPU's start-up check.
struct CheckStep {
  bool rebuilds = false;   // the lists
  bool does_all = false;   // that the job does only now and then, such as a volume move
  double volume_bias = 0;  // as VolumeTrial::bias
};

struct Evaluation {
  io::EnergyRecord energies;
  std::vector<Vec3d> forces;
};

class Simulation {
 public:
  // The system must outlive the simulation. Without a domain, this process has the whole system.
  Simulation(Backend& backend, const System& system, const State& state, const Settings& settings,
             std::unique_ptr<Domain> domain = nullptr);

  // These wait for the back end, and throw Instability. Within a stretch of steps the host does not wait.
  io::EnergyRecord probe(Detail detail);  // leaves the forces in the store's export room
  Evaluation evaluate(Detail detail) { return {probe(detail), forces()}; }
  // The energies as the atoms stand. Velocities that are in step with the positions are taken half a step
  // back.
  io::EnergyRecord start(bool velocities_in_step);
  void advance(int64_t steps, Request request = {});
  void advance(const CheckStep& kind, Request request);
  State state();

  // For replica exchange, between steps. The first takes the positions, velocities and cell.
  void load(const State& state);
  void set_temperature(double kelvin);
  void scale_velocities(double factor);

  // What the last request asked for. All belong to the positions before that step.
  io::EnergyRecord energies() const;
  std::vector<Vec3d> forces() { return domain_->in_input_order(store_.export_room()); }
  std::vector<RestraintValue> restraint_values() const { return extras_.restraint_values(); }

  // Saves or restores what lasts through one run besides the state: the barostat's tally and steering's work.
  void serialize(io::Archive& archive);

  // As of the last wait.
  const StepState& step_state() const { return step_state_; }
  const Vec3i& grid() const { return grid_; }

  Domain& domain() { return *domain_; }

  // For a minimiser, which moves the atoms by itself.
  MovingAtoms moving() const;
  void place_lone_pairs() { extras_.place_lone_pairs(); }
  void count_cycle() { backend_.run(update_targets(true)); }

 private:
  // What a step does besides the usual. A GPU keeps a recording for each key.
  struct Plan {
    Request request;
    bool volume_move = false, remove_drift = false, recentre = false, redraw = false;

    int key() const {
      return request.energies | request.forces << 1 | volume_move << 2 | remove_drift << 3 | recentre << 4 |
             redraw << 5;
    }
  };

  void step(const Plan& plan);
  void add_all_forces(Detail detail, bool volume_move);
  void try_volume_move();
  void export_forces() { backend_.run(ExportForces{moving(), store_.export_room()}); }
  void redraw_velocities();
  void move_atoms(bool with_sums, bool redrawn);
  void sum_totals(bool after_volume_move);
  void rescale(bool velocities, bool positions);
  void stop_spin(bool only_recentres);
  void sum_centres();
  void review_grid();
  void fit_grid(const Cell& cell);
  void place_extra_points();
  io::EnergyRecord read_and_clear();
  void wait();

  UpdateTargets update_targets(bool counts_a_step) const;
  FinishStep finish_step(bool remove_drift) const;

  Backend& backend_;
  const System& system_;
  Settings settings_;
  const DynamicsSettings& dynamics_ = settings_.dynamics;
  Vec3d angles_;
  RandomKey key_;
  int64_t first_step_, queued_step_;
  Vec3i grid_;
  std::unique_ptr<Domain> domain_;
  AtomStore& store_ = domain_->store();
  Totals& totals_ = store_.step_state()->totals;  // in the back end's memory
  ExtraForces extras_{backend_, *domain_, system_, settings_.forces};
  Buffer<Ramp> temperature_ramps_{backend_, dynamics_.temperature_ramps};
  Buffer<Ramp> restraint_ramps_{backend_, settings_.forces.restraint_ramps};
  Buffer<SpinSums> spin_{backend_, 1};
  StepState step_state_{};
};

}  // namespace mdgpu
