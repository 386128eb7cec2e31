// Sums over all pairs, and for the surface over all triples.
#include "tests/reference/solvent.h"

#include <algorithm>
#include <set>

namespace mdgpu::reference {
namespace {

using std::log;
using std::pow;

double sphere_integral(double r, double a, double s, double limit) {
  if (r > limit - s)
    return (1 + 2 * r / (r - s) + (r * r - 4 * limit * r - s * s) / (limit * limit) +
            2 * log((r - s) / limit)) /
           (8 * r);
  if (const double w = s * s / (r * r); r > 4 * s)
    return pow(s, 3) / pow(r, 4) * (1.0 / 3 + w * (2.0 / 5 + w * (3.0 / 7 + w * (4.0 / 9 + w * 5 / 11))));
  if (r > a + s) return (s / (r * r - s * s) + log((r - s) / (r + s)) / (2 * r)) / 2;
  if (r > std::abs(a - s))
    return ((2 - (r * r + a * a - s * s) / (2 * a * r)) / a - 1 / (r + s) + log(a / (r + s)) / r) / 4;
  return a < s ? (s / (r * r - s * s) + 2 / a + log((s - r) / (s + r)) / (2 * r)) / 2 : 0;
}

double born_radius(const NonperiodicModel& model, const Points& x, int i) {
  const BornAtom& own = model.born[i];
  const std::vector<double>& radii = model.topology.radii;
  double integral = 0;
  for (int j = 0; j < std::ssize(x); ++j) {
    const double r = length(x[i] - x[j]), s = model.born[j].screened_radius;
    if (j == i || r > model.born_cutoff + s) continue;
    integral += sphere_integral(r, own.offset_radius, s, model.born_cutoff);
    if (!model.neck || r > radii[i] + radii[j] + 6.8) continue;
    const auto [peak, height] = model.neck(i, j);
    integral += height / (1 + pow(r - peak, 2) + 0.3 * pow(r - peak, 6));
  }
  const double psi = own.offset_radius * integral;
  const double rescaled =
      std::tanh(own.alpha * psi - own.beta * psi * psi + own.gamma * pow(psi, 3)) / radii[i];
  const double inverse = 1 / own.offset_radius - (own.alpha == 0 ? integral : rescaled);
  return inverse < 0 ? 30 : 1 / inverse;
}

double born_energy(const NonperiodicModel& model, const Points& x) {
  const double kappa = 0.73 * std::sqrt(0.10806 * model.salt);
  const std::vector<double>& charges = model.topology.charges;
  std::vector<double> radii(model.born.size());
  for (int i = 0; i < std::ssize(radii); ++i) radii[i] = born_radius(model, x, i);
  double energy = 0;
  for (size_t i = 0; i < radii.size(); ++i)
    for (size_t j = 0; j < radii.size(); ++j) {
      const double r = length(x[i] - x[j]), product = radii[i] * radii[j];
      if (r > model.cutoff) continue;
      const double f = std::sqrt(r * r + product * std::exp(-r * r / (4 * product)));
      energy -= charges[i] * charges[j] *
                (1 / model.inner_dielectric - std::exp(-kappa * f) / model.outer_dielectric) / (2 * f);
    }
  return energy;
}

double surface_energy(const std::vector<SurfaceAtom>& atoms, const Points& x) {
  const auto touch = [&](size_t i, size_t j) {
    const double a = atoms[i].radius, b = atoms[j].radius;
    return i != j && a > 0 && b > 0 && length(x[i] - x[j]) < a + b;
  };
  const auto cap = [&](size_t i, size_t j) {
    const double a = atoms[i].radius, b = atoms[j].radius, r = length(x[i] - x[j]);
    return pi * a * (2 * a - r - (a * a - b * b) / r);
  };
  double energy = 0;
  for (size_t i = 0; i < atoms.size(); ++i) {
    energy += atoms[i].whole;
    for (size_t j = 0; j < atoms.size(); ++j) {
      if (!touch(i, j)) continue;
      energy += atoms[i].pair * cap(i, j);
      for (size_t k = 0; k < atoms.size(); ++k)
        if (touch(i, k) && touch(j, k))
          energy += (atoms[i].triple + atoms[i].product * cap(i, j)) * cap(j, k);
    }
  }
  return energy;
}

}  // namespace

NonperiodicEnergies NonperiodicModel::energies(const Points& x) const {
  NonperiodicEnergies sums{.born = born_energy(*this, x), .surface = surface_energy(surface, x)};
  const std::set excluded(topology.exclusions.begin(), topology.exclusions.end());
  for (int j = 0; j < std::ssize(x); ++j)
    for (int i = 0; i < j; ++i) {
      const double r = length(x[i] - x[j]);
      if (r > cutoff || excluded.contains({i, j})) continue;
      const int types = topology.lj_types[i] * topology.lj_type_count + topology.lj_types[j];
      sums.vdw += topology.lj_a[types] / pow(r, 12) - topology.lj_b[types] / pow(r, 6);
      sums.coulomb += topology.charges[i] * topology.charges[j] / (inner_dielectric * r);
    }
  return sums;
}

}  // namespace mdgpu::reference
