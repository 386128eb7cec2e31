// The one table of mdin keywords. To build a keyword, give Mdin a field and move its row to built().
#include "io/keywords.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "io/text.h"

namespace mdgpu::io {
namespace {

Range one_of(std::vector<double> choices) { return {.choices = std::move(choices)}; }
Range between(double low, double high) { return {low, high}; }
Range at_least(double low) { return {low}; }
Range at_most(double high) { return {-Range::unbounded, high}; }
Range above(double low, double high = Range::unbounded) { return {low, high, true}; }

class Table {
 public:
  Table() {
    namelist_ = "cntrl";
    add_built_cntrl();
    add_unbuilt_cntrl();
    namelist_ = "ewald";
    add_ewald();
    namelist_ = "debugf";
    off("do_debugf", 0, "sander's force debugging",
        "atomn nranatm ranseed neglgdel rmsfrc dumpfrc zerochg zerovdw zerodip do_dir do_rec do_adj do_self "
        "do_bond do_angle do_ephi do_xconst do_cap");
  }

  std::vector<Keyword> rows;

 private:
  template <typename Value>
  void built(std::string_view name, Value Mdin::*field, std::type_identity_t<Value> fallback, Range range,
             std::string_view meaning, std::vector<Unbuilt> unbuilt = {}) {
    rows.push_back(
        {name, namelist_, Support::built, meaning, fallback, std::move(range), field, std::move(unbuilt)});
  }

  // Switches for a feature that is not built, and the keywords that matter only when it is on.
  void off(std::string_view names, Number value, std::string_view feature, std::string_view dependents = "") {
    off(names, value, one_of({std::visit([](auto x) { return static_cast<double>(x); }, value)}), feature,
        dependents);
  }

  void off(std::string_view names, Number value, const Range& range, std::string_view feature,
           std::string_view dependents = "") {
    const std::vector<std::string_view> switches = split_words(names);
    for (const std::string_view name : switches) {
      rows.push_back({name, namelist_, Support::off_only, feature, value, range});
    }
    for (const std::string_view name : split_words(dependents)) {
      rows.push_back({.name = name,
                      .namelist = namelist_,
                      .support = Support::dependent,
                      .meaning = feature,
                      .parent = switches.front()});
    }
  }

  void ignored(std::string_view names, std::string_view reason, Number fallback = 0) {
    for (const std::string_view name : split_words(names)) {
      rows.push_back({name, namelist_, Support::ignored, reason, fallback});
    }
  }

