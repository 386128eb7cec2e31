// The keywords of free-energy calculations.
#include "io/mdin/keyword_table.h"

namespace mdgpu::io::keyword_table {

void Table::add_alchemy() {
  const Range on_or_off = one_of({0, 1});
  built("icfe", &Mdin::icfe, 0, on_or_off, "1 mixes two end states, for [free energies](free-energies.md).");
  built("ifsc", 0, on_or_off, "1 gives the atoms of `scmask1` and `scmask2` a soft core.");
  built("ifmbar", 0, on_or_off, "1 prints the energy at other values of λ with each printed step.");
  const std::size_t first_under_icfe = rows.size();
  built("clambda", 0.0, between(0, 1), "λ: 0 is the state with region 1, and 1 the state with region 2.");
  text("timask1", &Mdin::timask1, "", "Region 1: the atoms that exist only at λ = 0.");
  text("timask2", &Mdin::timask2, "", "Region 2: the atoms that exist only at λ = 1.");
  text("crgmask", &Mdin::crgmask, "", "Atoms whose charges are set to 0.");
  built("logdvdl", 0, at_least(0), "1 lists DV/DL of every step at the end of mdout.");
  built("tishake", 0, one_of({0, 1, 2}), "1 leaves bonds between a soft core and other atoms unconstrained.");
  built("gti_lam_sch", 0, on_or_off, "1 weighs the states by the smoothstep of λ, and reads `lambda.sch`.");
  built("gti_chg_keep", 1, on_or_off, "0 spreads a state's net charge, if under 0.01 e, over its region.");
  built("gti_syn_mass", 1, between(0, 3), "Amber's choice of the common atoms' masses. Region 1's are used.");
  off("klambda", 1, "a nonlinear mixing of the states");
  off("dynlmb", 0.0, "a λ that changes during the run", "ntwlambda");
  off("dvdl_norest", 0, "DV/DL without the restraints");
  off("gti_add_re", 0, "solute tempering");
  off("aces26", 0, "the ACES form of Amber 26");
  absent("scmask", "sander's free energies with two topologies");
  absent("ti_vdw_mask", "Lennard-Jones terms that are left out between regions");
  only_under("icfe", first_under_icfe);

  const std::size_t first_under_ifsc = rows.size();
  text("scmask1", &Mdin::scmask1, "",
       "The soft core of region 1: its atoms that have no partner in region 2.");
  text("scmask2", &Mdin::scmask2, "", "The same for region 2.");
  built("scalpha", 0.5, between(0, 1e3), "α of the soft core; 0.2 by default under `gti_lam_sch=1` alone.");
  built("scbeta", 12.0, between(0, 1e6),
        "Its β, Å²; by default 50 under `gti_lam_sch=1`, but 1 under `gti_scale_beta=1`.");
  built("gti_scale_beta", 0, on_or_off, "1 multiplies β by the pair's σ².");
  built("gti_vdw_exp", 6, one_of({2, 6}),
        "The power of r in the soft Lennard-Jones term; 2 by default under `gti_scale_beta=1`.",
        {{one_of({1, 3, 4, 5}), "another power in the soft core"}});
  built("gti_vdw_sc", 0, on_or_off,
        "1 softens that term by the smoothstep of λ; by default as `gti_lam_sch`.");
  built("gti_ele_sc", 0, on_or_off, "The same for the Coulomb term.");
  built("gti_cut_sc", 0, one_of({0, 1, 2}),
        "The softening fades out near the cutoff: 1 for Lennard-Jones, 2 for both terms.");
  built("gti_cut_sc_on", 0.0, at_least(0), "Where it starts to fade, Å; 0 for 2 Å before its end.");
  built("gti_cut_sc_off", 0.0, at_least(0), "Where it ends, Å; 0 for `cut`.");
  built("gti_add_sc", 1, one_of({0, 1, 2, 3, 4, 5, 6, 25}),
        "Which terms inside a soft core [fade with it](free-energies.md#what-a-ghost-keeps).");
  built("gti_bat_sc", 0, on_or_off, "1 is accepted, but the bonded terms across a core's edge are all kept.",
        {{one_of({2}), "bonded terms that are scaled by masks"}});
  off("gti_ele_exp sceeorder", 2, "another power in the soft Coulomb term");
  off("gti_cut", 1, "a cutoff inside a soft core");
  off("gti_ele_gauss", 0, "a Gaussian soft core");
  off("gti_auto_alpha", 0, "an α that Amber chooses");
  off("gti_vdw_cap", 0.0, "a cap on the Lennard-Jones energy");
  absent("sc_bond_mask1 sc_bond_mask2 sc_angle_mask1 sc_angle_mask2 sc_torsion_mask1 sc_torsion_mask2",
         "bonded terms that are scaled by masks");
  only_under("ifsc", first_under_ifsc);

  const std::size_t first_under_ifmbar = rows.size();
  rows.push_back({"mbar_lambda", namelist_, Support::built, "The values of λ, which must include `clambda`.",
                  0.0, between(0, 1), &Mdin::mbar_lambda});
  built("mbar_states", 0, between(0, most_mbar_states), "How many of them count; 0 is all.");
  built("bar_l_min", 0.1, between(0, 1), "Without `mbar_lambda`, the first value.");
  built("bar_l_max", 0.9, between(0, 1), "Likewise the last.");
  built("bar_l_incr", 0.1, between(1.0 / (most_mbar_states - 1), 1), "Likewise their spacing.");
  built("bar_intervall", 100, steps_, "Only echoed: as in pmemd.cuda, the energies come every `ntpr` steps.");
  only_under("ifmbar", first_under_ifmbar);
  ignored("gti_output gti_cpu_output", "There is no detailed table of the terms.");
  built("gremd_acyc", 0, on_or_off, "1 keeps the last replica of `-rem 3` from exchanging with the first.");
}

}  // namespace mdgpu::io::keyword_table
