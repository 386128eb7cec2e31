// Masks and GROUP cards.
#include "io/mdin/selection.h"

#include <algorithm>
#include <random>

#include "io/topology/mask.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

// The atoms lie 1 Å apart on a line.
std::vector<Vector> line_of_atoms() {
  std::vector<Vector> positions(12);
  for (int atom = 0; atom < 12; ++atom) positions[atom][0] = atom;
  return positions;
}

// An x for each atom selected.
std::string picture(const std::vector<int>& atoms) {
  std::string text(12, '.');
  for (const int atom : atoms) text.at(atom) = 'x';
  return text;
}

Selections resolve(const std::string& text) {
  Warnings warnings;
  return resolve_selections(parse(text), named_atoms(), line_of_atoms(), warnings);
}

TEST_CASE("masks select by number, name, type, element and distance") {
  for (const auto& [mask, atoms] : Cases{{"*", "xxxxxxxxxxxx"},
                                         {":1, 3 - 4", "xxxx....xxx."},
                                         {":4-999", "..........xx"},
                                         {":ala,3", "xxxx....xx.."},
                                         {":4YB,Cl-", "........xx.x"},
                                         {"@1HB,2,Na+", ".xx.......x."},
                                         {"@H5'", ".....x......"},
                                         {"@H5'',C1'", "....x.x....."},
                                         {"@H=", ".....xx....."},
                                         {"@C?", ".x.........."},
                                         {"@C*2", ".........x.."},
                                         {"@C1*", "........x..."},
                                         {"@%N*,2C", ".......x.x.."},
                                         {"@%C=", ".x.xx...x..x"},
                                         {"@/N,cl", "x......x...x"},
                                         {":1-2 @/H", "..x..xx....."},
                                         {"!:1 & @/C | :5", "....x...xx.x"},
                                         {"!(:1 & (@/C | :5))", "x.x.xxxxxxxx"},
                                         {"@5<@1.5", "...xxx......"},
                                         {"@5<:1.5", "xxxxxxxx...."},
                                         {"@5>@1.5", "xxx...xxxxxx"},
                                         {"@5 >: 1.5", "........xxxx"},
                                         {"!@5<@1.5 & :1", "xxx........."},
                                         {":1,@CA,C,", ".x.x........"},
                                         {":,3,,5,K+,Mg+2,1N1", "........xx.x"},
                                         {"^2,4", "........xx.x"},
                                         {"^1-2:2-3@C=", "....x...xx.."},
                                         {"^*&!^1", "........xxxx"},
                                         {"::A,B", "xxxx....xx.."},
                                         {"^1::a@N9", ".......x...."},
                                         {":;2,101", "........xxxx"},
                                         {":;-1-0@/N", "x......x...."},
                                         {"@9<^1.5", "xxxxxxxxxx.."},
                                         {"@11>^1.5", "xxxxxxxx...."},
                                         {":LIG<@99", "............"}}) {
    INFO(mask);
    CHECK(mask_problem(mask).empty());
    CHECK(picture(select_atoms(mask, "in", named_atoms(), line_of_atoms())) == atoms);
  }
}

