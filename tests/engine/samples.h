// Small systems made in memory from a seed, and the means to run them on the back end under test.
#pragma once

#include <random>

#include "engine/dynamics/simulation.h"
#include "kernels/cuda/tuning.h"
#include "tests/reference/model.h"

namespace mdgpu::test {

// Threads matter to the CPU back end, and graphs to the CUDA one.
struct Machine {
  int threads = 1;
  cuda::Tuning tuning{};
};

// Each test program defines this.
std::unique_ptr<Backend> make_test_backend(const Machine& machine);

inline constexpr io::Vector kSquare{90, 90, 90}, kSkewed{75, 110, 65};
inline constexpr io::Vector kOctahedron{109.471219, 109.471219, 109.471219};

// The Lennard-Jones types that every sample starts with.
enum LjType { kNoLj, kHydrogen, kCarbon, kOxygen };

struct Sample {
  Sample(const io::Box& box, double cutoff, unsigned seed);

  // The standard distributions differ between libraries, so these are our own.
  double uniform(double low, double high);
  Vec3d direction();

  void set_cutoff(double cutoff, double ewald_tolerance = 1e-5);
  void set_grid_spacing(double spacing);
  // Fills in the table by the combining rule, from the radii at the minimum and the well depths.
  void set_lj_types(const std::vector<double>& radii, const std::vector<double>& depths);
  // Maxwell's velocities; without them every atom starts at rest.
  void heat(double temperature);

  // An atom joins the latest molecule. Charges are in e.
  void begin_molecule();
  int add_atom(const Vec3d& position, double mass, double charge, int lj_type);
  void add_lone_atom(const Vec3d& position, double mass, double charge, int lj_type);
  // At rest at the present length or angle.
  void add_bond(int a, int b, double stiffness, bool has_hydrogen = false);
  void add_angle(int a, int b, int c, double stiffness);

  // Each is put down at random, clear of the other molecules.
  void add_water(int sites, double second_bond = 0.9572);
  void add_hydride(int hydrogens);
  void add_chain(int length);  // with every kind of bonded term
  void add_ion(double charge);
  void add_mixture(int copies);  // 46 atoms a copy: all of the above, and neutral

  // Moves every atom by this distance, which strains every bonded term.
  void jiggle(double distance);
  // Moves every molecule by whole cells, up to this many along each edge.
  void strew(int cells);

  Vec3d position(int atom) const { return to_vec3(start.positions[atom]); }
  Cell cell() const { return to_cell(*start.box); }
  // Whether this point is that far from every image of the first `atoms` atoms.
  bool is_clear(const Vec3d& point, double distance, int atoms) const;
  reference::Model reference_model() const;

  io::Topology topology;
  io::Restart start;
  Settings settings;
  io::Selections selections;
  int64_t first_step = 0;  // unless the start has a step of its own

 private:
  void put_down();

  std::mt19937 random_;
};

System system_of(const Sample& sample);
State state_of(const Sample& sample, const System& system);

struct Run {
  explicit Run(const Sample& sample, const Machine& machine = {});
  Run(const Sample& sample, const State& state);

  Simulation* operator->() { return &simulation; }

  System system;
  std::unique_ptr<Backend> backend;
  Simulation simulation;
};

inline reference::Point to_point(const Vec3d& v) { return {v.x, v.y, v.z}; }
reference::Points to_points(const std::vector<io::Vector>& positions);

}  // namespace mdgpu::test
