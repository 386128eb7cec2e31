// Topologies and restarts.
#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "io/common/text.h"
#include "io/coordinates/restart.h"
#include "io/files/files.h"
#include "io/files/netcdf_image.h"
#include "io/files/netcdf_records.h"
#include "io/topology/elements.h"
#include "io/topology/parm7.h"
#include "tests/io/support.h"

namespace mdgpu::io {
namespace {

// A chain of five atoms and an ion. Sections map to their values; a leading * marks one of reals.
using Sections = std::map<std::string, std::vector<double>>;

Sections small_system() {
  return {{"POINTERS",
           {6, 2, 1, 1, 0, 1, 1, 2, 0, 0, 8, 2, 1, 1, 2, 2, 1, 3, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 5, 0, 0}},
          {"*CHARGE", {1.5, -1.5, 2, -2, 0, 18.2223}},
          {"*MASS", {1.008, 12, 14, 12, 16, 23}},
          {"ATOM_TYPE_INDEX", {1, 1, 1, 1, 1, 2}},
          {"NUMBER_EXCLUDED_ATOMS", {2, 2, 1, 1, 1, 1}},
          {"EXCLUDED_ATOMS_LIST", {2, 3, 3, 4, 4, 5, 0, 0}},
          {"NONBONDED_PARM_INDEX", {1, -1, -1, 3}},
          {"*LENNARD_JONES_ACOEF", {100, 200, 300}},
          {"*LENNARD_JONES_BCOEF", {10, 20, 30}},
          {"*HBOND_ACOEF", {0}},
          {"*HBOND_BCOEF", {0}},
          {"RESIDUE_POINTER", {1, 6}},
          {"*BOND_FORCE_CONSTANT", {340, 310}},
          {"*BOND_EQUIL_VALUE", {1.09, 1.5}},
          {"BONDS_INC_HYDROGEN", {0, 3, 1}},
          {"BONDS_WITHOUT_HYDROGEN", {3, 6, 2}},
          {"*ANGLE_FORCE_CONSTANT", {50}},
          {"*ANGLE_EQUIL_VALUE", {1.9}},
          {"ANGLES_INC_HYDROGEN", {}},
          {"ANGLES_WITHOUT_HYDROGEN", {3, 6, 9, 1}},
          {"*DIHEDRAL_FORCE_CONSTANT", {0.5, 0.25, 10}},
          {"*DIHEDRAL_PERIODICITY", {-3, 1, 2}},
          {"*DIHEDRAL_PHASE", {0, 3.141594, 3.141594}},
          {"*SCEE_SCALE_FACTOR", {1, 1, 0}},
          {"*SCNB_SCALE_FACTOR", {1.5, 1, 0}},
          {"DIHEDRALS_INC_HYDROGEN", {0, 3, 6, 9, 1}},
          {"DIHEDRALS_WITHOUT_HYDROGEN", {3, 6, -9, 12, 2, 3, 6, 9, -12, 3}},
          {"CMAP_COUNT", {1, 1}},
          {"CMAP_RESOLUTION", {3}},
          {"*CMAP_PARAMETER_01", {1, 2, 3, 4, 5, 6, 7, 8, -9}},
          {"CMAP_INDEX", {1, 2, 3, 4, 5, 1}},
          {"ATOMS_PER_MOLECULE", {5, 1}}};
}

// The seed chooses the order of sections, their formats, comments, padding and line ends.
std::string parm7_text(const Sections& sections, unsigned seed = 0) {
  std::mt19937 random(seed);
  const std::string end = std::string(seed % 3 == 1 ? 70 : 0, ' ') + (seed % 2 == 1 ? "\r\n" : "\n");
  std::vector<std::string> parts;
  const auto head = [&](std::string_view name, std::string_view format) {
    return fmt::format("%FLAG {}{}{}%FORMAT({}){}", name, end, random() % 2 == 0 ? "%COMMENT a" + end : "",
                       format, end);
  };
  parts.push_back(head("TITLE", "20a4") + "small system" + end);
  parts.push_back(head("ATOM_NAME", "20a4") + "HA12CA  N   C   O   Na+" + end);
  parts.push_back(head("AMBER_ATOM_TYPE", "4A4") + "H1  CT  N" + end + "O   IP" + end);
  parts.push_back(head("RESIDUE_LABEL", "20a4") + "ALA Na+" + end);
  parts.push_back(head("NOTES", "i2,a78") + " 1 unknown sections are skipped" + end);
  for (const auto& [name, values] : sections) {
    const bool real = name[0] == '*';
    const std::size_t per_line = 1 + random() % 10, width = (real ? 15 : 3) + random() % 6;
    std::string part = head(name.substr(real ? 1 : 0), real ? fmt::format("{}(E{}.8)", per_line, width)
                                                            : fmt::format("{}I{}", per_line, width + 6));
    for (std::size_t i = 0; i < values.size(); ++i) {
      part +=
          real ? fmt::format("{:{}.8E}", values[i], width) : fmt::format("{:{}.0f}", values[i], width + 6);
      if ((i + 1) % per_line == 0 && i + 1 < values.size()) part += end;
    }
    parts.push_back(part + end);
  }
  std::shuffle(parts.begin(), parts.end(), random);
  std::string text = seed % 5 == 1 ? "\xEF\xBB\xBF" : "%VERSION  VERSION_STAMP = V0001.000" + end;
  for (const std::string& part : parts) text += part;
  return text;
}

Topology topology_of(const std::string& text) {
  Warnings warnings;
  return parse_parm7(as_read(text), "top", warnings);
}

TEST_CASE("any spelling of a parm7 gives the same topology") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const Topology top = topology_of(parm7_text(small_system(), seed));
    CHECK((top.title == "small system" && top.atom_count() == 6 && top.ifbox == 1 &&
           top.pointers.size() == 31));
    CHECK(top.atom_names == Names{"HA12", "CA", "N", "C", "O", "Na+"});
    CHECK(top.atom_types == Names{"H1", "CT", "N", "", "O", "IP"});
    CHECK((top.charges[5] == 18.2223 && top.masses[0] == 1.008 && top.lj_types[5] == 1));
    CHECK((top.lj_a == std::vector<double>{100, 0, 0, 300} && top.lj_b == std::vector<double>{10, 0, 0, 30}));
    CHECK((top.residues.at(1).name == "Na+" && top.residues.at(1).first_atom == 5));
    CHECK((top.bonds.at(0).has_hydrogen && !top.bonds.at(1).has_hydrogen));
    CHECK((top.bonds[1].atoms == std::array{1, 2} && top.bonds[1].k == 310 && top.bonds[1].r0 == 1.5));
    CHECK((top.angles.at(0).atoms == std::array{1, 2, 3} && top.angles[0].k == 50 &&
           top.angles[0].theta0 == 1.9));

