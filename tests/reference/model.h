// Amber's periodic energy in plain double precision: all pairs and images, and Ewald's sum without a mesh.
// Units are Å and kcal/mol, and molecules must be whole.
#pragma once

#include <map>
#include <set>

#include "io/topology/parm7.h"
#include "tests/reference/geometry.h"

namespace mdgpu::reference {

struct Energies {
  double bond = 0, angle = 0, dihedral = 0, cmap = 0, urey_bradley = 0, improper = 0, vdw_14 = 0,
         coulomb_14 = 0;
  double dispersion = 0, tail = 0;
  double direct = 0, reciprocal = 0, excluded = 0, self = 0, plasma = 0;

  double vdw() const { return dispersion + tail; }
  double coulomb() const { return direct + reciprocal + excluded + self + plasma; }
  double total() const {
    return bond + angle + dihedral + cmap + urey_bradley + improper + vdw_14 + coulomb_14 + vdw() + coulomb();
  }
};

// Atom i, and the image of atom j that lies this many cells away.
struct Pair {
  int i, j;
  Point cells;

  Point offset(const Points& x, const Lattice& lattice) const { return x[j] + lattice.at(cells) - x[i]; }
};

class Model {
 public:
  Model(io::Topology topology, double cutoff, double ewald_coefficient);

  // Moves the extra points of four- and five-site water to where their atoms put them.
  Points with_extra_points(Points x) const;
  // All that are nearer than the range and not excluded.
  std::vector<Pair> pairs(const Points& x, const Lattice& lattice, double range) const;
  // -dE/dr of Lennard-Jones and the direct Ewald term.
  double repulsion(const Pair& pair, double distance) const;

  Energies energies(const Points& x, const Lattice& lattice) const;
  // These two are central differences. They keep the same pairs on both sides, so that none crosses the
  // cutoff, where the energy jumps.
  Points forces(const Points& x, const Lattice& lattice) const;
  // dE/d(ln L), with molecules moved rigidly by their centres of mass.
  double scaling_derivative(const Points& x, const Lattice& lattice) const;

 private:
  using Atoms = std::array<int, 2>;

  Energies energies(const Points& atoms, const Lattice& lattice, const std::vector<Pair>& pairs) const;
  double lennard_jones(int i, int j, double distance) const;
  double reciprocal_sum(const Points& x, const Lattice& lattice) const;
  int type_pair(int i, int j) const;

  io::Topology topology_;  // neutralised, and without the bonds to extra points
  double cutoff_, beta_;
  std::map<int, std::vector<io::Bond>> extra_points_;  // by owner, which is each bond's first atom
  std::set<Atoms> excluded_;
  std::map<Atoms, io::Dihedral> pairs_14_;
};

}  // namespace mdgpu::reference
