// Turns the sections of a parm7 file into a Topology, checking every count and index on the way.
#include "io/topology/parm7.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/common/text.h"
#include "io/topology/elements.h"
#include "io/topology/parm7_sections.h"

namespace mdgpu::io {
namespace {

// Indices into the section POINTERS, under Amber's names.
enum Pointer {
  natom = 0,
  ntypes = 1,
  nbonh = 2,
  ntheth = 4,
  nphih = 6,
  nparm = 9,
  nnb = 10,
  nres = 11,
  nbona = 12,
  ntheta = 13,
  nphia = 14,
  numbnd = 15,
  numang = 16,
  nptra = 17,
  natyp = 18,
  nphb = 19,
  ifpert = 20,
  ifbox = 27,
  ifcap = 29,
  numextra = 30
};

// A section of integers that point into other sections.
class IndexList {
 public:
  IndexList(const Parm7Sections& sections, std::string name, std::int64_t count)
      : sections_(sections), name_(std::move(name)), values_(sections.integers(name_, count)) {}

  std::int64_t size() const { return std::ssize(values_); }
  int operator[](std::int64_t at) const { return values_[at]; }
  const std::vector<int>& values() const { return values_; }

  void require(bool valid, std::int64_t at, std::string_view fault) const {
    if (valid) return;
    throw Error(sections_.where(name_, at), "{} in {} {}; build the topology again", values_[at], name_,
                fault);
  }

  // Converts an entry that counts from 1 to an index from 0, and checks it against `count`.
  int index(std::int64_t at, std::int64_t count) const {
    require(values_[at] >= 1 && values_[at] <= count, at, "is out of range");
    return values_[at] - 1;
  }

  // Bonded terms store three times each atom's index, and use the signs as flags.
  template <std::size_t Count>
  std::array<int, Count> atoms(std::int64_t first, int atom_count) const {
    std::array<int, Count> atoms{};
    for (std::size_t i = 0; i < Count; ++i) {
      const int stored = std::abs(values_[first + i]);
      atoms[i] = stored / 3;
      require(stored % 3 == 0 && atoms[i] < atom_count, first + i, "is not three times an atom's index");
      require(std::count(atoms.begin(), atoms.begin() + i, atoms[i]) == 0, first + i,
              "names an atom twice in one term");
    }
    return atoms;
  }

 private:
  const Parm7Sections& sections_;
  std::string name_;
  std::vector<int> values_;
};

class TopologyReader {
 public:
  TopologyReader(std::string_view text, const std::string& path, Warnings& warnings)
      : sections_(text, path), path_(path), warnings_(warnings) {}

  Topology read() {
    if (sections_.is_unlabelled()) {
      sections_.label_next("TITLE", "(20a4)", 1);
      sections_.label_next("POINTERS", "(12I6)", 30);
    }
    read_pointers();
    refuse_unbuilt_features();
    if (sections_.is_unlabelled()) label_old_format();
    read_atoms();
    read_optional_atom_data();
    read_residues();
    read_lennard_jones();
    read_bonds();
    read_angles();
    read_dihedrals();
    read_exclusions();
    read_cmap();
    read_urey_bradleys();
    read_impropers();
    if (topology_.ifbox > 0) read_molecules();
    return std::move(topology_);
  }

 private:
  std::int64_t count(Pointer pointer) const {
    return pointer < std::ssize(topology_.pointers) ? topology_.pointers[pointer] : 0;
  }

  void require(bool valid, std::string_view section, std::string_view fault) const {
    if (!valid) throw Error(sections_.where(section), "{} {}; build the topology again", section, fault);
  }

  void read_pointers() {
    const IndexList pointers(sections_, "POINTERS", Parm7Sections::any_count);
    require(pointers.size() > ifcap, "POINTERS", "holds fewer than 30 values");
    for (std::int64_t i = 0; i < pointers.size(); ++i) pointers.require(pointers[i] >= 0, i, "is negative");
    pointers.require(pointers[natom] > 0, natom, "is NATOM, so there are no atoms");
    pointers.require(pointers[ifbox] <= 3, ifbox, "is not a kind of box (IFBOX)");
    topology_.pointers = pointers.values();
    topology_.ifbox = count(ifbox);
    topology_.numextra = count(numextra);
    topology_.has_cap = count(ifcap) != 0;
    if (sections_.has("TITLE")) topology_.title = sections_.first_line("TITLE");
    if (sections_.has("CTITLE")) topology_.title = sections_.first_line("CTITLE");
    topology_.is_chamber = sections_.has("CTITLE") || sections_.has_any_starting("CHARMM_UREY_BRADLEY") ||
                           sections_.has_any_starting("CHARMM_IMPROPER");
  }