    REQUIRE(top.dihedrals.size() == 4);
    const Dihedral &first = top.dihedrals[0], &chained = top.dihedrals[1];
    CHECK((first.has_14_pair && first.periodicity == 3 && first.k == 0.5 && first.scee == 1 &&
           first.scnb == 1.5));
    CHECK((!chained.has_14_pair && chained.atoms == first.atoms && chained.phase == 3.141594));
    CHECK((!top.dihedrals[2].has_14_pair && !top.dihedrals[3].has_14_pair));
    CHECK(top.dihedrals[3].atoms == std::array{1, 2, 3, 4});

    CHECK(top.exclusions == std::vector<std::array<int, 2>>{{0, 1}, {0, 2}, {1, 2}, {1, 3}, {2, 3}, {3, 4}});
    CHECK((top.cmap_grids.at(0).energies.at(8) == -9 &&
           top.cmap_terms.at(0).atoms == std::array{0, 1, 2, 3, 4}));
    CHECK(top.atoms_per_molecule == std::vector{5, 1});
  }
}

TEST_CASE("older and CHARMM-prefixed sections are understood") {
  Sections sections = small_system();
  sections.erase("*SCEE_SCALE_FACTOR");
  sections.erase("*SCNB_SCALE_FACTOR");
  const Topology top = topology_of(replaced(parm7_text(sections), "CMAP_", "CHARMM_CMAP_"));
  CHECK((top.dihedrals.at(0).scee == 1.2 && top.dihedrals[0].scnb == 2 && top.cmap_terms.size() == 1));
}