  void add_built_cntrl() {
    const Range steps = between(0, 1e15);  // Exact in a double, and far from overflow when added up.
    built("imin", &Mdin::imin, 0, one_of({0}), "0 runs dynamics.",
          {{one_of({1}), "minimisation"}, {between(5, 7), "analysis of a trajectory"}});
    built("irest", &Mdin::irest, 0, one_of({0, 1}),
          "1 continues from the time and velocities of the restart.");
    built("ntx", &Mdin::ntx, 1, one_of({1, 4, 5, 6, 7}),
          "1 reads positions; the others read velocities too.");
    built("nstlim", &Mdin::nstlim, 1, steps, "Number of steps.");
    built("dt", &Mdin::dt, 0.001, above(0), "Time step, ps.");
    built("t", &Mdin::t, 0, {}, "Starting time under `irest=0`, ps.");
    built("nscm", &Mdin::nscm, 1000, steps, "Steps between removals of the net momentum; 0 is never.");

    built("ntt", &Mdin::ntt, 0, one_of({0, 1, 3}), "Thermostat: 0 none, 1 Berendsen, 3 Langevin.",
          {{one_of({2}), "the Andersen thermostat"},
           {between(4, 8), "a Nose-Hoover thermostat"},
           {one_of({9, 10}), "an isokinetic thermostat"},
           {one_of({11}), "the Bussi thermostat"}});
    built("tempi", &Mdin::tempi, 0, at_least(0), "Temperature of the velocities drawn under `ntx=1`, K.");
    built("temp0", &Mdin::temp0, 300, at_least(0), "Target temperature, K.");
    built("tautp", &Mdin::tautp, 1, at_least(0), "Coupling time under `ntt=1`, ps.");
    built("gamma_ln", &Mdin::gamma_ln, 0, at_least(0), "Friction under `ntt=3`, 1/ps.");
    built("ig", &Mdin::ig, -1, between(INT32_MIN, INT32_MAX),
          "Random seed; -1, or any below 0, picks one and prints it.");

    built("ntb", &Mdin::ntb, 1, one_of({1, 2}),
          "1 constant volume; 2 constant pressure, the default if `ntp>0`.",
          {{one_of({0}), "a system without a periodic box"}});
    built("ntp", &Mdin::ntp, 0, one_of({0, 1}), "1 scales the box isotropically to hold the pressure.",
          {{one_of({2}), "anisotropic pressure scaling"},
           {one_of({3}), "semi-isotropic pressure scaling"},
           {one_of({4}), "scaling to a target volume"}});
    built("barostat", &Mdin::barostat, 1, one_of({1, 2}), "1 Berendsen, 2 Monte Carlo.");
    built("mcbarint", &Mdin::mcbarint, 100, between(1, INT32_MAX), "Steps between Monte Carlo volume moves.");
    built("pres0", &Mdin::pres0, 1, {}, "Target pressure, bar.");
    built("comp", &Mdin::comp, 44.6, at_least(0), "Compressibility under `barostat=1`, 1e-6/bar.");
    built("taup", &Mdin::taup, 1, at_least(0), "Coupling time under `barostat=1`, ps.");

    built("ntc", &Mdin::ntc, 1, one_of({1, 2}), "2 constrains the bonds to hydrogen.",
          {{one_of({3}), "constraints on all bonds"}});
    built("ntf", &Mdin::ntf, 1, one_of({1, 2}), "2 leaves out the forces of the bonds to hydrogen.",
          {{between(3, 8), "leaving out more terms than the bonds to hydrogen"}});
    built("tol", &Mdin::tol, 1e-5, above(0, 1), "Relative tolerance of SHAKE.");
    built("cut", &Mdin::cut, 8, above(0), "Cutoff of Lennard-Jones and the direct Ewald sum, Å.");

    built("ntpr", &Mdin::ntpr, 50, steps, "Steps between energies in mdout and mdinfo; 0 is never.");
    built("ntwx", &Mdin::ntwx, 0, steps, "Steps between trajectory frames; 0 is never.");
    built("ntwr", &Mdin::ntwr, 0, steps, "Steps between restarts; one is written at the end in any case.",
          {{at_most(-1), "numbered copies of the restart"}});
    built("ntwf", &Mdin::ntwf, 0, steps, "Steps between frames of forces in the `-frc` file; 0 is never.",
          {{one_of({-1}), "forces in the coordinate trajectory"}});
    built("iwrap", &Mdin::iwrap, 0, one_of({0, 1}), "1 wraps molecules into the box in the files written.",
          {{one_of({2}), "wrapping around a mask"}});
    built("ntxo", &Mdin::ntxo, 2, one_of({1, 2}), "Format of the restart: 1 ASCII, 2 NetCDF.");
    built("ioutfm", &Mdin::ioutfm, 1, one_of({0, 1}),
          "1 writes NetCDF trajectories; 0 is accepted only without one.");
  }