  void label_old_format() {
    const auto label = [&](std::string_view format, std::string_view names, std::int64_t length) {
      for (const std::string_view name : split_words(names)) sections_.label_next(name, format, length);
    };
    constexpr std::string_view words = "(20a4)", integers = "(12I6)", reals = "(5E16.8)";
    label(words, "ATOM_NAME", count(natom));
    label(reals, "CHARGE MASS", count(natom));
    label(integers, "ATOM_TYPE_INDEX NUMBER_EXCLUDED_ATOMS", count(natom));
    label(integers, "NONBONDED_PARM_INDEX", count(ntypes) * count(ntypes));
    label(words, "RESIDUE_LABEL", count(nres));
    label(integers, "RESIDUE_POINTER", count(nres));
    label(reals, "BOND_FORCE_CONSTANT BOND_EQUIL_VALUE", count(numbnd));
    label(reals, "ANGLE_FORCE_CONSTANT ANGLE_EQUIL_VALUE", count(numang));
    label(reals, "DIHEDRAL_FORCE_CONSTANT DIHEDRAL_PERIODICITY DIHEDRAL_PHASE", count(nptra));
    label(reals, "SOLTY", count(natyp));
    label(reals, "LENNARD_JONES_ACOEF LENNARD_JONES_BCOEF", count(ntypes) * (count(ntypes) + 1) / 2);
    label(integers, "BONDS_INC_HYDROGEN", 3 * count(nbonh));
    label(integers, "BONDS_WITHOUT_HYDROGEN", 3 * count(nbona));
    label(integers, "ANGLES_INC_HYDROGEN", 4 * count(ntheth));
    label(integers, "ANGLES_WITHOUT_HYDROGEN", 4 * count(ntheta));
    label(integers, "DIHEDRALS_INC_HYDROGEN", 5 * count(nphih));
    label(integers, "DIHEDRALS_WITHOUT_HYDROGEN", 5 * count(nphia));
    label(integers, "EXCLUDED_ATOMS_LIST", count(nnb));
    label(reals, "HBOND_ACOEF HBOND_BCOEF HBCUT", count(nphb));
    label(words, "AMBER_ATOM_TYPE TREE_CHAIN_CLASSIFICATION", count(natom));
    label(integers, "JOIN_ARRAY IROTAT", count(natom));
    if (count(ifbox) == 0) return;
    label(integers, "SOLVENT_POINTERS", 3);
    label(integers, "ATOMS_PER_MOLECULE", sections_.integers("SOLVENT_POINTERS", 3)[1]);
  }

  void refuse_unbuilt_features() const {
    const auto refuse_if = [&](bool present, std::string_view feature) {
      if (!present) return;
      throw Error(path_,
                  "the topology uses {}, which mdgpu cannot compute; build it with another force field",
                  feature);
    };
    refuse_if(sections_.has_any_starting("AMOEBA_"), "the AMOEBA force field");
    refuse_if(sections_.has("LENNARD_JONES_DCOEF"), "the pairwise 12-6-4 potential (LENNARD_JONES_DCOEF)");
    refuse_if((sections_.has("IPOL") && sections_.integers("IPOL", 1)[0] != 0) ||
                  sections_.has_any_starting("POL_GAUSS_"),
              "a polarisable force field (IPOL)");
    refuse_if(count(ifpert) != 0, "perturbation data (IFPERT)");
    refuse_if(count(nparm) == 1 || sections_.has_any_starting("LES_"), "locally enhanced sampling (LES)");
  }

  void read_atoms() {
    topology_.charges = sections_.reals("CHARGE", count(natom));
    topology_.masses = sections_.reals("MASS", count(natom));
    topology_.atom_names = Names(sections_.names("ATOM_NAME", count(natom)));
    topology_.atom_types = Names(sections_.names("AMBER_ATOM_TYPE", count(natom)));
    const IndexList types(sections_, "ATOM_TYPE_INDEX", count(natom));
    for (int atom = 0; atom < count(natom); ++atom) {
      topology_.lj_types.push_back(types.index(atom, count(ntypes)));
      if (topology_.masses[atom] < 0) {
        throw Error(sections_.where("MASS", atom), "atom {} has a negative MASS; build the topology again",
                    atom + 1);
      }
    }
  }