TEST_CASE("CHARMM's terms, the 12-6-4 table and the data of implicit solvent are read") {
  Sections sections = small_system();
  sections.merge(Sections{{"CHARMM_UREY_BRADLEY_COUNT", {1, 2}},
                          {"CHARMM_UREY_BRADLEY", {1, 3, 2}},
                          {"*CHARMM_UREY_BRADLEY_FORCE_CONSTANT", {20, 30}},
                          {"*CHARMM_UREY_BRADLEY_EQUIL_VALUE", {2, 2.5}},
                          {"CHARMM_NUM_IMPROPERS", {1}},
                          {"CHARMM_IMPROPERS", {2, 1, 3, 4, 1}},
                          {"CHARMM_NUM_IMPR_TYPES", {1}},
                          {"*CHARMM_IMPROPER_FORCE_CONSTANT", {96}},
                          {"*CHARMM_IMPROPER_PHASE", {0.5}},
                          {"*LENNARD_JONES_14_ACOEF", {1, 2, 3}},
                          {"*LENNARD_JONES_14_BCOEF", {4, 5, 6}},
                          {"*LENNARD_JONES_CCOEF", {7, 8, 9}},
                          {"*RADII", {1, 2, 3, 4, 5, 6}},
                          {"*SCREEN", {6, 5, 4, 3, 2, 1}},
                          {"ATOMIC_NUMBER", {1, 6, 7, 6, 34, -1}}});
  const Topology top = topology_of(replaced(parm7_text(sections), "TITLE", "CTITLE"));
  const Bond& bond = top.urey_bradleys.at(0);
  const Improper& improper = top.impropers.at(0);
  CHECK((top.is_chamber && top.title == "small system"));
  CHECK((bond.atoms == std::array{0, 2} && bond.k == 30 && bond.r0 == 2.5));
  CHECK((improper.atoms == std::array{1, 0, 2, 3} && improper.k == 96 && improper.phi0 == 0.5));
  CHECK((top.lj14_a == std::vector<double>{1, 0, 0, 3} && top.lj14_b.at(3) == 6 && top.lj_c.at(3) == 9));
  CHECK((top.radii.at(1) == 2 && top.screen.at(1) == 5));
  CHECK(top.atomic_numbers == std::vector{1, 6, 7, 6, 34, 11});
  sections["CHARMM_IMPROPERS"][3] = 7;
  check_holds(error_of([&] { topology_of(parm7_text(sections)); }), "7 in CHARMM_IMPROPERS is out of range");
}

TEST_CASE("elements are guessed from name and mass") {
  for (const auto& [name, mass, number] : {std::tuple{"1HB", 3.024, 1},
                                           {"CB", 5.962, 6},
                                           {"CA", 40.08, 20},
                                           {"N", 11.994, 7},
                                           {"SOD", 22.99, 11},
                                           {"EPW", 0., 0}}) {
    CHECK(guess_atomic_number(name, mass) == number);
  }
}

