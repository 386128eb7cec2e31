// What a run is to do, in the engine's own terms. settings.cpp translates Amber's keywords into these
// settings.
#pragma once

#include <functional>
#include <memory>

#include "io/common/mapped.h"
#include "io/coordinates/restart.h"
#include "io/mdin/mdin.h"
#include "io/topology/parm7.h"
#include "kernels/integrate/coupling.h"
#include "kernels/nonbonded/ewald_split.h"

namespace mdgpu {

class Method;
class Simulation;

// Makes a method for one simulation. A job may have several simulations, such as those that check a GPU.
using MethodFactory = std::function<std::unique_ptr<Method>(Simulation&)>;

enum class Thermostat { none, berendsen, langevin, andersen, bussi, middle_langevin, middle_andersen };
enum class Barostat { none, berendsen, monte_carlo };

// The bonded terms that are left out (ntf). Each value also leaves out the terms before it. The last value
// also leaves out CHARMM's Urey-Bradley terms, impropers and correction maps.
enum class Omitted { nothing, hydrogen_bonds, bonds, hydrogen_angles, angles, hydrogen_dihedrals, dihedrals };

// For a system with no box.
struct SolventSettings {
  int model = 0;            // Amber's number of a generalised Born model, or 0 for vacuum
  double salt = 0;          // M
  double born_cutoff = 25;  // Å
  double inner_dielectric = 1, outer_dielectric = 78.5;
  std::optional<double> surface_tension{};  // kcal/mol/Å²
  bool pairs_14_follow_dihedrals = true;    // If false, each 1-4 pair counts once, as in a box.
};

struct ForceSettings {
  double cutoff = 8;                // Å
  double ewald_coefficient = 0.35;  // 1/Å
  bool prolate_split = false;       // in place of the Gaussian split that has that coefficient
  Vec3i grid{};                     // 0 leaves an axis to the engine
  int spline_order = 4;
  bool dispersion_correction = true;
  bool neutralises = true;  // If false, a method sees to the net charge.
  bool remove_net_force = true;
  Omitted omitted = Omitted::nothing;
  bool rebuilds_exclusions = true;   // from the bonded terms, in place of the topology's list
  std::optional<double> skin;        // Å; the neighbour list's reach beyond the cutoff; affects speed only
  double switch_start = 0;           // Å; where the Lennard-Jones force switch starts, or 0
  bool r4_terms = true;              // of the 12-6-4 potential, if the topology has them
  bool minimising = false;           // as StepState::minimising
  bool single_point = false;         // no atom moves after the first forces; see close_pairs.h
  bool separates_dihedrals = false;  // see AtomStore::dihedral_forces
  bool float_energies = false;       // as BondedForces::float_energies
  double largest_charge = 0;         // lets Simulation::set_charges exceed the topology's largest charge
  std::optional<double> halo_margin{};  // Å; a halo's reach past the cutoff; affects speed only
  int gpu_slab_points = 1 << 20;        // the fewest points in a GPU's slab of the PME grid
  std::optional<SolventSettings> solvent{};

  EwaldSplit ewald_split() const { return {cutoff, ewald_coefficient, prolate_split}; }
  // A wider halo lasts longer, and a migration costs a GPU far more steps than it costs a CPU.
  double halo_margin_on(bool gpu) const { return halo_margin.value_or(gpu ? 4.5 : 4); }
};

// Times are in ps, temperatures in K and pressures in bar. An interval of 0 means never.
struct DynamicsSettings {
  double time_step = 0.001;
  bool constrain_hydrogens = false;
  double shake_tolerance = 1e-5;
  int64_t drift_interval = 0;  // steps between removals of the net momentum; 0 for never

  Thermostat thermostat = Thermostat::none;
  double temperature = 300, thermostat_time = 1;
  double collision_frequency = 0;  // 1/ps

  Barostat barostat = Barostat::none;
  double pressure = 1, barostat_time = 1;
  double compressibility = 0;  // 1/bar
  int64_t volume_interval = 0;
  CellFreedom freedom{};
  int interfaces = 1;

