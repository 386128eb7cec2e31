// The parsers, as functions of arbitrary bytes.
#include "tests/fuzz/targets.h"

#include <algorithm>
#include <map>

#include "io/coordinates/restart_formats.h"
#include "io/logs/mdout.h"
#include "io/mdin/cpin.h"
#include "io/mdin/disang.h"
#include "io/mdin/selection.h"
#include "io/topology/mask.h"

namespace mdgpu::io {
namespace {

constexpr int atom_count = 120;  // Enough for the atom numbers in our own DISANG files.

void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

template <typename Atoms>
void promise_below(const Atoms& atoms, int count) {
  promise(std::ranges::all_of(atoms, [&](int atom) { return atom >= 0 && atom < count; }),
          "an index is out of range");
}

struct Sample {
  Topology topology;
  std::vector<Vector> positions;

  Sample() {
    constexpr const char* names[] = {"N", "CA", "1HB", "C", "H5'", "C1*"};
    constexpr const char* residues[] = {"ALA", "WAT", "4YB", "Na+"};
    for (int atom = 0; atom < atom_count; ++atom) {
      if (atom % 5 == 0) topology.residues.push_back({residues[atom / 5 % 4], atom});
      topology.atom_names.push_back(names[atom % 6]);
      topology.atom_types.push_back(names[atom % 4]);
      topology.tree_names.push_back(atom % 2 == 0 ? "M" : "E");
      topology.atomic_numbers.push_back(atom % 9);
      topology.masses.push_back(atom % 13);
      positions.push_back({atom * 0.3, atom % 7 * 1.0, atom % 3 * 1.0});
    }
  }
};

const Sample sample;

void try_mdin(std::string_view bytes, Warnings& warnings) {
  const Mdin mdin = parse_mdin(bytes, "in", warnings);
  promise(mdin.minimises() || (mdin.dt > 0 && mdin.nstlim >= 0), "the run has no length");
  format_preamble({}, mdin, sample.topology, {});
  const Selections found = resolve_selections(mdin, sample.topology, sample.positions, warnings);
  for (const auto* groups : {&found.restrained, &found.moving, &found.unconstrained})
    for (const AtomGroup& group : *groups) promise_below(group.atoms, atom_count);
}

void try_mask(std::string_view bytes, Warnings& /*warnings*/) {
  const bool sound = mask_problem(bytes).empty();
  const std::vector<int> atoms = select_atoms(bytes, "in", sample.topology, sample.positions);
  promise(sound, "a mask of bad syntax selects atoms");
  promise(std::ranges::is_sorted(atoms), "the atoms do not rise");
  promise_below(atoms, atom_count);
}

void try_disang(std::string_view bytes, Warnings& warnings) {
  Mdin mdin;
  mdin.nstlim = 100;
  mdin.jar = static_cast<int>(bytes.size() % 2);
  for (const NmrRestraint& restraint : parse_disang(bytes, "rst", mdin, sample.topology, warnings)) {
    promise(restraint.sites.size() >= 2 && restraint.sites.size() <= (restraint.pair_weights.empty() ? 4 : 8),
            "a restraint has no geometry");
    promise(restraint.well.r1 <= restraint.well.r4 && restraint.steps.stair >= 1, "a well is inside out");
    for (const std::vector<int>& site : restraint.sites) promise_below(site, atom_count);
  }
}

void try_cpin(std::string_view bytes, Warnings& warnings) {
  const Cpin cpin = parse_cpin(bytes, "cpin", sample.topology, warnings);
  for (const TitratingResidue& residue : cpin.residues) {
    promise_below(std::array{residue.first_atom, residue.first_atom + residue.atom_count() - 1}, atom_count);
    promise_below(std::array{residue.state}, static_cast<int>(residue.states.size()));
  }
  const std::string written = format_cpin(cpin);
  promise(parse_cpin(written, "cpin", sample.topology, warnings).residues.size() == cpin.residues.size(),
          "a cpin does not read back");
}

void try_parm7(std::string_view bytes, Warnings& warnings) {
  const Topology topology = parse_parm7(bytes, "top", warnings);
  const auto check_terms = [&](const auto&... lists) {
    const auto check = [&](const auto& terms) {
      for (const auto& term : terms) promise_below(term.atoms, topology.atom_count());
    };
    (check(lists), ...);
  };
  check_terms(topology.bonds, topology.angles, topology.dihedrals, topology.cmap_terms,
              topology.urey_bradleys, topology.impropers);
  for (const auto& pair : topology.exclusions) promise_below(pair, topology.atom_count());
  promise_below(topology.lj_types, topology.lj_type_count);
  select_atoms(":*@/C | @%C* | :1@CA", "in", topology, {});
}

void try_rst7(std::string_view bytes, Warnings& warnings) {
  const Restart restart = parse_restart(std::string(bytes), "rst", warnings);
  promise(restart.velocities.empty() || restart.velocities.size() == restart.positions.size(),
          "there is not one velocity for each atom");
  const Restart again = parse_restart(format_netcdf_restart(restart, "rst"), "rst", warnings);
  promise(again.positions == restart.positions && again.velocities == restart.velocities &&
              again.box == restart.box && again.continuation == restart.continuation,
          "a restart does not read back as it was written");
}

}  // namespace

bool try_parser(std::string_view parser, std::string_view bytes) {
  static const std::map<std::string_view, void (*)(std::string_view, Warnings&)> parsers = {
      {"mdin", try_mdin}, {"mask", try_mask},   {"disang", try_disang},
      {"cpin", try_cpin}, {"parm7", try_parm7}, {"rst7", try_rst7}};
  try {
    Warnings warnings;
    parsers.at(parser)(bytes, warnings);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace mdgpu::io