TEST_CASE("the old format, without labels, gives the same topology") {
  Sections sections = small_system();
  sections.merge(
      Sections{{"*SOLTY", {0}}, {"*HBCUT", {0}}, {"JOIN", {0, 0, 0, 0, 0, 0}}, {"SOLVENT", {1, 2, 2}}});
  const std::map<std::string, std::string> words = {{"names", "HA12CA  N   C   O   Na+"},
                                                    {"residues", "ALA Na+"},
                                                    {"types", "H1  CT  N   C   O   IP"},
                                                    {"tree", "E   M   M   M   E   BLA"}};
  std::string text = "old\n";
  for (const std::string_view each : split_words(
           "POINTERS names *CHARGE *MASS ATOM_TYPE_INDEX NUMBER_EXCLUDED_ATOMS NONBONDED_PARM_INDEX residues "
           "RESIDUE_POINTER *BOND_FORCE_CONSTANT *BOND_EQUIL_VALUE *ANGLE_FORCE_CONSTANT *ANGLE_EQUIL_VALUE "
           "*DIHEDRAL_FORCE_CONSTANT *DIHEDRAL_PERIODICITY *DIHEDRAL_PHASE *SOLTY *LENNARD_JONES_ACOEF "
           "*LENNARD_JONES_BCOEF BONDS_INC_HYDROGEN BONDS_WITHOUT_HYDROGEN ANGLES_INC_HYDROGEN "
           "ANGLES_WITHOUT_HYDROGEN DIHEDRALS_INC_HYDROGEN DIHEDRALS_WITHOUT_HYDROGEN EXCLUDED_ATOMS_LIST "
           "*HBOND_ACOEF *HBOND_BCOEF *HBCUT types tree JOIN JOIN SOLVENT ATOMS_PER_MOLECULE")) {
    const std::string name(each);
    if (words.contains(name)) text += words.at(name);
    const std::vector<double>& values = sections[name];
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i > 0 && i % (name[0] == '*' ? 5 : 12) == 0) text += '\n';
      text += name[0] == '*' ? fmt::format("{:16.8E}", values[i]) : fmt::format("{:6.0f}", values[i]);
    }
    text += '\n';
  }
  const Topology labelled = topology_of(parm7_text(small_system()));
  for (const std::string& spelling : {text, replaced(text, "\n", " \r\n"), replaced(text, "\n\n", "\n")}) {
    const Topology top = topology_of(spelling);
    CHECK((top.title == "old" && top.charges == labelled.charges && top.lj_b == labelled.lj_b));
    CHECK((top.exclusions == labelled.exclusions && top.atoms_per_molecule == labelled.atoms_per_molecule));
    CHECK((top.tree_names[5] == "BLA" && top.dihedrals.size() == 4 &&
           top.atomic_numbers == labelled.atomic_numbers));
  }
  for (std::size_t size = 0; size < text.size() - 1; ++size) {
    CHECK_FALSE(error_of([&] { topology_of(text.substr(0, size)); }).empty());
  }
}

