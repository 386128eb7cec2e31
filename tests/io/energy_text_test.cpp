// The optional lines of energy blocks, minimisation and mden, against text that sander 26 wrote.
#include "io/logs/mden.h"
#include "io/logs/mdout.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

TEST_CASE("the optional lines of an energy block have sander's columns, and are averaged") {
  const EnergyTable record = table_of(0, 0,
                                      {{"eptot", "", -4833.9717},
                                       {"restraint", "", 44.6251},
                                       {"cmap", "", -0.5239},
                                       {"urey_bradley", "", 0.3669},
                                       {"improper", "", 0.3344},
                                       {"egb", "", -487.0424},
                                       {"esurf", "", 11.3885},
                                       {"surface_tension", "", -112.5973},
                                       {"nmr_bond", "", 38.171},
                                       {"nmr_angle", "", 6.454},
                                       {"nmr_torsion", "", 0},
                                       {"ekcmt", "", 0}});
  EnergyStatistics statistics(record);
  statistics.add(record);
  statistics.add(record);
  for (const char* part :
       {"\n UB     =         0.3669  IMP     =         0.3344  CMAP       =        -0.5239\n 1-4 NB",
        "  EGB     =      -487.0424  RESTRAINT  =        44.6251\n ESURF=        11.3885\n",
        "\n EAMBER (non-restraint)  =     -4878.5968\n EKCMT",
        "\n                                                    SURFTEN    =      -112.5973\n",
        "---\n\n NMR restraints: Bond =   38.171   Angle =     6.454   Torsion =     0.000\n===="}) {
    check_holds(format_energies(record), part);
    check_holds(format_window_averages(statistics), part);
  }
  CHECK((statistics.fluctuation()["egb"] == 0 && statistics.fluctuation()["surface_tension"] == 0));
}

TEST_CASE("a minimisation ends as in sander") {
  const EnergyTable record = table_of(2, 0,
                                      {{"eptot", "", -358.8412},
                                       {"bond", "", 49.0308},
                                       {"angle", "", 171.628},
                                       {"dihedral", "", 258.8974},
                                       {"vdw14", "", 68.6526},
                                       {"elec14", "", 872.3005},
                                       {"vdw", "", -100.2294},
                                       {"elec", "", -1264.9502},
                                       {"restraint", "", 54.4191},
                                       {"egb", "", -479.973},
                                       {"esurf", "", 11.383},
                                       {"rms_force", "", 16.907},
                                       {"largest_force", "", 93.531},
                                       {"largest_force_atom", "", 169}});
  CHECK(format_minimisation_end(MinimisationEnd::out_of_cycles) +
            format_minimisation(record, Names(std::vector<std::string>(170, "N"))) ==
        R"(

  Maximum number of minimization cycles reached.


                    FINAL RESULTS



   NSTEP       ENERGY          RMS            GMAX         NAME    NUMBER
      2      -3.5884E+02     1.6907E+01     9.3531E+01     N         170

 BOND    =       49.0308  ANGLE   =      171.6280  DIHED      =      258.8974
 VDWAALS =     -100.2294  EEL     =    -1264.9502  EGB        =     -479.9730
 1-4 VDW =       68.6526  1-4 EEL =      872.3005  RESTRAINT  =       54.4191
 ESURF   =       11.3830
 EAMBER  =     -413.2603
)");
}

TEST_CASE("the preamble echoes only what the run uses") {
  const std::string least = format_preamble({}, parse(cntrl("imin=1, maxcyc=200, igb=5")), {}, {});
  check_holds(least,
              "\nEnergy minimization:\n     maxcyc  =     200, ncyc    =      10, ntmin   =       1\n");
  CHECK((least.find("Ewald") == std::string::npos && least.find("nstlim") == std::string::npos));
  for (const char* thermostat : {"ntt=2", "ntt=11", "ischeme=1, ithermostat=1, therm_par=5"}) {
    const std::string text =
        format_preamble({}, parse(cntrl(thermostat + std::string(", ntp=3, csurften=3, efz=1"))), {}, {});
    for (const char* part :
         {"temperature regulation:\n", "temp0   = 300.00000", "csurften=       3", "efz     =   1.00000"}) {
      check_holds(text, part);
    }
  }
}

TEST_CASE("mden has sander's columns, and its labels once") {
  const Scratch scratch;
  const std::string path = scratch.path("mden");
  const EnergyTable record = table_of(2, 0.002, {{"etot", "", -4828.192486}, {"ektot", "", 5.7792944}});
  for (const Opening opening : {Opening::afresh, Opening::append})
    MdenWriter(path, opening).write(record, {9.99999999999, 0, 0});
  const std::string text = read_file(path);
  CHECK(text.starts_with(
      "L0  Nsteps           time(ps)         Etot             EKinetic        \nL1  Temp  "));
  check_holds(text,
              "\nL0        2  0.2000000000E-02  -.4828192486E+04  0.5779294400E+01\nL1 0.0000000000E+00  ");
  check_holds(text, "\nL2 0.1000000000E+01  0.1000000000E+02  0.0000000000E+00  0.0000000000E+00\n");
  CHECK(std::ranges::count(text, '\n') == 30);
}

}  // namespace
}  // namespace mdgpu::io
