// From a restart file to a State, and back.
#include "engine/system/state.h"

#include <boost/crc.hpp>

#include "engine/system/pme_grid.h"
#include "kernels/integrate/coupling.h"

namespace mdgpu {
namespace {

// Hashes the coordinates and not the file, so that the same start in another format gives the same run.
uint32_t hash_of(const io::Restart& restart) {
  boost::crc_32_type crc;
  crc.process_bytes(restart.positions.data(), restart.positions.size() * sizeof(io::Vector));
  return crc.checksum();
}

void inherit(const io::Continuation& earlier, const Settings& settings, State& state) {
  state.step = earlier.step;
  state.key.start_hash = earlier.start_hash;
  state.grid = {earlier.pme_grid[0], earlier.pme_grid[1], earlier.pme_grid[2]};
  state.memory = {settings.dynamics.thermostat == Thermostat::berendsen ? earlier.previous_kinetic_energy : 0,
                  earlier.barostat_amplitude, earlier.barostat_attempts, earlier.barostat_successes};
}

}  // namespace

Vec3d fitted_to_rounded_cell(Vec3d x, const Cell& cell) {
  const Vec3d s = cell.fractional(x);
  for (int k = 0; k < 3; ++k) x += (cell.vector(k) - cell.direction[k] * cell.lengths[k]) * s[k];
  return x;
}

std::vector<Vec3d> first_velocities(const io::Restart& restart, const System& system,
                                    const StartSettings& start) {
  std::vector<Vec3d> velocities(system.atom_count());
  for (int atom = 0; atom < system.atom_count(); ++atom) {
    if (system.masses[atom] == 0 || system.frozen[atom]) continue;
    const RandomDraw draw({static_cast<uint32_t>(start.seed), 0}, 0, Purpose::first_velocities, AtomId{atom});
    velocities[atom] =
        start.reads_velocities
            ? to_vec3(restart.velocities[atom])
            : draw.gaussians().as<double>() * sqrt(kBoltzmann * start.temperature / system.masses[atom]);
  }
  return velocities;
}

State make_state(const io::Restart& restart, const std::string& path, const io::Topology& topology,
                 const System& system, const Settings& settings) {
  State state{};
  const bool periodic = system.is_periodic();
  if (std::ssize(restart.positions) != system.atom_count() ||
      (settings.start.reads_velocities && restart.velocities.size() != restart.positions.size()) ||
      (periodic && !restart.box))
    throw io::Error(path, "lacks the atoms, the velocities or the box that this system needs");
  // Without a box, the cell only sets the size of the bins that atoms are sorted into.
  const io::Box box = periodic ? restart.box.value() : io::Box{{1000, 1000, 1000}, {90, 90, 90}};
  state.cell = to_cell(box);
  state.angles = to_vec3(box.angles);
  state.key = {static_cast<uint32_t>(settings.start.seed), hash_of(restart)};
  state.memory.volume_amplitude = MonteCarloBarostat::kFirstAmplitude;
  state.velocities = first_velocities(restart, system, settings.start);
  state.positions = mapped(restart.positions, to_vec3);
  if (restart.continuation && settings.start.continues) inherit(*restart.continuation, settings, state);
  if (!periodic) {
    state.grid = {};
    return state;
  }
  if (!restart.continuation)
    for (Vec3d& x : state.positions) x = fitted_to_rounded_cell(x, state.cell);
  undo_wrapping(restart, state.cell, state.positions);
  if (const auto ring = join_molecules(topology, system.connectivity, state.cell, state.positions))
    throw io::Error(path,
                    "the bond from {} to {} closes a ring through the periodic boundary; check that the "
                    "coordinates and box belong to this topology",
                    describe_atom(topology, (*ring)[0]), describe_atom(topology, (*ring)[1]));

  // Under a barostat the PME grid is checked only at fixed steps. A restart must not change the grid sooner
  // than an unbroken run would.
  const double coarsest = settings.dynamics.barostat == Barostat::none ? kCoarsestSpacing : INFINITY;
  state.asked_grid = settings.forces.grid;
  state.grid = choose_grid(state.asked_grid, state.grid, state.cell, coarsest);
  return state;
}

io::Restart to_restart(const State& state, const System& system, Wrap wrap) {
  const Vec3i chosen = state.grid - state.asked_grid;
  io::Restart restart;
  if (system.is_periodic()) restart.box = box_of(state.cell, state.angles);
  restart.positions = mapped(state.positions, to_array);
  restart.velocities = mapped(state.velocities, to_array);
  restart.continuation = {.step = state.step,
                          .seed = static_cast<int32_t>(state.key.seed),
                          .start_hash = state.key.start_hash,
                          .pme_grid = {chosen.x, chosen.y, chosen.z},
                          .barostat_amplitude = state.memory.volume_amplitude,
                          .barostat_attempts = state.memory.attempts,
                          .barostat_successes = state.memory.successes,
                          .previous_kinetic_energy = state.memory.previous_kinetic,
                          .image_offsets = {}};
  if (wrap != Wrap::none && !system.centred.empty())
    shift_to_middle(system.centre_of(system.centred, state.positions), state.cell, wrap, restart);
  if (wrap != Wrap::none) wrap_molecules(system.connectivity, state.cell, wrap, restart);
  return restart;
}

}  // namespace mdgpu