  void read_optional_atom_data() {
    std::vector<int>& numbers = topology_.atomic_numbers;
    numbers = sections_.has("ATOMIC_NUMBER") ? sections_.integers("ATOMIC_NUMBER", count(natom))
                                             : std::vector<int>(count(natom));
    for (int atom = 0; atom < count(natom); ++atom) {
      if (numbers[atom] <= 0)
        numbers[atom] = guess_atomic_number(topology_.atom_names[atom], topology_.masses[atom]);
    }
    if (const char* name = "TREE_CHAIN_CLASSIFICATION"; sections_.has(name)) {
      // Whole lines of these may be blank, and no physics depends on them.
      std::vector<std::string> names = sections_.names(name, Parm7Sections::any_count);
      names.resize(count(natom));
      topology_.tree_names = Names(names);
    }
    if (sections_.has("RADII")) topology_.radii = sections_.reals("RADII", count(natom));
    if (sections_.has("SCREEN")) topology_.screen = sections_.reals("SCREEN", count(natom));
  }

  void read_residues() {
    const IndexList starts(sections_, "RESIDUE_POINTER", count(nres));
    require(starts.size() > 0, "RESIDUE_POINTER", "is empty");
    const std::vector<std::string> names = sections_.names("RESIDUE_LABEL", count(nres));
    for (std::int64_t i = 0; i < starts.size(); ++i) {
      starts.require(i == 0 ? starts[i] == 1 : starts[i] > starts[i - 1], i, "is out of order");
      topology_.residues.push_back({names[i], starts.index(i, count(natom))});
    }
    // Only masks use these two sections, and programs that add solvent leave them too short. Residue numbers
    // past 9999 may not fit their field.
    if (sections_.has("RESIDUE_CHAINID")) {
      topology_.chain_ids = sections_.names("RESIDUE_CHAINID", Parm7Sections::any_count);
      topology_.chain_ids.resize(count(nres));
    }
    if (sections_.has("RESIDUE_NUMBER")) {
      for (const std::string& number : sections_.names("RESIDUE_NUMBER", Parm7Sections::any_count))
        topology_.residue_numbers.push_back(parse_integer(number).value_or(INT32_MIN));
      topology_.residue_numbers.resize(count(nres), INT32_MIN);
    }
  }

  void read_lennard_jones() {
    const std::int64_t types = count(ntypes), pairs = types * (types + 1) / 2;
    const IndexList entries(sections_, "NONBONDED_PARM_INDEX", types * types);
    for (std::int64_t row = 0; row < types; ++row) {
      for (std::int64_t column = 0; column < types; ++column) {
        const std::int64_t at = row * types + column;
        entries.require(entries[at] == entries[column * types + row], at, "makes the table asymmetric");
      }
    }
    const auto table = [&](std::string_view name) {
      const std::vector<double> stored = sections_.reals(name, pairs);
      std::vector<double> square(entries.size());
      for (std::int64_t at = 0; at < entries.size(); ++at) {
        // A negative entry selects a 10-12 term. Water topologies have them, with zero coefficients.
        if (entries[at] >= 0) square[at] = stored[entries.index(at, pairs)];
      }
      return square;
    };
    topology_.lj_type_count = types;
    topology_.lj_a = table("LENNARD_JONES_ACOEF");
    topology_.lj_b = table("LENNARD_JONES_BCOEF");
    if (sections_.has("LENNARD_JONES_CCOEF")) topology_.lj_c = table("LENNARD_JONES_CCOEF");
    if (topology_.is_chamber || sections_.has_any_starting("LENNARD_JONES_14_")) {
      topology_.lj14_a = table("LENNARD_JONES_14_ACOEF");
      topology_.lj14_b = table("LENNARD_JONES_14_BCOEF");
    }
    if (count(nphb) == 0) return;
    for (const char* name : {"HBOND_ACOEF", "HBOND_BCOEF"}) {
      const std::vector<double> coefficients = sections_.reals(name, count(nphb));
      if (std::count(coefficients.begin(), coefficients.end(), 0.0) == count(nphb)) continue;
      throw Error(sections_.where(name),
                  "the topology uses non-zero 10-12 hydrogen-bond terms, which mdgpu cannot compute; "
                  "build it with another force field");
    }
  }