TEST_CASE("a parm7 that is inconsistent or asks for what we lack is refused by name") {
  struct Edit {
    std::string section;
    std::size_t index;
    double value;
    std::string error;
  };
  for (const Edit& edit : std::initializer_list<Edit>{
           {"POINTERS", 0, 999999999, "call for 999999999"},
           {"POINTERS", 1, 999999999, "NONBONDED_PARM_INDEX holds 4 values"},
           {"POINTERS", 2, -1, "is negative"},
           {"POINTERS", 9, 1, "(LES)"},
           {"POINTERS", 20, 1, "perturbation"},
           {"CTITLE", 0, 0, "LENNARD_JONES_14_ACOEF is missing"},
           {"*LENNARD_JONES_DCOEF", 0, 0, "pairwise 12-6-4"},
           {"AMOEBA_FORCEFIELD", 0, 1, "AMOEBA"},
           {"IPOL", 0, 1, "polarisable"},
           {"*HBOND_BCOEF", 0, 5, "non-zero 10-12"},
           {"*MASS", 1, -1, "atom 2 has a negative MASS"},
           {"*CHARGE", 1, NAN, "in CHARGE is not a number"},
           {"*CHARGE", 6, 0, "CHARGE holds 7 values"},
           {"ATOM_TYPE_INDEX", 0, 3, "3 in ATOM_TYPE_INDEX is out of range"},
           {"NONBONDED_PARM_INDEX", 0, 4, "4 in NONBONDED_PARM_INDEX is out of range"},
           {"NONBONDED_PARM_INDEX", 1, 2, "asymmetric"},
           {"RESIDUE_POINTER", 1, 1, "is out of order"},
           {"BONDS_INC_HYDROGEN", 1, 18, "18 in BONDS_INC_HYDROGEN is not three times"},
           {"BONDS_INC_HYDROGEN", 1, 4, "4 in BONDS_INC_HYDROGEN is not three times"},
           {"BONDS_INC_HYDROGEN", 1, 0, "names an atom twice"},
           {"ANGLES_WITHOUT_HYDROGEN", 3, 2, "2 in ANGLES_WITHOUT_HYDROGEN is out of range"},
           {"*DIHEDRAL_PERIODICITY", 2, -2, "never ends"},
           {"*SCEE_SCALE_FACTOR", 0, -1, "SCEE or SCNB"},
           {"NUMBER_EXCLUDED_ATOMS", 5, 2, "reaches outside"},
           {"EXCLUDED_ATOMS_LIST", 0, 7, "7 in EXCLUDED_ATOMS_LIST is out of range"},
           {"CMAP_INDEX", 5, 2, "2 in CMAP_INDEX is out of range"}}) {
    Sections sections = small_system();
    std::vector<double>& values = sections[edit.section];
    values.resize(std::max(values.size(), edit.index + 1));
    values[edit.index] = edit.value;
    check_holds(error_of([&] { topology_of(parm7_text(sections)); }), edit.error);
  }
  check_holds(error_of([] { topology_of("%FLAG POINTERS\n%FORMAT(2I4)\n   1   2\n   3   x\n"); }),
              "top:4: '   x'");
}

TEST_CASE("a list of molecules that does not add up is left out, and a PDB file's numbers are read") {
  Sections sections = small_system();
  sections["ATOMS_PER_MOLECULE"] = {5, 2};
  sections["*BOX_DIMENSIONS"] = {90, 20, 20, 20};
  sections["RESIDUE_NUMBER"] = {-3, 101};
  const Topology top = topology_of(parm7_text(sections) + "%FLAG RESIDUE_CHAINID\n%FORMAT(20a4)\nA\n");
  CHECK(top.atoms_per_molecule.empty());
  CHECK((top.residue_numbers == std::vector{-3, 101} && top.chain_ids == std::vector<std::string>{"A", ""}));
}

TEST_CASE("a parm7 cut off anywhere is refused") {
  const std::string text = replaced(parm7_text(small_system()), "%FLAG ATOMS_PER_MOLECULE", "%FLAG UNUSED") +
                           "%FLAG ATOMS_PER_MOLECULE\n%FORMAT(10I8)\n       5       1";
  CHECK(topology_of(text).atom_count() == 6);
  for (std::size_t size = 0; size < text.size(); ++size) {
    CHECK_FALSE(error_of([&] { topology_of(text.substr(0, size)); }).empty());
  }
}

// Positions fill all twelve columns at times. ASCII keeps seven decimals, so `rounded` gives no more.
Restart random_restart(std::size_t atom_count, bool velocities, bool box, bool rounded) {
  std::mt19937 random(atom_count);
  const auto vectors = [&](double low, double high) {
    std::vector<Vector> result(atom_count);
    for (Vector& vector : result) {
      for (double& x : vector) {
        x = std::uniform_real_distribution(low, high)(random);
        if (rounded) x = std::round(x * 1e7) / 1e7;
      }
    }
    return result;
  };
  Restart restart{"a title", 12.625, vectors(-999, 9999), {}, {}, {}};
  if (velocities) restart.velocities = vectors(-3, 3);
  if (box) restart.box = Box{{30.5, 40.25, 50}, {109.471219, 109.471219, 109.471219}};
  return restart;
}

