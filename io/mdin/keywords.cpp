// The keywords of plain runs, and the lookups in the whole table.
#include "io/mdin/keywords.h"

#include <fmt/ranges.h>

#include <stdexcept>

#include "io/mdin/keyword_table.h"

namespace mdgpu::io {
namespace keyword_table {
namespace {

bool moves(const Mdin& in) { return in.imin == 0 && in.nstlim > 0; }
bool has_barostat(const Mdin& in, int kind) { return moves(in) && in.ntp > 0 && in.barostat == kind; }

}  // namespace

Table::Table() {
  namelist_ = "cntrl";
  add_run();
  add_ensemble();
  add_potential();
  add_restraints();
  add_alchemy();
  add_boosts();
  add_constant_ph();
  add_output();
  add_unbuilt_cntrl();
  namelist_ = "ewald";
  add_ewald();
  namelist_ = "debugf";
  off("do_debugf", 0, "sander's force debugging",
      "atomn nranatm ranseed neglgdel rmsfrc dumpfrc zerochg zerovdw zerodip do_dir do_rec do_adj do_self "
      "do_bond do_angle do_ephi do_xconst doxconst do_cap do_14 do_tgt do_pbdir do_pbnp do_pbfd chkvir");
  off("do_charmm_dump_gold", 0, "a dump of forces in CHARMM's format");
  namelist_ = "lmod";
  add_lmod();
  mark_idle();
}

void Table::add_run() {
  built("imin", &Mdin::imin, 0, one_of({0, 1, 5}),
        "0 runs dynamics; 1 minimises the energy; 5 does so for [each frame](scoring.md) of `-y`.",
        {{one_of({6, 7}), "dynamics from the frames of a trajectory"}});
  built("irest", &Mdin::irest, 0, one_of({0, 1}), "1 continues from the time and velocities of the restart.");
  built("ntx", &Mdin::ntx, 1, one_of({1, 4, 5, 6, 7}), "1 reads positions; the others read velocities too.");
  built("nstlim", &Mdin::nstlim, 1, steps_, "Number of steps; under `-rem`, between two exchanges.");
  built("numexchg", &Mdin::numexchg, 0, steps_,
        "Attempts at [replica exchange](ensembles.md), each followed by `nstlim` steps. Needs `-rem`.");
  built("dt", &Mdin::dt, 0.001, above(0), "Time step, ps. Dynamics takes at most 0.05.");
  built("t", &Mdin::t, 0, {}, "Starting time under `irest=0`, ps.");
  built("nscm", &Mdin::nscm, 1000, steps_,
        "Steps between removals of the net momentum; 0 is never, as it is under `ntr=1`, `ibelly=1`, a "
        "Langevin thermostat or `ischeme=1`. The removal takes 3 degrees of freedom, or 6 without a box.");

  built("maxcyc", &Mdin::maxcyc, 1, steps_, "Most evaluations of the forces in a minimisation.");
  built("ncyc", &Mdin::ncyc, 10, steps_, "Amber's steps of steepest descent. It has no effect.");
  built("ntmin", &Mdin::ntmin, 1, between(0, 4),
        "Amber's method of minimisation. It has no effect, since L-BFGS serves for all.",
        {{one_of({5}), "DL-FIND's optimisers"}});
  built("dx0", &Mdin::dx0, 0.01, at_least(0), "Length of Amber's first move, Å. It has no effect.");
  built("drms", &Mdin::drms, 1e-4, at_least(0), "RMS force at which a minimisation ends, kcal/mol/Å.");
  only_under("imin", "maxcyc ncyc ntmin dx0 drms");
}

void Table::add_ensemble() {
  built("ntt", &Mdin::ntt, 0, one_of({0, 1, 2, 3, 11}),
        "Thermostat: 0 none, 1 Berendsen, 2 Andersen, 3 Langevin, 11 Bussi.",
        {{between(4, 8), "a Nose-Hoover thermostat"}, {one_of({9, 10}), "an isokinetic thermostat"}});
  built("tempi", &Mdin::tempi, 0, at_least(0), "Temperature of the velocities drawn under `ntx=1`, K.");
  built("temp0", &Mdin::temp0, 300, at_least(0), "Target temperature, K.");
  built("tautp", &Mdin::tautp, 1, at_least(0), "Coupling time under `ntt=1` or 11, ps.");
  built("gamma_ln", &Mdin::gamma_ln, 0, at_least(0), "Friction under `ntt=3`, 1/ps.");
  built("vrand", &Mdin::vrand, 1000, steps_, "Steps between fresh velocities under `ntt=2`; 0 is never.");
  built("ischeme", &Mdin::ischeme, 0, one_of({0, 1}),
        "0 leap-frog; 1 the middle scheme, which takes no `ntt`.");
  built("ithermostat", &Mdin::ithermostat, 0, one_of({0, 1, 2}),
        "Thermostat of the middle scheme: 1 Langevin, 2 Andersen.");
  built("therm_par", &Mdin::therm_par, 0, at_least(0), "Its friction or collision rate, 1/ps.");
  only_under("ischeme", "therm_par");
  built("ig", &Mdin::ig, -1, between(INT32_MIN, INT32_MAX),
        "Random seed; -1, or any below 0, picks one and prints it.");

  built("ntb", &Mdin::ntb, 1, one_of({0, 1, 2}),
        "0 no box, the default if `igb>0`; 1 constant volume; 2 constant pressure, the default if `ntp>0`.");
  built("ntp", &Mdin::ntp, 0, one_of({0, 1, 2, 3}),
        "Scaling of the box: 0 none, 1 isotropic, 2 anisotropic, 3 semi-isotropic.",
        {{one_of({4}), "scaling to a target volume"}});
  built("barostat", &Mdin::barostat, 1, one_of({1, 2}), "1 Berendsen, 2 Monte Carlo.");
  built("mcbarint", &Mdin::mcbarint, 100, between(1, INT32_MAX), "Steps between Monte Carlo volume moves.");
  built("pres0", &Mdin::pres0, 1, {}, "Target pressure, bar.");
  built("comp", &Mdin::comp, 44.6, at_least(0), "Compressibility under `barostat=1`, 1e-6/bar.");
  built("taup", &Mdin::taup, 1, at_least(0), "Coupling time under `barostat=1`, ps.");
  built("csurften", &Mdin::csurften, 0, between(0, 3),
        "Normal of the interfaces under `ntp=2` or 3: 0 none, 1 x, 2 y, 3 z.");
  built("gamma_ten", &Mdin::gamma_ten, 0, {}, "Surface tension of each interface, dyn/cm.");
  built("ninterface", &Mdin::ninterface, 2, between(2, INT32_MAX), "Number of interfaces.");
  only_under("csurften", "gamma_ten ninterface");
  built("baroscalingdir", &Mdin::baroscalingdir, 0, between(0, 3),
        "The one axis that `ntp=2` scales under `barostat=2`: 0 any, 1 x, 2 y, 3 z.");
}

void Table::add_potential() {
  built("ntc", &Mdin::ntc, 1, one_of({1, 2}), "2 constrains the bonds to hydrogen.",
        {{one_of({3}), "constraints on all bonds"}});
  built("ntf", &Mdin::ntf, 1, between(1, 8),
        "2 leaves out the bonds to hydrogen. A single point may also leave out: 3 all bonds; 4 angles with "
        "hydrogen too; 5 all angles; 6 dihedrals with hydrogen too; 7 or 8 all dihedrals.");
  built("tol", &Mdin::tol, 1e-5, above(0, 1), "Relative tolerance of SHAKE.");
  text("noshakemask", &Mdin::noshakemask, "", "Atoms whose bonds are not constrained; it sets `ntf=1`.");
  built("jfastw", &Mdin::jfastw, 0, between(0, 4),
        "Amber's choice of solver for water. It has no effect, since rigid water is always solved exactly.");
  text("watnam", &Mdin::watnam, "WAT",
       "Amber's name for water, which is recognised by its bonds in any case.");
  text("owtnm", &Mdin::owtnm, "O", "Its oxygen.");
  text("hwtnm1", &Mdin::hwtnm1, "H1", "Its first hydrogen.");
  text("hwtnm2", &Mdin::hwtnm2, "H2", "Its second hydrogen.");

  built("cut", &Mdin::cut, 8, above(0), "Cutoff of the pair sums, Å; 9999 by default if `igb>0`.");
  built("fswitch", &Mdin::fswitch, -1, {},
        "If above 0, where CHARMM's switch of the Lennard-Jones force starts, Å; it sets `vdwmeth=0`.");
  built("lj1264", &Mdin::lj1264, -1, one_of({-1, 0, 1}),
        "The r⁻⁴ term of the 12-6-4 potential: 0 off, 1 on, -1 on if the topology has it.");
  built("efx", 0.0, {}, "Static electric field along x, kcal/mol/Å/e.");
  built("efy", 0.0, {}, "The same along y.");
  built("efz", 0.0, {}, "The same along z.");
  built("efn", 0, one_of({0, 1}), "1 divides each of these by the box's length along its axis.");

  built("igb", &Mdin::igb, 0, one_of({0, 1, 2, 5, 6, 7, 8}),
        "Generalised Born model: 0 none, 1 HCT, 2 and 5 OBC, 7 and 8 GBn; 6 is vacuum.",
        {{one_of({10}), "Poisson-Boltzmann solvent"}});
  built("saltcon", &Mdin::saltcon, 0, at_least(0), "Concentration of salt, mol/l.");
  built("rgbmax", &Mdin::rgbmax, 25, above(0), "Cutoff of the sums for the Born radii, Å.");
  built("intdiel", &Mdin::intdiel, 1, above(0), "Dielectric constant of the solute.");
  built("extdiel", &Mdin::extdiel, 78.5, above(0), "Dielectric constant of the solvent.");
  built("offset", &Mdin::offset, 0.09, {}, "Accepted only at the model's own value, 0.195141 Å for `igb=8`.");
  built("gbsa", &Mdin::gbsa, 0, one_of({0, 1}), "1 adds an energy for the surface area, by LCPO.",
        {{one_of({2, 3}), "another surface area than LCPO's"}});
  built("surften", &Mdin::surften, 0.005, {}, "Energy of that surface, kcal/mol/Å².");
  only_under("gbsa", "surften");
  off("alpb", 0, "the analytical linearised Poisson-Boltzmann model", "arad");
  off("rdt", 0.0, "Born radii for locally enhanced sampling");
  off("nrespai", 1, "multiple time steps for implicit solvent", "cut_inner");
  only_under("igb", "intdiel offset alpb rdt nrespai");
}

void Table::add_restraints() {
  built("ntr", &Mdin::ntr, 0, one_of({0, 1}), "1 restrains atoms to their positions in the `-ref` file.");
  text("restraintmask", &Mdin::restraintmask, "", "The atoms to restrain; without it, GROUP cards are read.");
  built("restraint_wt", &Mdin::restraint_wt, 0, at_least(0), "Their weight w in E = w d², kcal/mol/Å².");
  only_under("ntr", "restraintmask restraint_wt");
  built("ibelly", &Mdin::ibelly, 0, one_of({0, 1}), "1 freezes all atoms but those of the belly.");
  text("bellymask", &Mdin::bellymask, "", "The atoms that move; without it, GROUP cards are read.");
  only_under("ibelly", "bellymask");
  built("ivcap", &Mdin::ivcap, 0, one_of({0, 2}),
        "2 switches off a topology's solvent cap, which is otherwise refused.",
        {{one_of({1, 3, 4, 5}), "a solvent cap"}});
  built("nmropt", &Mdin::nmropt, 0, one_of({0, 1}), "1 reads `&wt` cards and the restraints of DISANG.",
        {{one_of({2}), "refinement against NOESY volumes, shifts or couplings"}});
  built("jar", &Mdin::jar, 0, one_of({0, 1}),
        "1 steers the first restraint from r2 to r2a; it sets `nmropt=1`.");
  built("infe", 0, one_of({0, 1}), "1 applies the umbrellas of `&pmd`.");
  built("itgtmd", &Mdin::itgtmd, 0, one_of({0, 1}),
        "1 restrains the RMSD from the `-ref` file, for [targeted MD](protocols.md#targeted-md).",
        {{one_of({2}), "targeted MD with several targets"}});
  built("tgtrmsd", 0.0, at_least(0), "The RMSD to aim at, Å.");
  built("tgtmdfrc", 0.0, {}, "The force constant for each atom, kcal/mol/Å².");
  text("tgtfitmask", &Mdin::tgtfitmask, "",
       "The atoms by which the reference is fitted; leave it out under `ntr=1`.");
  text("tgtrmsmask", &Mdin::tgtrmsmask, "", "The atoms whose RMSD is taken.");
  only_under("itgtmd", "tgtrmsd tgtmdfrc tgtfitmask tgtrmsmask");
  built("plumed", 0, one_of({0, 1}), "1 adds the biases of [PLUMED](plumed.md).");
  text("plumedfile", &Mdin::plumedfile, "plumed.dat", "Its input.");
  only_under("plumed", "plumedfile");
}

void Table::add_output() {
  built("ntpr", &Mdin::ntpr, 50, steps_, "Steps between energies in mdout and mdinfo; 0 is never.");
  built("ntave", &Mdin::ntave, 0, steps_,
        "Steps between blocks of running averages; 0 is never. While GaMD adapts, its window: 50000 by "
        "default.");
  built("ntwe", &Mdin::ntwe, 0, steps_, "Steps between records in the `-e` file; 0 is never.");
  built("ntwx", &Mdin::ntwx, 0, steps_, "Steps between trajectory frames; 0 is never.");
  built("ntwr", &Mdin::ntwr, 0, between(-steps_.high, steps_.high),
        "Steps between restarts; one is written at the end in any case. Below 0 keeps numbered copies.");
  built("ntwv", &Mdin::ntwv, 0, between(-1, steps_.high),
        "Steps between frames of velocities in the `-v` file; 0 is never, and -1 adds them to the `-x` "
        "file.");
  built("ntwf", &Mdin::ntwf, 0, between(-1, steps_.high), "The same for forces and the `-frc` file.");
  built("ntwprt", &Mdin::ntwprt, 0, between(0, INT32_MAX),
        "Frames hold only the first so many atoms; 0 is all.");
  built("iwrap", &Mdin::iwrap, 0, one_of({0, 1, 2}),
        "1 wraps molecules into the box in the files written; 2 first puts `iwrap_mask` in its middle.");
  text("iwrap_mask", &Mdin::iwrap_mask, "", "The atoms whose centre of mass goes there.");
  built("ntxo", &Mdin::ntxo, 2, one_of({1, 2}), "Format of the restart: 1 ASCII, 2 NetCDF.");
  built("ioutfm", &Mdin::ioutfm, 1, one_of({0, 1}), "Format of the trajectories: 0 ASCII, 1 NetCDF.");
}

void Table::add_ewald() {
  const Range grid = between(0, 2048);
  absent("target_a target_b target_c target_n", "scaling to a target volume");
  built("nfft1", &Mdin::nfft1, 0, grid, "PME grid points along a; 0 gives at least one per Å.");
  built("nfft2", &Mdin::nfft2, 0, grid, "The same along b.");
  built("nfft3", &Mdin::nfft3, 0, grid, "The same along c.");
  built("order", &Mdin::order, 4, one_of({4, 5, 6}), "Order of the B-splines.",
        {{one_of({3}), "splines below order 4"}, {between(7, 25), "splines above order 6"}});
  built("dsum_tol", &Mdin::dsum_tol, 1e-5, above(0, 0.01),
        "erfc(β cut)/cut, which sets the Ewald coefficient β.");
  built("ew_coeff", &Mdin::ew_coeff, 0, at_least(0), "β in 1/Å; 0 takes it from `dsum_tol`.");
  built("vdwmeth", &Mdin::vdwmeth, 1, one_of({0, 1}), "1 corrects for dispersion beyond the cutoff.",
        {{one_of({2}), "Lennard-Jones PME"}});
  built("netfrc", &Mdin::netfrc, 1, one_of({0, 1}),
        "1 removes the net force that PME leaves; never under `imin=1` or `ntr=1`.");
  built("chngmask", &Mdin::chngmask, 1, one_of({0, 1}),
        "Excluded pairs under `igb=0`: 1 finds them from the bonded terms; 0 takes the topology's list.");

  off("ew_type", 0, "the plain Ewald sum", "rsum_tol maxexp mlimit");
  off("use_pme", 1, "electrostatics without the reciprocal sum");
  off("eedmeth", 1, one_of({1, 2, 3}), "another form of the direct sum");
  off("ee_type", 1, one_of({0, 1}), "another switching function than erfc");
  off("opt_infl", 1, "PME without the optimised influence function");
  off("fft_grids_per_ang", 1.0, "another default grid density");
  off("frameon", 1, "extra points as free atoms");
  off("a b c alpha beta gamma", 0.0, "a box given in the mdin");

  ignored("skinnb skin_permit nbflag nbtell",
          "No pair is ever missed; `--skin` sets the skin of the pair list.");
  ignored("ischrgd", "Amber has retired it.");
  ignored("eedtbdns", "There is no table of erfc.");
  ignored("indmeth diptol maxiter dipmass diptau irstdip scaldip nquench",
          "They apply only to polarisable force fields.");
  ignored(
      "verbose gridpointers column_fft use_axis_opt block_fft fft_blk_y_divisor excl_recip excl_master "
      "atm_redist_freq",
      "They tune or trace Amber's own code.");
}

void Table::add_lmod() {
  off("number_lmod_iterations", 0, "a low-mode search for conformations",
      "arnoldi_dimension conflib_filename conflib_size conf_separation_rms energy_window "
      "explored_low_modes frequency_eigenvector_recalc frequency_ligand_rotrans lmod_job_title "
      "lmod_minimize_grms lmod_relax_grms lmod_restart_frequency lmod_step_size_max lmod_step_size_min "
      "lmod_trajectory_filename lmod_verbosity monte_carlo_method number_free_rotrans_modes "
      "number_ligand_rotrans number_ligands number_lmod_moves random_seed restart_pool_size rtemperature "
      "total_low_modes ligcent_list ligend_list ligstart_list rotmax_list rotmin_list trmax_list "
      "trmin_list");
  ignored("xmin_method xmin_verbosity lbfgs_memory_depth matrix_vector_product_method",
          "They tune Amber's own minimiser.");
}

// Lists when each keyword is unused. Scripts fill keywords in whether or not they apply, and often with 0.
void Table::mark_idle() {
  using In = const Mdin&;
  idle("ncyc dx0 jfastw", "it has no effect", [](In, double) { return true; });
  idle("irest ntx nstlim tempi ig ntp csurften ntwv ntwf ntwe ntave ndfmin ionstepvelocities",
       "the run is a minimisation", [](In in, double) { return in.minimises(); });
  idle("dt nscm nrespa nrespai ntt tautp gamma_ln vrand ischeme ithermostat therm_par isgld mcwat ramdint",
       "no time step is taken", [](In in, double) { return !moves(in); });
  idle("igamd iamd scaledmd", "the run is a minimisation", [](In in, double) { return in.minimises(); });
  idle("ntrelax", "icnstph is not 2", [](In in, double) { return in.number("icnstph") != 2; });
  idle("number_lmod_iterations", "ntmin is not 4", [](In in, double) { return in.ntmin != 4; });
  idle("tempi", "velocities are read", [](In in, double) { return in.ntx > 1; });
  idle("temp0", "no temperature is held",
       [](In in, double) { return !moves(in) || (in.ntt == 0 && in.ischeme == 0 && !has_barostat(in, 2)); });
  idle("tautp", "ntt is not 1 or 11", [](In in, double) { return in.ntt != 1 && in.ntt != 11; });
  idle("gamma_ln", "ntt is not 3", [](In in, double) { return in.ntt != 3; });
  idle("vrand", "ntt is not 2", [](In in, double) { return in.ntt != 2; });
  idle("ithermostat therm_vol", "ischeme is off", [](In in, double) { return in.ischeme == 0; });
  idle("barostat csurften ninterface therm_vol", "there is no barostat",
       [](In in, double) { return !moves(in) || in.ntp == 0; });
  idle("comp taup baro_stochastic", "Berendsen's barostat is off",
       [](In in, double) { return !has_barostat(in, 1); });
  idle("mcbarint baroscalingdir", "the Monte Carlo barostat is off",
       [](In in, double) { return !has_barostat(in, 2); });
  idle("tol", "nothing is constrained", [](In in, double) { return in.ntc == 1; });
  idle("efn effreq efphase", "there is no electric field",
       [](In in, double) { return !in.has_electric_field(); });
  idle("restraint_wt", "there is no restraintmask", [](In in, double) { return in.restraintmask.empty(); });
  idle("ntwprt ioutfm", "no trajectory is written",
       [](In in, double) { return in.ntwx == 0 && in.ntwv <= 0 && in.ntwf <= 0; });
  idle("saltcon rgbmax extdiel alpb rdt rbornstat", "there are no Born radii",
       [](In in, double) { return (in.igb == 0 && in.number("icnstph") != 2) || in.igb == 6; });
  idle("gbsa", "igb = 6 is vacuum", [](In in, double) { return in.igb == 6; });
  idle(gbn_parameters, "igb is not 7 or 8", [](In in, double) { return in.igb != 7 && in.igb != 8; });
  idle("dielc eedmeth chngmask", "igb is on", [](In in, double) { return in.igb > 0; });
  idle(
      "iwrap nfft1 nfft2 nfft3 order dsum_tol ew_coeff vdwmeth netfrc ew_type use_pme ee_type opt_infl "
      "fft_grids_per_ang a b c alpha beta gamma",
      "there is no box", [](In in, double) { return in.igb > 0 || in.ntb == 0; });
  idle("eedmeth", "it is 4, for Coulomb's law, and there is no box",
       [](In in, double value) { return in.ntb == 0 && value == 4; });
  idle("dsum_tol", "ew_coeff is given", [](In in, double) { return in.ew_coeff > 0; });
}

}  // namespace keyword_table

bool Range::holds(double value) const {
  if (!choices.empty()) return std::ranges::find(choices, value) != choices.end();
  return (excludes_low ? value > low : value >= low) && value <= high;
}

std::string Range::describe() const {
  if (choices.size() == 1) return fmt::format("{}", choices[0]);
  if (!choices.empty()) {
    return fmt::format("{} or {}", fmt::join(choices.begin(), choices.end() - 1, ", "), choices.back());
  }
  if (low == -unbounded) return high == unbounded ? "any number" : fmt::format("{} or less", high);
  if (high == unbounded)
    return excludes_low ? fmt::format("more than {}", low) : fmt::format("{} or more", low);
  return fmt::format("{}{}{} to {:.10g}", excludes_low ? "more than " : "", low, excludes_low ? ", up" : "",
                     high);
}

std::span<const Keyword> keywords() {
  static const keyword_table::Table table;
  return table.rows;
}

const Keyword* find_keyword(std::string_view name) {
  const std::span<const Keyword> all = keywords();
  const auto found = std::ranges::find(all, name, &Keyword::name);
  return found == all.end() ? nullptr : &*found;
}

std::span<const OtherNamelists> other_namelists() {
  static constexpr OtherNamelists all[] = {
      {"wt rst", "nmropt"},
      {"qmmm vsolv sebomd dprc adf gau gms mrcc nw orc qc tc quick reaxff xtb dftbplus", "ifqnt"},
      {"pb", "ipb"},
      {"rism", "irism"},
      {"pmd smd abmd bbmd stsm colvar", "infe"},
      {"tgt", "", "targeted MD with several targets"},
      {"emap", "iemap"},
      {"amoeba", "iamoeba"},
      {"pol_gauss", "ipgm"},
      {"extpot", "iextpot"},
      {"emil_cntrl", "emil_do_calc"},
      {"cnstph", "icnstph"},
      {"phmdin phmdparm phmdstrt", "iphmd"},
      {"evb", "ievb"},
      {"xray", "", "refinement against X-ray data"},
      {"cryoem", "", "refinement against a cryo-EM map"},
      {"noeexp shf pcshf align csa", "", "refinement against NOESY volumes, shifts or couplings"},
      {"dlfind", "", "DL-FIND's optimisers"},
      {"dipoles", "", "dipole moments of groups"}};
  return all;
}

const OtherNamelists* find_other_namelist(std::string_view name) {
  const std::span<const OtherNamelists> all = other_namelists();
  const auto found = std::ranges::find_if(all, [&](const auto& each) { return is_one_of(name, each.names); });
  return found == all.end() ? nullptr : &*found;
}

bool is_namelist(std::string_view name) {
  return find_other_namelist(name) != nullptr || std::ranges::count(keywords(), name, &Keyword::namelist) > 0;
}

Number value_of(const Mdin& mdin, std::string_view name) {
  const Keyword* keyword = find_keyword(name);
  if (keyword == nullptr) throw std::logic_error(fmt::format("{} is not in the keyword table", name));
  return std::visit(
      [&]<typename Member>(Member member) -> Number {
        if constexpr (requires { Number{mdin.*member}; }) {
          return mdin.*member;
        } else {
          const auto found = mdin.numbers.find(name);
          if (found == mdin.numbers.end()) return keyword->fallback;
          return keyword->is_integer() ? Number{static_cast<std::int64_t>(found->second)} : found->second;
        }
      },
      keyword->field);
}

std::string format_number(const Number& number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

}  // namespace mdgpu::io
