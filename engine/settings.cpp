// From Amber's keywords to settings, and the checks that need both the mdin and the coordinates.
#include "engine/settings.h"

#include <algorithm>
#include <random>

namespace mdgpu {
namespace {

// Six digits, as pmemd's seeds have, so that the seed fits its column in mdout.
int fresh_seed() {
  std::random_device source;
  return std::uniform_int_distribution(0, 999'999)(source);
}

DynamicsSettings dynamics_of(const io::Mdin& mdin) {
  const bool langevin = mdin.ntt == 3 && mdin.gamma_ln > 0;
  const Barostat barostat = mdin.ntp == 0        ? Barostat::none
                            : mdin.barostat == 1 ? Barostat::weak
                                                 : Barostat::monte_carlo;
  return {.time_step = mdin.dt,
          .constrain_hydrogens = mdin.ntc == 2,
          .shake_tolerance = mdin.tol,
          .drift_interval = langevin ? 0 : mdin.nscm,  // friction does that job
          .thermostat = langevin        ? Thermostat::langevin
                        : mdin.ntt == 1 ? Thermostat::weak
                                        : Thermostat::none,
          .temperature = mdin.temp0,
          .thermostat_time = mdin.tautp,
          .collision_frequency = mdin.gamma_ln,
          .barostat = barostat,
          .pressure = mdin.pres0,
          .barostat_time = mdin.taup,
          .compressibility = mdin.comp * 1e-6,
          .volume_interval = barostat == Barostat::monte_carlo ? mdin.mcbarint : 0};
}

double ewald_coefficient_of(const io::Mdin& mdin) {
  const double beta = mdin.ew_coeff > 0 ? mdin.ew_coeff : ewald_coefficient_for(mdin.cut, mdin.dsum_tol);
  // Below, the direct sum is not converged at all; above, its polynomials would lose accuracy.
  constexpr double kLeast = 1, kMost = 5.5;
  if (beta * mdin.cut >= kLeast && beta * mdin.cut <= kMost) return beta;
  throw io::Error(
      mdin.where(mdin.ew_coeff > 0 ? "ew_coeff" : "dsum_tol"),
      "the Ewald coefficient {:.4g} times cut = {} is outside {} to {}; set dsum_tol between 1e-3 and "
      "1e-12 and leave ew_coeff out",
      beta, mdin.cut, kLeast, kMost);
}

}  // namespace

double ewald_coefficient_for(double cutoff, double tolerance) {
  double low = 0, high = 30 / cutoff;
  for (int halving = 0; halving < 60; ++halving) {
    const double beta = (low + high) / 2;
    (erfc(beta * cutoff) / cutoff < tolerance ? high : low) = beta;
  }
  return high;
}

Settings make_settings(const io::Mdin& mdin, const io::CommandLine& command_line) {
  return {.steps = mdin.nstlim,
          .forces = {.cutoff = mdin.cut,
                     .ewald_coefficient = ewald_coefficient_of(mdin),
                     .grid = {mdin.nfft1, mdin.nfft2, mdin.nfft3},
                     .spline_order = mdin.order,
                     .dispersion_correction = mdin.vdwmeth == 1,
                     .remove_net_force = mdin.netfrc == 1,
                     .hydrogen_bond_terms = mdin.ntf == 1,
                     .skin = command_line.skin},
          .dynamics = dynamics_of(mdin),
          .start = {.continues = mdin.irest == 1,
                    .reads_velocities = mdin.ntx == 5,
                    .time = mdin.t,
                    .temperature = mdin.tempi,
                    .seed = mdin.ig < 0 ? fresh_seed() : mdin.ig},
          .output = {.energy_interval = mdin.ntpr,
                     .frame_interval = mdin.ntwx,
                     .force_interval = mdin.ntwf,
                     .restart_interval = mdin.ntwr,
                     .restart_format = mdin.ntxo == 1 ? io::RestartFormat::ascii : io::RestartFormat::netcdf,
                     .wrap = mdin.iwrap == 1}};
}

void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 int atom_count) {
  const std::string& path = files.coordinates;
  if (std::ssize(restart.positions) != atom_count)
    throw io::Error(
        path, "holds {} atoms, but {} has NATOM = {}; give the coordinates that belong to this topology",
        restart.positions.size(), files.topology, atom_count);
  if (!restart.box)
    throw io::Error(path, "has no box, which ntb = {} needs; give the coordinates of a solvated system",
                    mdin.ntb);
  if (mdin.ntx == 5 && restart.velocities.empty())
    throw io::Error(path,
                    "has no velocities, which ntx = 5 at {} asks for; set irest=0 and ntx=1 to start afresh",
                    mdin.where("ntx"));
  if (const double edge = std::ranges::max(restart.box->lengths); edge >= kLongestCellEdge)
    throw io::Error(path, "a box edge of {} Å is past the limit of {} Å; use a smaller box", edge,
                    kLongestCellEdge);
  if (const double width = smallest(to_cell(*restart.box).widths()); !(2 * mdin.cut < width))
    throw io::Error(mdin.where("cut"),
                    "cut = {} is not under half the box width ({:.3f} Å); lower cut or enlarge the box",
                    mdin.cut, width / 2);
  for (int atom = 0; atom < atom_count; ++atom)
    if (const Vec3d x = to_vec3(restart.positions[atom]);
        std::max(largest(x), -smallest(x)) >= kLargestCoordinate)
      throw io::Error(
          path, "atom {} lies over {} Å from the origin, as after a blow-up; start from an earlier restart",
          atom + 1, kLargestCoordinate);
}

}  // namespace mdgpu