  int64_t redraw_interval = 0;    // steps between the redraws of Andersen's thermostat
  int64_t recentre_interval = 0;  // for a system with no box, which diffuses away under friction
  std::vector<Ramp> temperature_ramps{}, thermostat_time_ramps{};

  // The time step in Amber's unit of time, 1/20.455 ps.
  double step() const { return time_step * kTimeUnitsPerPs; }
  bool has_scaling_thermostat() const {
    return thermostat == Thermostat::berendsen || thermostat == Thermostat::bussi;
  }
  bool scales_cell() const { return barostat == Barostat::berendsen; }  // at every step
  // γ dt/2 under the leap-frog Langevin thermostat, and otherwise 0.
  double half_friction() const {
    return thermostat == Thermostat::langevin ? collision_frequency * time_step / 2 : 0;
  }
  // Under friction, the mean of two half-step velocities gives too little kinetic energy by this factor.
  double kinetic_factor() const { return 1 + half_friction(); }
};

struct StartSettings {
  bool continues = false;  // irest = 1: the velocities are half a step back, and the time goes on
  bool reads_velocities = false;
  bool reads_reference = false;  // the reference positions of positional restraints (-ref)
  double time = 0, temperature = 0;
  int seed = 0;
  bool seed_is_given = false;  // false if the seed was drawn at random
};

struct OutputSettings {
  int64_t energy_interval = 0, restart_interval = 0;
  io::RestartFormat restart_format = io::RestartFormat::netcdf;
  bool wrap = false;
  int64_t window_interval = 0;      // steps in each running average (ntave)
  int64_t note_interval = 0;        // steps between the notes of a method in mdout
  bool keeps_restarts = false;      // keeps a numbered copy of each restart
  bool shows_born_energy = false;   // even in vacuum
  bool shows_other_states = false;  // with each step that is printed
  bool methods_observe = false;     // A method adds terms to the energies, or changes them, on the host.

  bool has_ascii_restart() const { return restart_format == io::RestartFormat::ascii; }
  // The steps between samples for the averages. As in Amber, running averages sample every step.
  int64_t sample_interval() const { return window_interval > 0 ? 1 : energy_interval; }
  // Whether the back end keeps those samples, so that the host need not wait for each.
  bool records_steps() const { return window_interval > 0 && !methods_observe; }
};

struct Settings {
  int64_t steps = 0;  // or the most cycles of a minimisation, or the frames to score
  ForceSettings forces;
  DynamicsSettings dynamics;
  StartSettings start;
  OutputSettings output;
  std::optional<double> final_force{};  // the RMS force at which a minimisation ends, kcal/mol/Å
  int64_t frame_cycles = 0;             // the most for each frame that is scored
  bool scores_frames = false;           // Each frame of a trajectory is minimised in turn.
  std::vector<MethodFactory> methods{};

  bool minimises() const { return final_force.has_value(); }
};

int draw_seed();
// Draws a seed if the mdin leaves it open. Throws io::Error.
Settings make_settings(const io::Mdin& mdin, const io::JobOptions& options, io::Warnings& warnings);

// Warns of likely mistakes. make_settings calls this.
void check_mdin(const io::Mdin& mdin, io::Warnings& warnings);

// Throws io::Error unless the mdin's job can start from these coordinates.
void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 const io::Topology& topology);

// The β at which erfc(β cutoff)/cutoff falls to the tolerance.
double ewald_coefficient_for(double cutoff, double tolerance);

inline Period to_period(const io::Schedule& s) { return {s.first, s.last, s.stair, s.geometric}; }
std::vector<Ramp> to_ramps(const std::vector<io::Ramp>& cards);
inline Vec3d to_vec3(const io::Vector& v) { return {v[0], v[1], v[2]}; }
inline io::Vector to_array(const Vec3d& v) { return {v.x, v.y, v.z}; }

inline io::Box box_of(const Cell& cell, const Vec3d& angles) {
  return {to_array(cell.lengths), to_array(angles)};
}

inline Cell to_cell(const io::Box& box) {
  return Cell::from_lengths_and_angles(to_vec3(box.lengths), to_vec3(box.angles));
}

}  // namespace mdgpu