  // Calls add(list, offset, atoms, parameter index, has hydrogen) for the terms of both lists of a kind.
  template <std::size_t Atoms, typename Add>
  void for_each_term(const std::string& kind, Pointer with_hydrogen, Pointer without, Pointer parameters,
                     auto& terms, const Add& add) const {
    for (const bool hydrogen : {true, false}) {
      const IndexList list(sections_, kind + (hydrogen ? "_INC_HYDROGEN" : "_WITHOUT_HYDROGEN"),
                           count(hydrogen ? with_hydrogen : without) * (Atoms + 1));
      terms.reserve(terms.size() + list.size() / (Atoms + 1));
      for (std::int64_t at = 0; at < list.size(); at += Atoms + 1) {
        add(list, at, list.atoms<Atoms>(at, count(natom)), list.index(at + Atoms, count(parameters)),
            hydrogen);
      }
    }
  }

  void read_bonds() {
    const std::vector<double> k = sections_.reals("BOND_FORCE_CONSTANT", count(numbnd));
    const std::vector<double> r0 = sections_.reals("BOND_EQUIL_VALUE", count(numbnd));
    for_each_term<2>("BONDS", nbonh, nbona, numbnd, topology_.bonds,
                     [&](auto&, auto, auto atoms, int type, bool hydrogen) {
                       topology_.bonds.push_back({atoms, k[type], r0[type], hydrogen});
                     });
  }

  void read_angles() {
    const std::vector<double> k = sections_.reals("ANGLE_FORCE_CONSTANT", count(numang));
    const std::vector<double> theta0 = sections_.reals("ANGLE_EQUIL_VALUE", count(numang));
    for_each_term<3>("ANGLES", ntheth, ntheta, numang, topology_.angles,
                     [&](auto&, auto, auto atoms, int type, bool hydrogen) {
                       topology_.angles.push_back({atoms, k[type], theta0[type], hydrogen});
                     });
  }

  std::vector<double> scale_factors(std::string_view name, double fallback) const {
    if (sections_.has(name)) return sections_.reals(name, count(nptra));
    warnings_.push_back(fmt::format("{}: there is no {} section, so Amber's default of {:.1f} is used", path_,
                                    name, fallback));
    std::vector<double> factors(count(nptra), fallback);
    return factors;
  }

  void read_dihedrals() {
    const std::vector<double> k = sections_.reals("DIHEDRAL_FORCE_CONSTANT", count(nptra));
    const std::vector<double> periodicity = sections_.reals("DIHEDRAL_PERIODICITY", count(nptra));
    const std::vector<double> phase = sections_.reals("DIHEDRAL_PHASE", count(nptra));
    const std::vector<double> scee = scale_factors("SCEE_SCALE_FACTOR", 1.2);
    const std::vector<double> scnb = scale_factors("SCNB_SCALE_FACTOR", 2.0);
    const auto add = [&](const IndexList& list, std::int64_t at, std::array<int, 4> atoms, int type,
                         bool hydrogen) {
      bool has_14_pair = list[at + 2] >= 0 && list[at + 3] >= 0;
      list.require(!has_14_pair || (scee[type] >= 0 && scnb[type] >= 0), at + 4,
                   "gives a 1-4 pair a negative SCEE or SCNB scale factor");
      // A negative periodicity says that the next parameters are one more term on the same atoms.
      for (;; ++type, has_14_pair = false) {
        topology_.dihedrals.push_back({atoms, k[type], std::abs(periodicity[type]), phase[type], scee[type],
                                       scnb[type], has_14_pair, hydrogen});
        if (periodicity[type] >= 0) break;
        list.require(type + 1 < count(nptra), at + 4, "starts a chain of terms that never ends");
      }
    };
    for_each_term<4>("DIHEDRALS", nphih, nphia, nptra, topology_.dihedrals, add);
  }

  void read_exclusions() {
    const IndexList counts(sections_, "NUMBER_EXCLUDED_ATOMS", count(natom));
    const IndexList partners(sections_, "EXCLUDED_ATOMS_LIST", count(nnb));
    topology_.exclusions.reserve(partners.size());
    std::int64_t at = 0;
    for (int atom = 0; atom < counts.size(); ++atom) {
      counts.require(counts[atom] >= 0 && counts[atom] <= partners.size() - at, atom,
                     "reaches outside EXCLUDED_ATOMS_LIST");
      for (const std::int64_t end = at + counts[atom]; at < end; ++at) {
        if (partners[at] == 0) continue;  // The placeholder of an atom with no exclusions.
        const int partner = partners.index(at, count(natom));
        partners.require(partner != atom, at, "excludes an atom from itself");
        topology_.exclusions.push_back({std::min(atom, partner), std::max(atom, partner)});
      }
    }
  }

