// The sums of the reference energy, and its derivatives by finite differences.
#include "tests/reference/model.h"

#include <complex>
#include <numeric>

#include "tests/reference/bonded.h"

namespace mdgpu::reference {
namespace {

// Balances rounding, 1e-16 E / step, against truncation, step² E''' / 6: both are near 1e-7.
constexpr double kStep = 1e-5;

std::array<int, 2> ordered(int a, int b) { return {std::min(a, b), std::max(a, b)}; }
double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

}  // namespace

Model::Model(io::Topology topology, double cutoff, double ewald_coefficient)
    : topology_(std::move(topology)), cutoff_(cutoff), beta_(ewald_coefficient) {
  if (const double net = sum_of(topology_.charges); std::abs(net) < 0.01 * 18.2223)
    for (double& charge : topology_.charges) charge -= net / topology_.atom_count();

  const auto is_extra = [&](int atom) { return topology_.atom_types[atom] == "EP"; };
  const auto holds_extra = [&](const io::Bond& b) { return is_extra(b.atoms[0]) || is_extra(b.atoms[1]); };
  std::vector<std::vector<int>> sites(topology_.atom_count());  // each atom, with its extra points
  for (int atom = 0; atom < topology_.atom_count(); ++atom) sites[atom] = {atom};
  for (io::Bond bond : topology_.bonds) {
    if (!holds_extra(bond)) continue;
    if (is_extra(bond.atoms[0])) std::swap(bond.atoms[0], bond.atoms[1]);
    extra_points_[bond.atoms[0]].push_back(bond);
    sites[bond.atoms[0]].push_back(bond.atoms[1]);
  }
  std::erase_if(topology_.bonds, holds_extra);

  const auto exclude = [&](int a, int b) {
    for (const int i : sites[a])
      for (const int j : sites[b])
        if (i != j) excluded_.insert(ordered(i, j));
  };
  for (int atom = 0; atom < topology_.atom_count(); ++atom) exclude(atom, atom);
  for (const io::Bond& bond : topology_.bonds) exclude(bond.atoms[0], bond.atoms[1]);
  for (const io::Angle& angle : topology_.angles) exclude(angle.atoms[0], angle.atoms[2]);
  for (const io::Dihedral& dihedral : topology_.dihedrals) {
    exclude(dihedral.atoms[0], dihedral.atoms[3]);
    if (dihedral.has_14_pair) pairs_14_.try_emplace(ordered(dihedral.atoms[0], dihedral.atoms[3]), dihedral);
  }
}

Points Model::with_extra_points(Points x) const {
  for (const auto& [owner, points] : extra_points_) {
    Points arms;
    for (const io::Bond& bond : topology_.bonds)
      if (const auto [a, b] = bond.atoms; a == owner || b == owner)
        arms.push_back(unit(x[a + b - owner] - x[owner]));
    const Point along = unit(arms[0] + arms[1]) * -1, across = cross(along, unit(arms[1] - arms[0]));
    double angle = points.size() == 1 ? pi : 54.735 * pi / 180;
    for (const io::Bond& point : points) {
      x[point.atoms[1]] = x[owner] + (along * std::cos(angle) + across * std::sin(angle)) * point.r0;
      angle = -angle;
    }
  }
  return x;
}

std::vector<Pair> Model::pairs(const Points& x, const Lattice& lattice, double range) const {
  const std::array normals{lattice.reciprocal(0), lattice.reciprocal(1), lattice.reciprocal(2)};
  const std::array reach{range * length(normals[0]), range * length(normals[1]), range * length(normals[2])};
  std::vector<Pair> found;
  for (int i = 0; i < topology_.atom_count(); ++i)
    for (int j = i + 1; j < topology_.atom_count(); ++j) {
      // An image in range is also in range of each of the three planes through atom i.
      std::array<int, 3> low{}, high{};
      for (int k = 0; k < 3; ++k) {
        low[k] = static_cast<int>(std::ceil(dot(x[i] - x[j], normals[k]) - reach[k]));
        high[k] = static_cast<int>(std::floor(dot(x[i] - x[j], normals[k]) + reach[k]));
      }
      for (int a = low[0]; a <= high[0]; ++a)
        for (int b = low[1]; b <= high[1]; ++b)
          for (int c = low[2]; c <= high[2]; ++c)
            if (const Pair pair{i, j, {1.0 * a, 1.0 * b, 1.0 * c}};
                length(pair.offset(x, lattice)) < range &&
                (a != 0 || b != 0 || c != 0 || !excluded_.contains({i, j})))
              found.push_back(pair);
    }
  return found;
}

int Model::type_pair(int i, int j) const {
  return topology_.lj_types[i] * topology_.lj_type_count + topology_.lj_types[j];
}

double Model::lennard_jones(int i, int j, double distance) const {
  const double inverse6 = std::pow(distance, -6);
  return (topology_.lj_a[type_pair(i, j)] * inverse6 - topology_.lj_b[type_pair(i, j)]) * inverse6;
}

double Model::repulsion(const Pair& pair, double distance) const {
  const int types = type_pair(pair.i, pair.j);
  const double inverse6 = std::pow(distance, -6), z = beta_ * distance;
  const double screening = std::erfc(z) + 2 * z * std::exp(-z * z) / std::sqrt(pi);
  return ((12 * topology_.lj_a[types] * inverse6 - 6 * topology_.lj_b[types]) * inverse6 +
          topology_.charges[pair.i] * topology_.charges[pair.j] * screening / distance) /
         distance;
}

// 1/(2πV) Σ exp(-π²m²/β²)/m² |S(m)|², over half of the vectors and doubled.
double Model::reciprocal_sum(const Points& x, const Lattice& lattice) const {
  using Phases = std::vector<std::complex<double>>;
  const double longest = 4.8 * beta_ / pi;  // where the Gaussian is 1e-10
  const Lattice dual{{lattice.reciprocal(0), lattice.reciprocal(1), lattice.reciprocal(2)}};
  std::array<int, 3> most{};
  std::array<std::vector<Phases>, 3> phases;  // [axis][most + order][atom]
  for (int k = 0; k < 3; ++k) {
    most[k] = static_cast<int>(longest * length(lattice.edge[k]));
    for (int order = -most[k]; order <= most[k]; ++order) {
      Phases& row = phases[k].emplace_back();
      for (const Point& atom : x) row.push_back(std::polar(1.0, 2 * pi * order * dot(atom, dual.edge[k])));
    }
  }
  double sum = 0;
  Phases planar(x.size());
  for (int a = 0; a <= most[0]; ++a)
    for (int b = -most[1]; b <= most[1]; ++b) {
      for (size_t atom = 0; atom < x.size(); ++atom)
        planar[atom] = topology_.charges[atom] * phases[0][most[0] + a][atom] * phases[1][most[1] + b][atom];
      for (int c = -most[2]; c <= most[2]; ++c) {
        const double m = length(dual.at({1.0 * a, 1.0 * b, 1.0 * c}));
        if (m > longest || std::array{a, b, c} <= std::array{0, 0, 0}) continue;
        const std::complex<double> structure = std::inner_product(
            planar.begin(), planar.end(), phases[2][most[2] + c].begin(), std::complex<double>{});
        sum += std::exp(-std::pow(pi * m / beta_, 2)) / (m * m) * std::norm(structure);
      }
    }
  return sum / (pi * lattice.volume());
}

Energies Model::energies(const Points& atoms, const Lattice& lattice, const std::vector<Pair>& pairs) const {
  const Points x = with_extra_points(atoms);
  const std::vector<double>& q = topology_.charges;
  Energies sum;
  for (const io::Bond& bond : topology_.bonds) sum.bond += energy_of(bond, x);
  for (const io::Angle& angle : topology_.angles) sum.angle += energy_of(angle, x);
  for (const io::Dihedral& dihedral : topology_.dihedrals) sum.dihedral += energy_of(dihedral, x);
  for (const io::Bond& bond : topology_.urey_bradleys) sum.urey_bradley += energy_of(bond, x);
  for (const io::Improper& improper : topology_.impropers) sum.improper += energy_of(improper, x);
  for (const io::CmapTerm& term : topology_.cmap_terms)
    sum.cmap += energy_of(term, topology_.cmap_grids[term.grid], x);
  for (const auto& [ends, dihedral] : pairs_14_) {
    const double r = length(x[ends[0]] - x[ends[1]]);
    sum.vdw_14 += lennard_jones(ends[0], ends[1], r) / dihedral.scnb;
    sum.coulomb_14 += q[ends[0]] * q[ends[1]] / r / dihedral.scee;
  }
  for (const Pair& pair : pairs) {
    const double r = length(pair.offset(x, lattice));
    sum.dispersion += lennard_jones(pair.i, pair.j, r);
    sum.direct += q[pair.i] * q[pair.j] * std::erfc(beta_ * r) / r;
  }
  for (const auto& [i, j] : excluded_) {
    const double r = length(x[i] - x[j]);
    sum.excluded -= q[i] * q[j] * std::erf(beta_ * r) / r;
  }
  for (int i = 0; i < topology_.atom_count(); ++i)
    for (int j = 0; j < topology_.atom_count(); ++j) sum.tail += topology_.lj_b[type_pair(i, j)];
  sum.tail *= -2 * pi / (3 * lattice.volume() * std::pow(cutoff_, 3));
  sum.self = -beta_ / std::sqrt(pi) * std::inner_product(q.begin(), q.end(), q.begin(), 0.0);
  sum.plasma = -pi * std::pow(sum_of(q) / beta_, 2) / (2 * lattice.volume());
  if (sum.self != 0) sum.reciprocal = reciprocal_sum(x, lattice);
  return sum;
}

Energies Model::energies(const Points& x, const Lattice& lattice) const {
  return energies(x, lattice, pairs(with_extra_points(x), lattice, cutoff_));
}

Points Model::forces(const Points& x, const Lattice& lattice) const {
  const std::vector<Pair> near = pairs(with_extra_points(x), lattice, cutoff_);
  Points result(x.size());
  for (size_t atom = 0; atom < x.size(); ++atom)
    for (const auto axis : {&Point::x, &Point::y, &Point::z})
      for (const double step : {kStep, -kStep}) {
        Points moved = x;
        moved[atom].*axis += step;
        result[atom].*axis -= energies(moved, lattice, near).total() / (2 * step);
      }
  return result;
}

double Model::scaling_derivative(const Points& x, const Lattice& lattice) const {
  const std::vector<Pair> near = pairs(with_extra_points(x), lattice, cutoff_);
  const auto energy = [&](double strain) {
    Points moved;
    for (const int size : topology_.atoms_per_molecule) {
      const int first = static_cast<int>(moved.size());
      Point moment;
      double mass = 0;
      for (int atom = first; atom < first + size; ++atom) {
        moment += x[atom] * topology_.masses[atom];
        mass += topology_.masses[atom];
      }
      for (int atom = first; atom < first + size; ++atom) moved.push_back(x[atom] + moment * (strain / mass));
    }
    return energies(moved, lattice.scaled(1 + strain), near).total();
  };
  const double strain = kStep / length(lattice.edge[0]);
  return (energy(strain) - energy(-strain)) / (2 * strain);
}

}  // namespace mdgpu::reference
