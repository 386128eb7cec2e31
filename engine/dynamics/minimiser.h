// Energy minimisation by L-BFGS (Nocedal, Math. Comp. 35, 773, 1980). The vectors stay in the back end's
// memory, and their products are integer sums, so the path is the same on any number of threads or ranks.
#pragma once

#include <deque>

#include "engine/dynamics/simulation.h"
#include "io/logs/energy_text.h"
#include "kernels/integrate/descent.h"

namespace mdgpu {

class Minimiser {
 public:
  explicit Minimiser(Simulation& simulation);

  // Evaluates the forces once. Afterwards the atoms are at the lowest point so far, which the rest describe.
  void cycle();
  std::optional<io::MinimisationEnd> end() const;
  // The energies with the RMS force, and the largest force and its atom. Only the leader's has those.
  io::EnergyTable record();
  io::EnergyTable record(io::EnergyTable energies, std::span<const Vec3d> forces) const;
  const io::EnergyTable& energies() const { return energies_; }
  // Saves or restores all but the atoms' positions. Only the leader's recording is whole.
  void serialize(io::Archive& archive);
  int64_t last_clash() const { return last_clash_; }  // its cycle, or 0

 private:
  using Vector = Buffer<Vec3d>;

  // A past move s, and the fall y of the force along it.
  struct Memory {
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
  Memory make_memory() { return {make_vector(), make_vector(), 0, 0}; }

  Simulation& simulation_;
  Backend& backend_ = simulation_.backend();
  const Settings& settings_ = simulation_.settings();
  const System& system_ = simulation_.system();
  int count_ = simulation_.atoms().owned;
  // As in Amber, extra points count towards the RMS force.
  int degrees_of_freedom_ = system_.degrees_of_freedom + 3 * (system_.atom_count() - system_.massive_atoms);
  Vector base_ = make_vector(), force_ = make_vector(), trial_force_ = make_vector(),
         direction_ = make_vector();
  Memory spare_ = make_memory();
  std::deque<Memory> history_;  // the newest first
  Buffer<WideSum> product_{backend_, 1};

  int64_t cycles_ = 0, last_clash_ = 0;
  io::EnergyTable energies_ = simulation_.energies();
  double force2_ = 0, length_ = 1;
  bool untangling_ = true;
  int failures_ = 0;  // in a row
};

}  // namespace mdgpu
