// Energy minimisation by L-BFGS (Nocedal, Math. Comp. 35, 773, 1980). The vectors stay in the back end's
// memory, and their dot products are integer sums, so the path is the same on any number of threads or ranks.
#pragma once

#include <deque>

#include "engine/dynamics/simulation.h"
#include "io/logs/energy_text.h"
#include "kernels/integrate/descent.h"

namespace mdgpu {

class Minimiser {
 public:
  explicit Minimiser(Simulation& simulation);

  // Evaluates the forces once. Afterwards the atoms are at the last accepted point, which the other functions
  // describe.
  void cycle();
  // Cycles to the end.
  void finish() {
    while (!end()) cycle();
  }
  // Serves as the only cycle, and moves no atom.
  void only_evaluate();
  int64_t cycles() const { return cycles_; }
  std::optional<io::MinimisationEnd> end() const;
  // Returns the energies with the RMS force, the largest force component and its atom. These three are valid
  // on rank 0 only.
  io::EnergyTable record();
  io::EnergyTable record(io::EnergyTable energies, std::span<const Vec3d> forces) const;
  const io::EnergyTable& energies() const { return energies_; }
  // Saves or restores everything but the atoms' positions. Only the archive of rank 0 is complete.
  void serialize(io::Archive& archive);
  int64_t last_clash() const { return last_clash_; }  // the last cycle with overlapping atoms, or 0

 private:
  using Vector = Buffer<Vec3d>;

  // One L-BFGS correction: a past move s, the decrease y of the force over that move, and s·y and y·y.
  struct Correction {
    Vector s, y;
    double sy, yy;
  };

  void move(double length, double longest);
  io::EnergyTable evaluate();
  bool has_clashes() const;
  bool is_tangled(double force2) const { return has_clashes() || force2 > DotProduct::kLargestTerm; }
  void accept(const io::EnergyTable& energies, double force2);
  void try_step();
  void choose_direction();
  double dot(const Vector& x, const Vector& y);
  void blend(Vector& out, double a, const Vector& x, double b, const Vector& y);
  Vector make_vector() { return Vector(backend_, count_); }
  Correction make_correction() { return {make_vector(), make_vector(), 0, 0}; }

  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  const Settings& settings_ = simulation_.settings();
  const System& system_ = simulation_.system();
  int count_ = simulation_.domain().store().owned();
  // As in Amber, virtual sites count towards the RMS force.
  double degrees_of_freedom_ =
      system_.degrees_of_freedom + 3.0 * std::ranges::count(system_.connectivity.is_extra_point, true);
  Vector base_ = make_vector(), force_ = make_vector(), trial_force_ = make_vector(),
         direction_ = make_vector();
  Correction spare_ = make_correction();
  std::deque<Correction> history_;  // the newest first
  Buffer<WideSum> product_{backend_, 1};

  int64_t cycles_ = 0, last_clash_ = 0;
  // Zeros at first. Before any evaluation some terms are 0/0, which a checkpoint cannot hold.
  io::EnergyTable energies_ = io::EnergyStatistics(simulation_.energies()).mean();
  double force2_ = 0, length_ = 1;
  bool untangling_ = true;
  int failures_ = 0;  // consecutive rejected steps
};

}  // namespace mdgpu
