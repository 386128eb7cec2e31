// What a run is to do, in the engine's own words. Amber's keywords stop here.
#pragma once

#include <optional>
#include <string>

#include "io/command_line.h"
#include "io/mdin.h"
#include "io/restart.h"
#include "kernels/cell.h"
#include "kernels/units.h"

namespace mdgpu {

enum class Thermostat { none, weak, langevin };
enum class Barostat { none, weak, monte_carlo };

struct ForceSettings {
  double cutoff = 8;                // Å
  double ewald_coefficient = 0.35;  // 1/Å
  Vec3i grid{};                     // 0 leaves an axis to the engine
  int spline_order = 4;
  bool dispersion_correction = true;
  bool remove_net_force = true;
  bool hydrogen_bond_terms = true;  // whether bonds to hydrogen exert forces
  std::optional<double> skin;       // Å; affects speed only
};

// Times are in ps, temperatures in K and pressures in bar. An interval of 0 means never.
struct DynamicsSettings {
  double time_step = 0.001;
  bool constrain_hydrogens = false;
  double shake_tolerance = 1e-5;
  int64_t drift_interval = 0;

  Thermostat thermostat = Thermostat::none;
  double temperature = 300, thermostat_time = 1;
  double collision_frequency = 0;  // 1/ps

  Barostat barostat = Barostat::none;
  double pressure = 1, barostat_time = 1;
  double compressibility = 0;  // 1/bar
  int64_t volume_interval = 0;

  double step() const { return time_step * kTimeUnitsPerPs; }
  double half_friction() const { return collision_frequency * time_step / 2; }
};

struct StartSettings {
  bool continues = false;  // the file's velocities are half a step back, and its clock runs on
  bool reads_velocities = false;
  double time = 0, temperature = 0;
  int seed = 0;
};

struct OutputSettings {
  int64_t energy_interval = 0, frame_interval = 0, force_interval = 0, restart_interval = 0;
  io::RestartFormat restart_format = io::RestartFormat::netcdf;
  bool wrap = false;
};

struct Settings {
  int64_t steps = 0;
  ForceSettings forces;
  DynamicsSettings dynamics;
  StartSettings start;
  OutputSettings output;
};

// Draws a seed if the mdin leaves it open.
Settings make_settings(const io::Mdin& mdin, const io::CommandLine& command_line);

// Throws io::Error unless the mdin's job can start from these coordinates.
void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 int atom_count);

// The β at which erfc(β cutoff)/cutoff falls to the tolerance.
double ewald_coefficient_for(double cutoff, double tolerance);

inline Vec3d to_vec3(const io::Vector& v) { return {v[0], v[1], v[2]}; }
inline io::Vector to_array(const Vec3d& v) { return {v.x, v.y, v.z}; }

inline io::Box box_of(const Cell& cell, const Vec3d& angles) {
  return {to_array(cell.lengths), to_array(angles)};
}

inline Cell to_cell(const io::Box& box) {
  return Cell::from_lengths_and_angles(to_vec3(box.lengths), to_vec3(box.angles));
}

}  // namespace mdgpu