  void read_cmap() {
    const std::string prefix = sections_.has_any_starting("CHARMM_CMAP_") ? "CHARMM_CMAP_" : "CMAP_";
    if (!sections_.has_any_starting(prefix)) return;
    const IndexList counts(sections_, prefix + "COUNT", 2);
    for (const int at : {0, 1}) counts.require(counts[at] >= 0, at, "is negative");
    const IndexList resolutions(sections_, prefix + "RESOLUTION", counts[1]);
    for (int grid = 0; grid < resolutions.size(); ++grid) {
      const int side = resolutions[grid];
      resolutions.require(side >= 3, grid, "is too coarse to interpolate");
      const std::string name = fmt::format("{}PARAMETER_{:02}", prefix, grid + 1);
      topology_.cmap_grids.push_back({side, sections_.reals(name, std::int64_t{side} * side)});
    }
    const IndexList terms(sections_, prefix + "INDEX", std::int64_t{6} * counts[0]);
    for (std::int64_t at = 0; at < terms.size(); at += 6) {
      CmapTerm& term = topology_.cmap_terms.emplace_back();
      for (int i = 0; i < 5; ++i) term.atoms[i] = terms.index(at + i, count(natom));
      term.grid = terms.index(at + 5, resolutions.size());
    }
  }

  // Calls add(atoms, force constant, rest value) for each of CHARMM's harmonic terms of one kind.
  template <std::size_t Atoms, typename Add>
  void for_each_charmm_term(const std::string& list_name, std::int64_t terms, std::string_view constant_name,
                            std::string_view rest_name, int types, const Add& add) const {
    require(terms >= 0 && types >= 0, list_name, "has a negative count");
    const IndexList list(sections_, list_name, terms * (Atoms + 1));
    const std::vector<double> k = sections_.reals(constant_name, types),
                              rest = sections_.reals(rest_name, types);
    for (std::int64_t at = 0; at < list.size(); at += Atoms + 1) {
      std::array<int, Atoms> atoms{};
      for (std::size_t i = 0; i < Atoms; ++i) {
        atoms[i] = list.index(at + i, count(natom));
        list.require(std::count(atoms.begin(), atoms.begin() + i, atoms[i]) == 0, at + i,
                     "names an atom twice in one term");
      }
      const int type = list.index(at + Atoms, types);
      add(atoms, k[type], rest[type]);
    }
  }

  void read_urey_bradleys() {
    if (!topology_.is_chamber) return;
    const std::string name = "CHARMM_UREY_BRADLEY";
    const std::vector<int> counts = sections_.integers(name + "_COUNT", 2);
    for_each_charmm_term<2>(name, counts[0], name + "_FORCE_CONSTANT", name + "_EQUIL_VALUE", counts[1],
                            [&](auto atoms, double k, double r0) {
                              topology_.urey_bradleys.push_back({atoms, k, r0});
                            });
  }

  // Amber reads the phase in radians, although the file's comment says degrees.
  void read_impropers() {
    if (!topology_.is_chamber) return;
    for_each_charmm_term<4>("CHARMM_IMPROPERS", sections_.integers("CHARMM_NUM_IMPROPERS", 1)[0],
                            "CHARMM_IMPROPER_FORCE_CONSTANT", "CHARMM_IMPROPER_PHASE",
                            sections_.integers("CHARMM_NUM_IMPR_TYPES", 1)[0],
                            [&](auto atoms, double k, double phi0) {
                              topology_.impropers.push_back({atoms, k, phi0});
                            });
  }

  // ParmEd has been seen to miscount extra points here. That need not be fatal, since the molecules can also
  // be found from the bonds.
  void read_molecules() {
    const std::vector<int> sizes = sections_.integers("ATOMS_PER_MOLECULE", Parm7Sections::any_count);
    if (std::ranges::all_of(sizes, [](int size) { return size > 0; }) &&
        std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}) == count(natom)) {
      topology_.atoms_per_molecule = sizes;
    } else {
      // In a complete file, the box comes next.
      require(sections_.has("BOX_DIMENSIONS"), "ATOMS_PER_MOLECULE",
              "does not add up to NATOM, and the file seems truncated there");
      warnings_.push_back(
          sections_.where("ATOMS_PER_MOLECULE") +
          ": ATOMS_PER_MOLECULE does not add up to NATOM, so molecules are found from the bonds");
    }
  }

  Parm7Sections sections_;
  const std::string& path_;
  Warnings& warnings_;
  Topology topology_;
};

}  // namespace

Topology parse_parm7(std::string_view text, const std::string& path, Warnings& warnings) {
  return TopologyReader(text, path, warnings).read();
}

}  // namespace mdgpu::io
