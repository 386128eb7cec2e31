// The non-bonded energy of a system without a box, in plain double precision, with the cases of the Born
// integral and the sums of the surface area as Amber defines them. The caller supplies the parameters.
#pragma once

#include <functional>

#include "io/topology/parm7.h"
#include "tests/reference/geometry.h"

namespace mdgpu::reference {

struct NonperiodicEnergies {
  double vdw = 0, coulomb = 0, born = 0, surface = 0;

  double total() const { return vdw + coulomb + born + surface; }
};

struct BornAtom {
  double offset_radius, screened_radius;
  double alpha, beta, gamma;  // all 0 for a radius that is not rescaled
};

struct SurfaceAtom {
  double radius;                        // with the probe's; 0 for an atom that takes no part
  double whole, pair, triple, product;  // kcal/mol for the whole sphere, and per Å² or Å⁴ of each overlap
};

struct NonperiodicModel {
  io::Topology topology;
  double cutoff, born_cutoff, inner_dielectric, outer_dielectric, salt;
  std::vector<BornAtom> born = {};        // empty in vacuum
  std::vector<SurfaceAtom> surface = {};  // may be empty
  // The position and height of the peak of the neck that the second atom makes for the first. May be empty.
  std::function<std::array<double, 2>(int, int)> neck = {};

  NonperiodicEnergies energies(const Points& x) const;
};

}  // namespace mdgpu::reference