  void add_unbuilt_cntrl() {
    off("ntr", 0, "positional restraints", "restraintmask restraint_wt");
    off("ibelly", 0, "frozen atoms", "bellymask");
    off("nmropt", 0, "varying conditions and NMR restraints",
        "pencut ipnlty iscale scalm noeskp mxsub tausw");
    off("jar", 0, "steered MD");
    off("itgtmd", 0, "targeted MD", "tgtrmsd tgtmdfrc tgtfitmask tgtrmsmask");
    off("ineb", 0, "the nudged elastic band", "skmin skmax tmode vv vfac nebfreq");
    off("ivcap", 0, one_of({0, 2}), "a solvent cap", "fcap cutcap xcap ycap zcap");
    off("csurften", 0, "constant surface tension", "gamma_ten ninterface");
    off("baroscalingdir", 0, "scaling the box along one axis");
    off("ischeme", 0, "the middle scheme", "ithermostat therm_par");
    off("nrespa", 1, "multiple time steps");

    off("ndfmin", 0, "a count of degrees of freedom set by hand");
    off("no_intermolecular_bonds", 1, "bonds between molecules");
    off("noshakemask", 0, "bonds exempt from constraints");
    rows.back().is_text = true;

    off("ntwv", 0, "a trajectory of velocities", "ionstepvelocities");
    off("ntwe", 0, "an energy file");
    off("ntwprt", 0, "a trajectory of only some atoms");
    off("ntave", 0, "running averages");
    off("idecomp", 0, "energy decomposition", "dec_verbose");
    off("rbornstat", 0, "statistics of Born radii");

    off("igb", 0, "implicit solvent or vacuum",
        "intdiel extdiel saltcon rgbmax offset gbsa surften alpb arad rdt nrespai cut_inner");
    off("ipb", 0, "Poisson-Boltzmann solvent", "inp");
    off("irism", 0, "3D-RISM solvent");
    off("dielc", 1.0, "a scaled dielectric constant");
    off("fswitch", -1.0, at_most(0), "force switching");
    off("es_cutoff vdw_cutoff", 0.0, "separate cutoffs");
    off("lj1264 plj1264", 0, one_of({-1, 0}), "the 12-6-4 potential");
    off("ips", 0, "the isotropic periodic sum", "mipsx mipsy mipsz mipso gridips raips dvbips");
    off("efx efy efz", 0.0, "an electric field", "efn efphase effreq");
    off("ipol", 0, "a polarisable force field");
    off("ipgm", 0, "the polarisable Gaussian multipole model");
    off("iamoeba", 0, "the AMOEBA force field");
    off("ifcr", 0, "charge relocation");
    off("iesp", 0, "the electrostatic potential at each atom");
    off("ifqnt", 0, "QM/MM");
    off("ievb", 0, "the empirical valence bond method");
    off("ipimd", 0, "path integrals", "itimass");
    off("iemap", 0, "map restraints", "gammamap");
    off("temp0les", -1.0, at_most(0), "locally enhanced sampling");

    off("icfe", 0, "thermodynamic integration",
        "clambda klambda timask1 timask2 scmask scmask1 scmask2 crgmask scalpha scbeta sceeorder logdvdl "
        "dvdl_norest dynlmb ntwlambda tishake aces26 gti_add_sc gti_add_re gti_bat_sc gti_chg_keep "
        "gti_cpu_output gti_cut gti_cut_sc gti_cut_sc_on gti_cut_sc_off gti_ele_exp gti_ele_gauss gti_ele_sc "
        "gti_lam_sch gti_output gti_scale_beta gti_syn_mass gti_vdw_exp gti_vdw_sc");
    off("ifsc", 0, "soft-core potentials");
    off("ifmbar", 0, "MBAR energies", "mbar_states mbar_lambda bar_intervall bar_l_min bar_l_max bar_l_incr");
    off("numexchg", 0, "replica exchange", "repcrd numwatkeep hybridgb gremd_acyc reservoir_exchange_step");
    off("iamd", 0, "accelerated MD",
        "ethreshp alphap ethreshd alphad amdlag w_amd ethreshp_w alphap_w ethreshd_w alphad_w");
    off("igamd", 0, "Gaussian accelerated MD",
        "ie iep ied irest_gamd ntcmd nteb ntcmdprep ntebprep sigma0p sigma0d sigma0b bgpro2atm edpro2atm "
        "nlig ibblig atom_p atom_l dblig");
    off("scaledmd", 0, "scaled MD", "scaledmd_lambda");
    off("isgld", 0, "self-guided dynamics",
        "isgsta isgend tsgavg tsgavp sgft sgff sgfg tempsg treflf sgmask");
    off("icnstph", 0, "constant pH", "solvph ntcnstph ntrelax");
    off("iphmd", 0, "continuous constant pH");
    off("icnste", 0, "constant redox potential", "solve ntcnste ntrelaxe");
    off("infe", 0, "the nonequilibrium free energy toolkit");
    off("plumed", 0, "PLUMED", "plumedfile");
    off("mcwat", 0, "Monte Carlo moves of water", "nmd nmc mcwatmask mcligshift mcresstr mcboxshift");
    off("ramdint", 0, "random acceleration MD",
        "ramdboost ramdboostfreq ramdboostrate ramdmaxdist ramdligmask ramdprotmask");

    ignored("maxcyc ncyc ntmin dx0 drms dxm dele", "They apply only to minimisation.");
    ignored("vrand nkija idistr sinrtau nchain", "They apply only to other thermostats.");
    ignored("iwrap_mask", "It applies only to `iwrap=2`.");
    ignored("nsnb", "Pair lists are rebuilt whenever they need it.");
    ignored("vlimit", "Velocities are never clipped: an unstable run stops.");
    ignored("jfastw watnam owtnm hwtnm1 hwtnm2", "Rigid water is recognised by its bonds.");
    ignored("ntrx", "Formats are recognised by content.", 1);
    ignored("ene_avg_sampling", "Averages are over the printed steps.");
    ignored("mdout_flush_interval mdinfo_flush_interval", "Output is written at once.");
    ignored("timlim dtemp heat ntpp ntcx ntcc nconp ntn nrc taur", "Amber has retired them.");
    ignored("lastist lastrst profile_mpi loadbal_verbose dbg_atom_redistribution",
            "They tune or trace Amber's own code.");
  }