Restart with_continuation(Restart restart) {
  restart.continuation = {
      std::int64_t{1} << 40, INT32_MAX, UINT32_MAX, {48, 54, 60}, 0.02 / 1.1, 7, 3, 0.1, {}};
  for (int i = 0; i < std::ssize(restart.positions); ++i)
    restart.continuation->image_offsets.push_back({i, -i, 1});
  return restart;
}

Restart with_checkpoint(Restart restart) {
  restart.checkpoint = {{{"-p", "0badcafe"}, {"restraintmask", "'@H= & :1'"}},
                        false,
                        std::int64_t{1} << 41,
                        {{"-o", {}}, {"DUMPAVE", {std::int64_t{1} << 42, UINT32_MAX}}},
                        std::string("CDF\x02\0\xFF", 6),
                        "",
                        {"count 1\nmean 1\n", {4, 0.1}},
                        {"least 1\n", {-1e-300}}};
  return restart;
}

Restart read(const std::string& path) {
  Warnings warnings;
  return read_restart(path, warnings);
}

std::string bytes_of(const Restart& restart, RestartFormat format) {
  const Scratch scratch;
  write_restart(scratch.path("restart"), restart, format);
  return read_file(scratch.path("restart"));
}

Restart from_bytes(std::string_view bytes) { return read(Scratch().file("restart", bytes)); }

TEST_CASE("restarts read back as they were written") {
  for (const std::size_t atom_count : {1, 2, 3, 4, 101}) {
    for (const int parts : {0, 1, 2, 3}) {
      INFO(atom_count << " atoms, parts " << parts);
      const Restart exact = random_restart(atom_count, (parts & 1) != 0, (parts & 2) != 0, false);
      CHECK((from_bytes(bytes_of(exact, RestartFormat::netcdf)) == exact));
      CHECK((from_bytes(bytes_of(with_continuation(exact), RestartFormat::netcdf)) ==
             with_continuation(exact)));

      const Restart resumable = with_checkpoint(atom_count > 2 ? with_continuation(exact) : exact);
      CHECK((from_bytes(bytes_of(resumable, RestartFormat::netcdf)) == resumable));

      const Restart rounded = random_restart(atom_count, (parts & 1) != 0, (parts & 2) != 0, true);
      const std::string text = bytes_of(rounded, RestartFormat::ascii);
      CHECK((from_bytes(text) == rounded));
      CHECK((from_bytes("\xEF\xBB\xBF" + replaced(text, "\n", "   \r\n") + "\r\n  \n") == rounded));
      CHECK((from_bytes(text.substr(0, text.size() - 1)) == rounded));
    }
  }
}

TEST_CASE("a stored restart of each format version opens whole") {
  Warnings warnings;
  const Continuation continuation{
      5'000'000'123, 2718, 4'000'000'000, {32, 0, 36}, 0.0242, 7, 3, 1234.5, {{1, -2, 0}, {1, -2, 0}}};
  const Restart expected{"format 1",
                         12.5,
                         {{1.25, -2.5, 3.75}, {4, 5, 6.125}},
                         {{0.5, 0.25, -0.125}, {0, 1, 2}},
                         Box{{30, 31, 32}, {90, 100, 110}},
                         continuation};
  CHECK(read_restart(MDGPU_STORED_FILES "/restart-format-1.ncrst", warnings) == expected);
  CHECK(read_restart(MDGPU_STORED_FILES "/restart-format-3.ncrst", warnings) == with_checkpoint(expected));

  // Format 2 has no keys. The tests of the command resume real checkpoints, which shows that they are right.
  Restart keyless = read_restart(MDGPU_STORED_FILES "/restart-format-2.ncrst", warnings);
  Restart wanted = with_checkpoint(expected);
  for (Restart* each : {&keyless, &wanted})
    each->checkpoint->averages.keys = each->checkpoint->memory.keys = "";
  wanted.checkpoint->offsets = {{"-o", {}}, {"-x", wanted.checkpoint->offset_of("DUMPAVE")}};
  CHECK(keyless == wanted);
  CHECK(warnings.empty());
}

