// Amber's bonded energies, straight from their definitions. Units are Å, radians and kcal/mol.
#pragma once

#include "io/topology/parm7.h"
#include "tests/reference/geometry.h"

namespace mdgpu::reference {

double energy_of(const io::Bond& bond, const Points& x);
double energy_of(const io::Angle& angle, const Points& x);
double energy_of(const io::Dihedral& dihedral, const Points& x);
double energy_of(const io::Improper& improper, const Points& x);
double energy_of(const io::CmapTerm& term, const io::CmapGrid& grid, const Points& x);

}  // namespace mdgpu::reference