  void add_ewald() {
    const Range grid = between(0, 2048);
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
    built("netfrc", &Mdin::netfrc, 1, one_of({0, 1}), "1 removes the net force that PME leaves.");

    off("ew_type", 0, "the plain Ewald sum", "rsum_tol maxexp mlimit");
    off("use_pme", 1, "electrostatics without the reciprocal sum");
    off("eedmeth", 1, one_of({1, 2, 3}), "another form of the direct sum");
    off("ee_type", 1, one_of({0, 1}), "another switching function than erfc");
    off("opt_infl", 1, "PME without the optimised influence function");
    off("fft_grids_per_ang", 1.0, "another default grid density");
    off("frameon", 1, "extra points as free atoms");
    off("chngmask", 1, "exclusions that are not rebuilt from the bonds");
    off("a b c alpha beta gamma", 0.0, "a box given in the mdin");

    ignored("skinnb skin_permit nbflag nbtell",
            "No pair is ever missed; `--skin` sets the skin of the pair list.");
    ignored("eedtbdns", "There is no table of erfc.");
    ignored("indmeth diptol maxiter dipmass diptau irstdip scaldip nquench",
            "They apply only to polarisable force fields.");
    ignored(
        "verbose gridpointers column_fft use_axis_opt block_fft fft_blk_y_divisor excl_recip excl_master "
        "atm_redist_freq",
        "They tune or trace Amber's own code.");
  }

  std::string_view namelist_;
};

std::string format_number(const Number& number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

// Markdown rows for the keywords of one kind. Neighbours that differ only in name share a row.
template <typename Describe>
std::string rows_of(Support support, const Describe& describe) {
  std::string text, names;
  const std::span<const Keyword> all = keywords();
  for (auto keyword = all.begin(); keyword != all.end(); ++keyword) {
    if (keyword->support != support) continue;
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", keyword->name);
    const auto next = keyword + 1;
    if (next != all.end() && next->support == support && next->meaning == keyword->meaning) continue;
    text +=
        fmt::format("| {} | &{} | {} |\n", std::exchange(names, ""), keyword->namelist, describe(*keyword));
  }
  return text;
}

}  // namespace

bool Range::holds(double value) const {
  if (!choices.empty()) return std::find(choices.begin(), choices.end(), value) != choices.end();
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
  static const Table table;
  return table.rows;
}

const Keyword* find_keyword(std::string_view name) {
  const std::span<const Keyword> all = keywords();
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const Keyword& each) { return each.name == name; });
  return found == all.end() ? nullptr : &*found;
}

Number value_of(const Mdin& mdin, std::string_view name) {
  const Keyword* keyword = find_keyword(name);
  if (keyword == nullptr) throw std::logic_error(fmt::format("{} is not in the keyword table", name));
  return std::visit(
      [&]<typename Member>(Member member) -> Number {
        if constexpr (std::is_member_pointer_v<Member>) {
          return mdin.*member;
        } else {
          return keyword->fallback;
        }
      },
      keyword->field);
}

std::string keyword_reference() {
  const std::string built = rows_of(Support::built, [](const Keyword& keyword) {
    return fmt::format("{} | {} | {} | {}", keyword.is_integer() ? "integer" : "real",
                       keyword.name == "ntwr" ? "`nstlim`" : format_number(keyword.fallback),
                       keyword.range.describe(), keyword.meaning);
  });
  std::string unbuilt_values;
  for (const Keyword& keyword : keywords()) {
    for (const auto& [values, feature] : keyword.unbuilt) {
      unbuilt_values += fmt::format("| `{}` | {} | {} |\n", keyword.name, values.describe(), feature);
    }
  }
  const std::string off_only = rows_of(Support::off_only, [](const Keyword& keyword) {
    return fmt::format("{} | {}", keyword.is_text ? "`''`" : keyword.range.describe(), keyword.meaning);
  });
  const std::string dependent =
      rows_of(Support::dependent, [](const Keyword& keyword) { return fmt::format("`{}`", keyword.parent); });
  const std::string ignored =
      rows_of(Support::ignored, [](const Keyword& keyword) { return keyword.meaning; });
  return fmt::format(R"(# mdin keywords

<!-- Made from io/keywords.cpp. To renew it, run: build/io_tests "[renew-keywords]" -->

A keyword that is not on this page is refused, as is a value that asks for something mdgpu lacks.
Defaults are those of pmemd.cuda. An mdin may be up to 16 MiB.

## Built

| Keyword | Namelist | Type | Default | Range | Meaning |
|---|---|---|---|---|---|
{}
## Values that are not built yet

| Keyword | Refused | Asks for |
|---|---|---|
{}
## Accepted only when off

| Keywords | Namelist | Accepted | Any other value asks for |
|---|---|---|---|
{}
## Ignored while their switch is off

| Keywords | Namelist | Switch |
|---|---|---|
{}
## Ignored at any value

| Keywords | Namelist | Why |
|---|---|---|
{})",
                     built, unbuilt_values, off_only, dependent, ignored);
}

}  // namespace mdgpu::io