TEST_CASE("a restart opens whole in every NetCDF container") {
  const Restart expected = read(MDGPU_STORED_FILES "/restart-format-1.ncrst");
  for (const char* name : {"../fuzz/seeds/rst7/classic", "../fuzz/seeds/rst7/cdf5", "restart-hdf5"})
    CHECK(read(fmt::format("{}/{}.ncrst", MDGPU_STORED_FILES, name)) == expected);
}

TEST_CASE("a NetCDF restart that is mostly header is read") {
  NetcdfBuilder file("", "AMBERRESTART", "", 1, false);
  const Vector position{1, 2, 3};
  file.add_attribute(NC_GLOBAL, "history", std::string(2000, 'h'));
  file.add_variable("coordinates", NC_DOUBLE, {"atom", "spatial"}, "angstrom", position.data());
  CHECK(from_bytes(file.finish()).positions == std::vector{position});
}

TEST_CASE("a count in a NetCDF header that the file cannot back is refused") {
  const std::string bytes = bytes_of(random_restart(3, true, true, false), RestartFormat::netcdf);
  // Those of the dimensions, of a name's letters, of the atoms, of the attributes and of the title's letters.
  for (const std::size_t at : {std::size_t{12}, std::size_t{16}, bytes.find("atom") + 4,
                               bytes.find("title") - 8, bytes.find("title") + 12}) {
    CHECK_FALSE(error_of([&] { from_bytes(std::string(bytes).replace(at, 2, "\x7F\xFF")); }).empty());
  }
}

TEST_CASE("a restart cut off anywhere is refused, unless what is left is a whole restart") {
  const Restart restart = with_continuation(random_restart(7, true, true, true));
  const std::string netcdf = bytes_of(restart, RestartFormat::netcdf);
  CHECK(netcdf.starts_with("CDF\x02"));
  for (std::size_t size = 0; size < netcdf.size(); ++size) {
    CHECK_FALSE(error_of([&] { from_bytes(netcdf.substr(0, size)); }).empty());
  }
  const std::string ascii = bytes_of(restart, RestartFormat::ascii);
  for (std::size_t size = 0; size < ascii.size() - 1; ++size) {
    Restart left;
    if (!error_of([&] { left = from_bytes(ascii.substr(0, size)); }).empty()) continue;
    INFO(size);
    CHECK((left.positions == restart.positions && !left.box));
    CHECK((left.velocities.empty() || left.velocities == restart.velocities));
  }
}

TEST_CASE("bad ASCII restarts are refused with their line") {
  const std::string text =
      "\n    3\n   1.0000000   2.0000000   3.0000000   4.0000000   5.0000000   6.0000000\n"
      "   7.0000000   8.0000000   9.0000000\n"
      "  30.0000000  31.0000000  32.0000000  90.0000000  90.0000000 120.0000000\n";
  CHECK((from_bytes(text).box == Box{{30, 31, 32}, {90, 90, 120}}));
  CHECK((from_bytes(text.substr(0, text.size() - 37) + "\n").box == Box{{30, 31, 32}, {90, 90, 90}}));
  const std::string no_angles = replaced(replaced(text, " 90.0", "  0.0"), "120.0", "  0.0");
  CHECK((from_bytes(no_angles).box == Box{{30, 31, 32}, {90, 90, 90}}));
  for (const auto& each : Cases{{replaced(text, "   8.0000000", "************"), ":4: a value overflowed"},
                                {replaced(text, "   5.0000000", "         NaN"), ":3: 'NaN' is not a finite"},
                                {replaced(text, "    3\n", "2000000000\n"), "truncated"},
                                {replaced(text, "    3\n", "three\n"), ":2: 'three' is not an atom count"},
                                {replaced(text, "120.0", "185.0"), "is not a cell"}}) {
    check_holds(error_of([&] { from_bytes(each.first); }), each.second);
  }
}

