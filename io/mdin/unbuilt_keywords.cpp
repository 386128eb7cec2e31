// The keywords of &cntrl that are refused or ignored. To support one, turn its row into a call of built().
#include "io/mdin/keyword_table.h"

namespace mdgpu::io::keyword_table {

void Table::add_unbuilt_cntrl() {
  off("iscale", 0, "further variables of an NMR refinement", "scalm");
  only_under("nmropt", "iscale");
  off("ineb", 0, "the nudged elastic band", "skmin skmax tmode vv vfac nebfreq");
  off("nrespa", 1, "multiple time steps");

  off("baro_stochastic", 0, "stochastic cell rescaling");
  absent("therm_vol", "the barostat of the middle scheme");
  off("mask_from_ref", 0, "distances in masks that are measured in the reference");
  off("midpoint", 0, "pmemd's midpoint decomposition");
  off("reweight", 0, "reweighting (imin = 5 gives the energies of stored frames)");
  off("ntwd", 0, "an output that only pmemd writes");
  off("idssp", 0, "analysis of secondary structure");
  off("ndfmin", 0, "a count of degrees of freedom set by hand");
  off("no_intermolecular_bonds", 1, "bonds between molecules");

  off("ionstepvelocities", 0, "velocities written on the step");
  only_under("ntwv", "ionstepvelocities");
  off("idecomp", 0, "energy decomposition", "dec_verbose");
  off("rbornstat", 0, "statistics of Born radii");

  off("ipb", 0, "Poisson-Boltzmann solvent", "inp");
  off("irism", 0, "3D-RISM solvent");
  off("dielc", 1.0, "a scaled dielectric constant");
  absent("scee scnb", "1-4 scale factors other than the topology's");
  absent(gbn_parameters, "other parameters of the GBn models");
  off("vdwmodel", 0, "another form of the van der Waals potential");
  off("idegauss", 0, "the DEGAUSS potential");
  off("iyammp", 0, "the YAMMP potential", "imcdo");
  off("iextpot", 0, "an external potential");
  off("es_cutoff vdw_cutoff", 0.0, "separate cutoffs");
  off("plj1264", 0, one_of({-1, 0}), "the pairwise 12-6-4 potential");
  off("ips", 0, "the isotropic periodic sum", "mipsx mipsy mipsz mipso gridips raips dvbips");
  off("effreq efphase", 0.0, "an oscillating electric field");
  off("ipol", 0, "a polarisable force field");
  off("ipgm", 0, "the polarisable Gaussian multipole model");
  off("iamoeba", 0, "the AMOEBA force field");
  off("ifcr", 0, "charge relocation", "cropt crcut crskin crin crprintcharges");
  off("iesp", 0, "the electrostatic potential at each atom");
  off("ifqnt", 0, "QM/MM");
  off("ievb", 0, "the empirical valence bond method");
  off("ipimd", 0, "path integrals", "itimass adiab_param restart_cmd eq_cmd");
  off("ilscivr", 0, "semiclassical dynamics", "icorf_lsc");
  off("iemap", 0, "map restraints", "gammamap");
  off("temp0les", -1.0, at_most(0), "locally enhanced sampling");

  off("ilrt", 0, "linear response theory", "lrt_interval lrtmask");
  off("emil_do_calc emil_sc", 0, "absolute free energies by EMIL");
  off("repcrd", 1, "trajectories that follow a temperature");
  off("numwatkeep", -1, "replica exchange in hybrid solvent", "hybridgb");
  off("isynctraj", 0, "synchronised trajectories");
  absent("mmtsb_switch mmtsb_iterations", "replica exchange through MMTSB");
  ignored("reservoir_exchange_step", "There is no reservoir.");
  only_under("numexchg", "repcrd numwatkeep gremd_acyc");
  off("isgld", 0, "self-guided dynamics",
      "isgsta isgend tsgavg tsgavp sgft sgff sgfg tempsg treflf sgmask sgtype sgsize");
  off("iphmd", 0, "continuous constant pH");
  off("icnste", 0, "constant redox potential", "solve ntcnste ntrelaxe mccycles_e");
  off("mcwat", 0, "Monte Carlo moves of water",
      "nmd nmc mcwatmask mcligshift mcresstr mcboxshift mcint mcrescyc mcwatmaxdif mcwatretry");
  off("ramdint", 0, "random acceleration MD",
      "ramdboost ramdboostfreq ramdboostrate ramdmaxdist ramdligmask ramdprotmask");

  ignored("dxm dele", "They tune Amber's own minimiser.");
  ignored("nkija idistr sinrtau nchain", "They apply only to other thermostats.");
  ignored("fcap cutcap xcap ycap zcap forth xorth yorth zorth xlorth ylorth zlorth",
          "They apply only to a solvent cap.");
  ignored("nsnb", "Pair lists are rebuilt whenever they need it.");
  ignored("vlimit", "Velocities are never clipped: an unstable run stops.");
  ignored("pencut ipnlty noeskp mxsub tausw", "They apply only to NMR reports and NOESY volumes.");
  ignored("ntrx", "Formats are recognised by content.", 1);
  ignored("ene_avg_sampling", "Averages are over the printed steps.");
  ignored("mdout_flush_interval mdinfo_flush_interval", "Output is written at once.");
  ignored("timlim dtemp heat ntpp ntcx ntcc nconp ntn nrc taur", "Amber has retired them.");
  ignored("lastist lastrst profile_mpi loadbal_verbose dbg_atom_redistribution",
          "They tune or trace Amber's own code.");
}

}  // namespace mdgpu::io::keyword_table
