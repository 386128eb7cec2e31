// DISANG and DUMPAVE. What is inherited, and the columns, are those of sander 26.
#include "io/mdin/disang.h"

#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

using Sites = std::vector<std::vector<int>>;

std::vector<NmrRestraint> restraints_of(const std::string& text, const std::string& settings = "nmropt=1") {
  Warnings warnings;
  return parse_disang(text, "rst", parse(cntrl(settings) + "DISANG=rst"), named_atoms(), warnings);
}

TEST_CASE("a record inherits its well and switches, but not its atoms or steps") {
  const std::string text =
      "# a remark\n&rst ixpk=0, nxpk=0, iresid=1, iat=1,2,0, atnam='CA',\"C1'\", r1=0, r2=1, r3=2, r4=9,\n"
      " rk2=3, rk3=4, fxyz=0,0,1, outxyz=1, ialtd=1, ifvari=1, nstep1=1, nstep2=5, ninc=2,\n"
      " r1a=0, r2a=2, r3a=3, r4a=9, rk2a=5, rk3a=6, rstwt=4*0.0 &end\n"
      "&rst iat=-1,3, igr1=7,5,5,0,0, rk2=7 /\n"
      "&RST IAT(1)=1, IAT(2)=-1, IAT(3)=4, IGR2(1)=9, IGR2(2)=10, ifvari=1, nstep2=3 /\n"
      "&rst iresid=1, iat=1,2,-1,4, atnam(1)='N', atnam(2)='N9', atnam(4)='Na+', igr3=1,3, grnam3='C','C12' "
      "/\n"
      "&rst iat=0 /";
  for (const std::string& spelling : {text, "\xEF\xBB\xBF" + replaced(text, "\n", "\r\n")}) {
    const std::vector<NmrRestraint> all = restraints_of(as_read(spelling));
    REQUIRE(all.size() == 4);
    CHECK((all[0].sites == Sites{{1}, {4}} && all[1].sites == Sites{{4, 6}, {2}}));
    CHECK((all[2].sites == Sites{{0}, {8, 9}, {3}} && all[3].sites == Sites{{0}, {7}, {3, 9}, {10}}));
    CHECK((all[0].steps == Schedule{1, 5, 2} && all[0].final_well == Well{0, 2, 3, 9, 5, 6}));
    CHECK((all[1].steps.last == 0 && all[1].well == Well{0, 1, 2, 9, 7, 4} &&
           all[1].final_well == all[1].well));
    CHECK((all[1].axes == std::array{false, false, true} && all[1].dumps_components && all[1].levels_off));
    CHECK((all[2].final_well == all[0].final_well && !all[2].dumps_components && !all[2].levels_off));
  }
}

TEST_CASE("jar = 1 steers the first record through the run") {
  const std::vector<NmrRestraint> all =
      restraints_of("&rst iat=1,5, r2=3, r2a=4, rk2=2 /\n&rst iat=1,6 /", "jar=1, nstlim=40");
  CHECK((all.at(0).steered && all[0].steps == Schedule{0, 40}));
  CHECK((all[0].well == Well{-97, 3, 3, 103, 2, 2} && all[0].final_well == Well{-96, 4, 4, 104, 2, 2}));
  CHECK((!all.at(1).steered && all[1].final_well == all[0].well));
  check_holds(error_of([] { restraints_of("", "jar=1"); }), "rst: holds no &rst record for jar");
  check_holds(error_of([] { restraints_of("&rst iat=1,5, r2=3, rk2=2 /", "jar=1"); }), "one value of r2a");
  check_holds(error_of([] { restraints_of("&rst iat=1,5, r2=3, r3=4, r2a=4, rk2=2 /", "jar=1"); }),
              "one value of r2");
}

TEST_CASE("ir6 is inherited, and applies only to a distance that has a group") {
  const std::vector<NmrRestraint> all = restraints_of(
      "&rst iat=1,2, ir6=1 /\n&rst iat=1,-1, igr2=6,7 /\n&rst iat=1,-1,4, igr2=6,7 /\n&rst iat=1,-1, "
      "igr2=6,7, ir6=0 /");
  CHECK(
      (!all.at(0).averages_r6 && all.at(1).averages_r6 && !all.at(2).averages_r6 && !all.at(3).averages_r6));
}

TEST_CASE("records may stand in the mdin itself") {
  Warnings warnings;
  const Mdin mdin = parse(cntrl("nmropt=1") + "&wt type='END' /\n&rst iat=1,2, r4=9 /\n&rst iat=0 /");
  CHECK(mdin.disang == mdin.path);
  CHECK(parse_disang(mdin.text, mdin.disang, mdin, named_atoms(), warnings).at(0).line == 6);
}

TEST_CASE("a record that is wrong, or asks for what we lack, is refused by name") {
  for (const auto& each :
       Cases{{"\n&rst iat=1,13 /", "rst:2: there is no atom 13"},
             {"&rst iat=1 /", "2, 3 or 4 atoms"},
             {"&rst iat=1,2,3,4,5 /", "2, 3 or 4 atoms"},
             {"&rst iat=1,1 /", "twice"},
             {"&rst iat=1,-1, igr1=2,3 /", "igr2 must list a group"},
             {"&rst iat=1,-1, igr2=999999999999*1 /", "igr2 has room for"},
             {"&rst iat(0)=1 /", "iat has room for"},
             {"&rst iat=2,-1, igr2=2,3, ir6=1 /", "an atom is at both ends"},
             {"&rst iat=1,-1, igr2=2,3, ir6=1, fxyz=0,0,1 /", "fxyz cannot apply"},
             {"&rst iat=1,2, atnam='CA','N9' /", "set iresid = 1"},
             {"&rst iat=1,2, iresid=1, atnam='CA','CA' /", "residue 2 has no atom named 'CA'"},
             {"&rst iat=1,2, r2=3, r3=3 /", "in rising order"},
             {"&rst iat=1,2, ifvari=1, nstep2=5, r2a=3 /", "r1a to r4a are"},
             {"&rst iat=1,2,3, fxyz=1,0,0 /", "only to distances"},
             {"&rst iat=1,2,3,4, rstwt=1,-1,1 /", "rstwt weighs 2 to 4 distances"},
             {"&rst iat=1,2, rk=5 /", "rk is not a keyword of &rst"},
             {"&rst iat=1,2, ifvary=1 /", "did you mean ifvari?"},
             {"&rst iat=1,2, rk2=1/2, rk3=1 /", "would not be read"},
             {"&rst iat=1,2 / &rst iat=1,3 /", "a second &rst on a line"},
             {"&rst iat=0 /\n&rst iat=1,3 /", "rst:2: this &rst would not be read"}}) {
    check_holds(error_of([&] { restraints_of(each.first); }), each.second);
  }
}

TEST_CASE("DUMPAVE has sander's columns") {
  const std::vector<DumpValue> values = {{107.452}, {5.308, Vector{-0.415, -4.632, -2.558}}, {6.611}};
  CHECK(format_dump(1, values) ==
        "       1   107.452     x:   -0.415    y:    -4.632    z:    -2.558        5.308     6.611 \n");
  CHECK(format_steering_dump(3.5, 3.84439, -1.37755, -1.18877) ==
        "     3.50000       3.84439      -1.37755      -1.18877  \n");
}

}  // namespace
}  // namespace mdgpu::io