TEST_CASE("NetCDF restarts from other programs are scaled and checked") {
  const auto image = [](const char* convention, double value, std::optional<double> scale_factor) {
    NetcdfBuilder file("", convention, "", 1, false);
    const std::array<float, 3> values = {static_cast<float>(value), 0, 0};
    file.add_variable("coordinates", NC_FLOAT, {"atom", "spatial"}, "angstrom", values.data());
    const int velocities = file.add_variable("velocities", NC_FLOAT, {"atom", "spatial"}, "", values.data());
    if (scale_factor) file.add_attribute(velocities, "scale_factor", *scale_factor);
    return file.finish();
  };
  CHECK(from_bytes(image("AMBERRESTART", 2, 20.455F)).velocities.at(0)[0] == 2);
  CHECK(from_bytes(image("AMBERRESTART", 2, 40.91)).velocities.at(0)[0] == Approx(4));
  CHECK(from_bytes(image("AMBERRESTART", 2, {})).velocities.at(0)[0] == Approx(2 / 20.455));
  for (const auto& each : Cases{{image("AMBERRESTART", NAN, {}), "value 1 of coordinates is not finite"},
                                {image("AMBERRESTART", NC_FILL_FLOAT, {}), "was never written"},
                                {image("AMBER", 2, {}), "is a trajectory"}}) {
    check_holds(error_of([&] { from_bytes(each.first); }), each.second);
  }
}

TEST_CASE("the continuation is dropped from an edited restart, and refused from a newer mdgpu") {
  const Restart restart = with_continuation(random_restart(3, true, true, false));
  const std::string bytes = bytes_of(restart, RestartFormat::netcdf);
  CHECK(from_bytes(replaced(bytes, big_endian(restart.time), big_endian(0.0))).continuation.has_value());
  for (const double value : {restart.positions[1][2], restart.velocities[2][0], restart.box->lengths[0]}) {
    Warnings warnings;
    const std::string edited = replaced(bytes, big_endian(value), big_endian(value + 1));
    CHECK_FALSE(read_restart(Scratch().file("restart", edited), warnings).continuation.has_value());
    CHECK(warnings.size() == 1);
  }
  check_holds(error_of([&] { from_bytes(replaced(bytes, big_endian(3.0), big_endian(4.0))); }),
              "format version 4");
}

TEST_CASE("a state that cannot be written leaves the earlier restart") {
  const Scratch scratch;
  const std::string path = scratch.file("restart", "earlier");
  Restart restart = random_restart(3, true, true, true);
  for (const double edge : {-999.9999999, 9999.9999999}) {
    restart.positions[2][1] = edge;
    CHECK((from_bytes(bytes_of(restart, RestartFormat::ascii)) == restart));
    restart.positions[2][1] = edge + std::copysign(6e-8, edge);
    CHECK_FALSE(fits_ascii(restart));
  }
  restart.positions[2] = {-1234.567891, 123456.78901, -99999.12345};  // which give up decimals
  CHECK((from_bytes(bytes_of(restart, RestartFormat::ascii)) == restart));
  restart.positions[2][1] = -1e10;
  check_holds(error_of([&] { write_restart(path, restart, RestartFormat::ascii); }), "overflows");
  restart.velocities[0][0] = NAN;
  check_holds(error_of([&] { write_restart(path, restart, RestartFormat::netcdf); }), "not finite");
  CHECK(read_file(path) == "earlier");
}

}  // namespace
}  // namespace mdgpu::io
