// From Amber's keywords to settings.
#include "engine/system/settings.h"

#include <algorithm>
#include <random>

namespace mdgpu {
namespace {

Thermostat thermostat_of(const io::Mdin& mdin) {
  if (mdin.ischeme == 1)
    return mdin.ithermostat == 1 ? Thermostat::middle_langevin : Thermostat::middle_andersen;
  switch (mdin.ntt) {
    case 1: return Thermostat::berendsen;
    case 2: return Thermostat::andersen;
    case 3: return mdin.gamma_ln > 0 ? Thermostat::langevin : Thermostat::none;
    case 11: return Thermostat::bussi;
    default: return Thermostat::none;
  }
}

DynamicsSettings dynamics_of(const io::Mdin& mdin) {
  const bool has_friction = thermostat_of(mdin) == Thermostat::langevin || mdin.ischeme == 1;
  const Barostat barostat = mdin.ntp == 0        ? Barostat::none
                            : mdin.barostat == 1 ? Barostat::berendsen
                                                 : Barostat::monte_carlo;
  return {.time_step = mdin.minimises() ? 0 : mdin.dt,
          .constrain_hydrogens = mdin.ntc == 2,
          .shake_tolerance = mdin.tol,
          .drift_interval = has_friction ? 0 : mdin.nscm,  // friction removes the drift
          .thermostat = thermostat_of(mdin),
          .temperature = mdin.temp0,
          .thermostat_time = mdin.tautp,
          .collision_frequency = mdin.ischeme == 1 ? mdin.therm_par : mdin.gamma_ln,
          .barostat = barostat,
          .pressure = mdin.pres0,
          .barostat_time = mdin.taup,
          .compressibility = mdin.comp * 1e-6,
          .volume_interval = barostat == Barostat::monte_carlo ? mdin.mcbarint : 0,
          .freedom = {mdin.ntp == 2   ? CellFreedom::anisotropic
                      : mdin.ntp == 3 ? CellFreedom::semi_isotropic
                                      : CellFreedom::isotropic,
                      mdin.csurften - 1, mdin.csurften > 0 ? mdin.ninterface * mdin.gamma_ten : 0,
                      mdin.baroscalingdir - 1},
          .interfaces = mdin.ninterface,
          .redraw_interval = mdin.ntt == 2 ? mdin.vrand : 0,
          .recentre_interval = has_friction && mdin.ntb == 0 ? mdin.nscm : 0,
          .temperature_ramps = to_ramps(mdin.temp0_ramps),
          .thermostat_time_ramps = to_ramps(mdin.tautp_ramps)};
}

std::optional<SolventSettings> solvent_of(const io::Mdin& mdin) {
  if (mdin.ntb > 0) return std::nullopt;
  return SolventSettings{mdin.igb == 6 ? 0 : mdin.igb,
                         mdin.saltcon,
                         mdin.rgbmax,
                         mdin.igb == 0 ? 1 : mdin.intdiel,
                         mdin.extdiel,
                         mdin.gbsa == 1 ? std::optional(mdin.surften) : std::nullopt,
                         mdin.igb > 0};
}

double ewald_coefficient_of(const io::Mdin& mdin) {
  if (mdin.ntb == 0) return 1 / mdin.cut;  // unused
  const double beta = mdin.ew_coeff > 0 ? mdin.ew_coeff : ewald_coefficient_for(mdin.cut, mdin.dsum_tol);
  // Limits on β × cutoff. Below the first, the direct Ewald sum is not converged at all; above the second,
  // the polynomials that approximate it would lose accuracy.
  constexpr double kLeast = 1, kMost = 5.5;
  if (beta * mdin.cut >= kLeast && beta * mdin.cut <= kMost) return beta;
  throw io::Error(
      mdin.where(mdin.ew_coeff > 0 ? "ew_coeff" : "dsum_tol"),
      "the Ewald coefficient {:.4g} times cut = {} is outside {} to {}; set dsum_tol between 1e-3 and "
      "1e-12 and leave ew_coeff out",
      beta, mdin.cut, kLeast, kMost);
}

ForceSettings forces_of(const io::Mdin& mdin, const io::JobOptions& options) {
  return {.cutoff = mdin.cut,
          .ewald_coefficient = ewald_coefficient_of(mdin),
          .prolate_split = options.prolate_split && mdin.ntb > 0,
          .grid = {mdin.nfft1, mdin.nfft2, mdin.nfft3},
          .spline_order = mdin.order,
          .dispersion_correction = mdin.vdwmeth == 1,
          .remove_net_force = mdin.netfrc == 1,
          .omitted = std::min(static_cast<Omitted>(mdin.ntf - 1), Omitted::dihedrals),
          .rebuilds_exclusions = mdin.igb == 0 && mdin.chngmask == 1,
          .skin = options.skin,
          .switch_start = std::max(0.0, mdin.fswitch),
          .r4_terms = mdin.lj1264 != 0,
          .minimising = mdin.minimises() && mdin.maxcyc > 1,
          .single_point = mdin.is_single_point(),
          .solvent = solvent_of(mdin)};
}

StartSettings start_of(const io::Mdin& mdin, const std::optional<io::Replica>& replica) {
  return {.continues = mdin.irest == 1,
          .reads_velocities = mdin.ntx == 5,
          .reads_reference = mdin.reads_reference(),
          .time = mdin.minimises() ? 0 : mdin.t,
          .temperature = mdin.tempi,
          .seed = mdin.ig >= 0 ? mdin.ig
                  : replica    ? static_cast<int>((int64_t{replica->drawn_seed} + replica->index) & INT32_MAX)
                               : draw_seed(),
          .seed_is_given = mdin.ig >= 0};
}

OutputSettings output_of(const io::Mdin& mdin) {
  return {.energy_interval = mdin.ntpr,
          .restart_interval = std::abs(mdin.ntwr),
          .restart_format = mdin.ntxo == 1 ? io::RestartFormat::ascii : io::RestartFormat::netcdf,
          .wrap = mdin.iwrap > 0,
          .window_interval = mdin.ntave <= mdin.total_steps() ? mdin.ntave : 0,
          .keeps_restarts = (mdin.ntwr < 0),
          .shows_born_energy = (mdin.igb > 0)};
}

}  // namespace

std::vector<Ramp> to_ramps(const std::vector<io::Ramp>& cards) {
  return mapped(cards, [](const io::Ramp& card) { return Ramp{to_period(card.steps), card.from, card.to}; });
}

double ewald_coefficient_for(double cutoff, double tolerance) {
  double low = 0, high = 30 / cutoff;
  for (int halving = 0; halving < 60; ++halving) {
    const double beta = (low + high) / 2;
    (erfc(beta * cutoff) / cutoff < tolerance ? high : low) = beta;
  }
  return high;
}

// Draws from all the seeds that ig can be set to, so that the run can be repeated. The chance that any two of
// a thousand jobs share a seed is 1 in 4,300.
int draw_seed() {
  std::random_device source;
  return std::uniform_int_distribution(0, INT32_MAX)(source);
}

Settings make_settings(const io::Mdin& mdin, const io::JobOptions& options, io::Warnings& warnings) {
  check_mdin(mdin, warnings);
  return {.steps = mdin.minimises() ? mdin.maxcyc : mdin.total_steps(),
          .forces = forces_of(mdin, options),
          .dynamics = dynamics_of(mdin),
          .start = start_of(mdin, options.replica),
          .output = output_of(mdin),
          .final_force = mdin.minimises() ? std::optional(mdin.drms) : std::nullopt,
          .frame_cycles = mdin.maxcyc,
          .scores_frames = mdin.imin == 5};
}

}  // namespace mdgpu
