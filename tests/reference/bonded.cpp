// Bonds, angles, dihedrals and CMAP, written for clarity and not for speed.
#include "tests/reference/bonded.h"

#include <algorithm>
#include <span>

namespace mdgpu::reference {
namespace {

// With IUPAC's sign.
double torsion(const Points& x, const int* atoms) {
  const Point a = x[atoms[1]] - x[atoms[0]], b = x[atoms[2]] - x[atoms[1]], c = x[atoms[3]] - x[atoms[2]];
  return std::atan2(length(b) * dot(a, cross(b, c)), dot(cross(a, b), cross(b, c)));
}

// The periodic cubic spline through values that are evenly spaced from -π.
double spline(std::span<const double> values, double angle) {
  const int count = static_cast<int>(values.size());
  const auto wrap = [&](int k) { return (k + count) % count; };
  // The curvatures solve c[k-1] + 4 c[k] + c[k+1] = 6 Δ²y[k]. Each sweep halves the error or better.
  std::vector<double> curvature(count);
  for (int sweep = 0; sweep < 50; ++sweep)
    for (int k = 0; k < count; ++k) {
      const int before = wrap(k - 1), after = wrap(k + 1);
      const double bend = values[before] - 2 * values[k] + values[after];
      curvature[k] = (6 * bend - curvature[before] - curvature[after]) / 4;
    }
  const double place = (angle + pi) / (2 * pi) * count;
  const auto share = [&](int node) {
    const double t = 1 - std::abs(place - node);
    return t * values[wrap(node)] + (t * t * t - t) * curvature[wrap(node)] / 6;
  };
  return share(static_cast<int>(place)) + share(static_cast<int>(place) + 1);
}

}  // namespace

double energy_of(const io::Bond& bond, const Points& x) {
  return bond.k * std::pow(length(x[bond.atoms[0]] - x[bond.atoms[1]]) - bond.r0, 2);
}

double energy_of(const io::Angle& angle, const Points& x) {
  const auto [a, b, c] = angle.atoms;
  const double cosine = std::clamp(dot(unit(x[a] - x[b]), unit(x[c] - x[b])), -0.999, 0.999);
  return angle.k * std::pow(std::acos(cosine) - angle.theta0, 2);
}

double energy_of(const io::Dihedral& dihedral, const Points& x) {
  const double phase = std::abs(dihedral.phase - pi) <= 1e-3 ? pi : dihedral.phase;
  return dihedral.k * (1 + std::cos(dihedral.periodicity * torsion(x, dihedral.atoms.data()) - phase));
}

// CHARMM's, which is harmonic in the nearest image of the angle.
double energy_of(const io::Improper& improper, const Points& x) {
  return improper.k * std::pow(std::acos(std::cos(torsion(x, improper.atoms.data()) - improper.phi0)), 2);
}

// Amber's bicubic patches take their derivatives from splines, which makes them a spline of splines.
double energy_of(const io::CmapTerm& term, const io::CmapGrid& grid, const Points& x) {
  const double phi = torsion(x, &term.atoms[0]), psi = torsion(x, &term.atoms[1]);
  std::vector<double> along_phi(grid.resolution);
  for (int row = 0; row < grid.resolution; ++row)
    along_phi[row] = spline(std::span(grid.energies).subspan(row * grid.resolution, grid.resolution), psi);
  return spline(along_phi, phi);
}

}  // namespace mdgpu::reference