TEST_CASE("the syntax of a mask is checked without a topology") {
  for (const auto& [mask, problem] : Cases{{"1-5", "lacks a selection at '1-5'"},
                                           {":1 2", "lacks an operator at '2'"},
                                           {"@CA:1", "lacks an operator"},
                                           {":,", "lacks a name or number at its end"},
                                           {":1–3", "not ASCII"},
                                           {"^WAT", "bad range"},
                                           {"::A:2", "lacks an operator"},
                                           {":5-3", "bad range"},
                                           {":1-", "bad range"},
                                           {"@0", "bad range"},
                                           {"@99999999999999999999", "bad range"},
                                           {"@H=1", "goes on after an ="},
                                           {":1;2", "a character that none can hold"},
                                           {"(:1", "closing parenthesis"},
                                           {":1)", "is not open"},
                                           {":1<5", "lacks the : or @"},
                                           {":1<:", "lacks a distance"},
                                           {std::string(1'000'000, '('), "nests more than 100"}}) {
    check_holds(mask_problem(mask), problem);
  }
  std::string mask = std::string(100'000, '!') + "@1";
  for (int i = 0; i < 50'000; ++i) mask += "|(:2&@N9)";
  CHECK(select_atoms(mask, "in", named_atoms(), {}) == std::vector{0, 7});
}

TEST_CASE("an item that can match nothing is refused, though others match") {
  for (const auto& each : Cases{{":1,2to4", "nothing can match at '2to4'"},
                                {":1,2~4", "nothing can match"},
                                {":1,2_4", "nothing can match"},
                                {":1,2+4", "nothing can match"},
                                {":1,ALA-G5", "nothing can match"},
                                {"@N,C+CA", "nothing can match"},
                                {"@N,H1-3", "nothing can match"},
                                {"!:water", "nothing can match"},
                                {":1,$A", "nothing can match"},
                                {":1,-4", "bad range"},
                                {":1,101-120", "its residues are 1 to 5"},
                                {"@1,13", "numbers that the topology lacks"},
                                {"^1,5", "numbers that the topology lacks"},
                                {":;2,3", "numbers that the topology lacks"},
                                {"::A,b", "a chain that the topology lacks"},
                                {"@/C,Q", "no element's symbol"}}) {
    check_holds(error_of([&] { select_atoms(each.first, "in", named_atoms(), {}); }), each.second);
  }
}

TEST_CASE("distances agree with a search of all pairs") {
  constexpr int count = 2000, centres = 150;
  std::mt19937 random(1);
  Topology topology;
  topology.masses.resize(count);
  topology.residues = {{"ALL", 0}};
  std::vector<Vector> positions(count);
  for (Vector& position : positions) {
    for (double& x : position) x = std::uniform_real_distribution(-20., 20.)(random);
  }
  std::vector<int> expected;
  for (int atom = 0; atom < count; ++atom) {
    const auto is_near = [&, &a = positions[atom]](const Vector& b) {
      return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) < 4;
    };
    if (std::any_of(positions.begin(), positions.begin() + centres, is_near)) expected.push_back(atom);
  }
  CHECK(select_atoms("@1-150<@4", "in", topology, positions) == expected);
}

TEST_CASE("GROUP cards give restraints and then the belly, and a later group takes an atom") {
  const std::string text =
      cntrl("ntr=1, ibelly=1") +
      "&end\nResidues 1 and 4\n10.0\nRES 1 1 4 0\nEND\n"
      "\n2.5 ! no title\nATOM 12\nFIND\nCA * * *\n* H1 E G5\nSEARCH\nres -1 2\nend\nEND\n"
      "Moving\nATOM 3 99\nEND";
  for (const std::string& spelling : {text + "\nEND\n", replaced(replaced(text, " ", "\t"), "\n", "\r\n")}) {
    const Selections found = resolve(spelling);
    const std::vector<AtomGroup>&restrained = found.restrained, &moving = found.moving;
    REQUIRE((restrained.size() == 2 && moving.size() == 1 && found.unconstrained.empty()));
    CHECK((picture(restrained[0].atoms) == "x.xx......x." && restrained[0].weight == 10));
    CHECK((picture(restrained[1].atoms) == ".x...xx....x" && restrained[1].weight == 2.5));
    CHECK(restrained[0].summary == "restraint group 1 'Residues 1 and 4' matches 4 atoms");
    CHECK(picture(moving[0].atoms) == "..xxxxxxxxxx");
  }
  CHECK(picture(resolve(cntrl("ntr=1") + "Hold\n1\nRRES 1 1\nLRES 3 4\nEND\nEND").restrained.at(0).atoms) ==
        "xxxx....xxx.");
  const std::string both = cntrl("ntr=1, restraintmask=':3', restraint_wt=4") + "Hold\n1\nRES 1\nEND\nEND";
  CHECK(resolve(both).restrained.at(0).summary == "restraintmask ':3' matches 2 atoms");
  check_holds(warnings_of(both), "in:7: the GROUP cards are ignored, since a mask is given");
}

TEST_CASE("a selection that is empty or ambiguous is refused") {
  for (const auto& each :
       Cases{{"Hold\nRES 1 2\nEND\nEND", "in:5: this group has no weight"},
             {"Hold\n1\nRES 1,2\nEND\nEND", "in:7: 'RES 1,2' is not a list of ranges"},
             {"Hold\n1\nRES 2 1\nEND\nEND", "is not a list of ranges"},
             {"Hold\n1\nRES 1 2", "never closed"},
             {"Hold\n1\nRES 1\nMore\n2\nRES 2\nEND\nEND", "'More' is not a card"},
             {"Hold\n1\nFIND\nCA *\nSEARCH\nRES 1\nEND", "'CA *' is not a card"},
             {"Hold\n1\nRES 1\nFIND\nCA * * *\nSEARCH\nEND", "ends too soon"},
             {"Hold\n1\nRES 1\nEND\nEND\nMore\n1\nRES 2\nEND", "in:12: 'RES 2' would not be read"},
             {"Hold\n1\nRES 8 9\nEND\nEND", "the group 'Hold' selects no atoms"}}) {
    check_holds(error_of([&] { resolve(cntrl("ntr=1") + each.first); }), each.second);
  }
  check_holds(error_of([] { resolve(cntrl("ntc=2, noshakemask=':LIG'")); }),
              "in:3: noshakemask ':LIG' selects no atoms");
  check_holds(
      error_of([] { resolve(cntrl("ntr=1, restraint_wt=1, restraintmask=':X', ntc=2, noshakemask=':Y'")); }),
      "topology\nin:3: noshakemask");
}

}  // namespace
}  // namespace mdgpu::io
