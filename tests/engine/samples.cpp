// Builds the test molecules. Their parameters are of ordinary size, but belong to no force field.
#include "tests/engine/samples.h"

#include <algorithm>
#include <cmath>

namespace mdgpu::test {

Sample::Sample(const io::Box& box, double cutoff, unsigned seed) : random_(seed) {
  start.box = box;
  settings.start = {.continues = true, .reads_velocities = true, .seed = static_cast<int>(seed)};
  set_cutoff(cutoff);
  set_lj_types({0, 1.0, 1.7, 1.77}, {0, 0.02, 0.1, 0.15});
}

double Sample::uniform(double low, double high) {
  return low + (high - low) * (static_cast<double>(random_()) + 0.5) * 0x1p-32;
}

Vec3d Sample::direction() {
  const double z = uniform(-1, 1), turn = uniform(0, 2 * kPi);
  return {sqrt(1 - z * z) * cos(turn), sqrt(1 - z * z) * sin(turn), z};
}

void Sample::set_cutoff(double cutoff, double ewald_tolerance) {
  settings.forces.cutoff = cutoff;
  settings.forces.ewald_coefficient = ewald_coefficient_for(cutoff, ewald_tolerance);
}

void Sample::set_grid_spacing(double spacing) {
  for (int k = 0; k < 3; ++k)
    settings.forces.grid[k] = static_cast<int>(ceil(start.box->lengths[k] / spacing));
}

void Sample::set_lj_types(const std::vector<double>& radii, const std::vector<double>& depths) {
  topology.lj_type_count = static_cast<int>(radii.size());
  topology.lj_a = topology.lj_b = {};
  for (size_t i = 0; i < radii.size(); ++i)
    for (size_t j = 0; j < radii.size(); ++j) {
      const double depth = sqrt(depths[i] * depths[j]), sixth = pow(radii[i] + radii[j], 6);
      topology.lj_a.push_back(depth * sixth * sixth);
      topology.lj_b.push_back(2 * depth * sixth);
    }
}

void Sample::heat(double temperature) {
  for (int atom = 0; atom < topology.atom_count(); ++atom) {
    if (topology.masses[atom] == 0) continue;
    for (double& component : start.velocities[atom]) {
      const double radius = sqrt(-2 * log(uniform(0, 1)) * kBoltzmann * temperature / topology.masses[atom]);
      component = radius * cos(uniform(0, 2 * kPi));
    }
  }
}

void Sample::begin_molecule() {
  topology.residues.push_back({"MOL", topology.atom_count()});
  topology.atoms_per_molecule.push_back(0);
}

int Sample::add_atom(const Vec3d& position, double mass, double charge, int lj_type) {
  topology.atom_names.push_back("X");
  topology.atom_types.push_back(mass == 0 ? "EP" : "X");
  topology.charges.push_back(charge * kElementaryCharge);
  topology.masses.push_back(mass);
  topology.lj_types.push_back(lj_type);
  ++topology.atoms_per_molecule.back();
  start.positions.push_back(to_array(position));
  start.velocities.push_back({});
  return topology.atom_count() - 1;
}

void Sample::add_lone_atom(const Vec3d& position, double mass, double charge, int lj_type) {
  begin_molecule();
  add_atom(position, mass, charge, lj_type);
}

void Sample::add_bond(int a, int b, double stiffness, bool has_hydrogen) {
  // Rounded as in a file, so that equal bonds are equal to the bit.
  const double length = rint(norm(position(a) - position(b)) * 1e4) / 1e4;
  topology.bonds.push_back({{a, b}, stiffness, length, has_hydrogen});
}

void Sample::add_angle(int a, int b, int c, double stiffness) {
  const double angle = acos(dot(unit(position(a) - position(b)), unit(position(c) - position(b))));
  topology.angles.push_back({{a, b, c}, stiffness, angle});
}

void Sample::add_water(int sites, double second_bond) {
  constexpr double kAngle = 104.52 * kPi / 180, kCharge = 0.25;
  begin_molecule();
  const int oxygen = add_atom({}, 16, sites == 3 ? -2 * kCharge : 0, kOxygen);
  add_atom({0.9572, 0, 0}, 1.008, kCharge, kNoLj);
  add_atom(Vec3d{cos(kAngle), sin(kAngle), 0} * second_bond, 1.008, kCharge, kNoLj);
  for (const auto& [a, b] : {AtomPair{0, 1}, {2, 0}, {1, 2}}) add_bond(oxygen + a, oxygen + b, 500, true);
  // Extra points start in the wrong place, which must not matter.
  for (int site = 3; site < sites; ++site)
    add_bond(oxygen, add_atom({0, 0, sites == 4 ? 0.15 : 0.7}, 0, -2 * kCharge / (sites - 3), kNoLj), 500);
  put_down();
}

void Sample::add_hydride(int hydrogens) {
  constexpr Vec3d kCorners[] = {{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}};
  begin_molecule();
  const int first = topology.atom_count(), centre = first + hydrogens;  // last, unlike water's
  for (int k = 0; k < hydrogens; ++k) add_atom(unit(kCorners[k]) * (1 + 0.03 * k), 1.008 + k, 0.1, kHydrogen);
  add_atom({}, 12, -0.1 * hydrogens, kCarbon);
  for (int a = first; a < centre; ++a) {
    add_bond(a, centre, 340, true);
    for (int b = first; b < a; ++b) add_angle(a, centre, b, 35);
  }
  put_down();
}

void Sample::add_chain(int length) {
  begin_molecule();
  const int first = topology.atom_count();
  Vec3d tip{}, heading = direction();
  for (int atom = first; atom < first + length; ++atom) {
    add_atom(tip, 12 + atom % 3, (atom - first) % 2 ? 0.3 : -0.3, atom % 3 ? kCarbon : kOxygen);
    if (atom > first) add_bond(atom, atom - 1, 300);
    if (atom > first + 1) add_angle(atom - 2, atom - 1, atom, 60);
    const auto folds_back = [&](const Vec3d& next) {
      for (int earlier = first; earlier < atom - 1; ++earlier)
        if (norm(next - position(earlier)) < 3.1) return true;
      return false;
    };
    Vec3d turned{};
    do turned = heading * 0.4 + unit(cross(heading, direction())) * sqrt(1 - 0.4 * 0.4);
    while (folds_back(tip + turned * 1.5));
    heading = turned;
    tip += heading * 1.5;
  }
  for (int a = first; a + 3 < first + length; ++a) {
    const double scee = uniform(1, 2), scnb = uniform(1, 3);
    // The second term runs backwards and claims the same 1-4 pair. The third is an improper.
    topology.dihedrals.push_back(
        {{a, a + 1, a + 2, a + 3}, uniform(-1, 1), 1.0 + a % 6, uniform(-kPi, kPi), scee, scnb, true});
    topology.dihedrals.push_back(
        {{a + 3, a + 2, a + 1, a}, uniform(0, 1), 1.0 * (a % 4), uniform(0, 2 * kPi), scee, scnb, true});
    topology.dihedrals.push_back({{a, a + 2, a + 1, a + 3}, uniform(0, 1), 2, kPi + 9e-4, 0, 0, false});
    if (a + 4 == first + length) continue;
    topology.cmap_terms.push_back({{a, a + 1, a + 2, a + 3, a + 4}, a % 2});
  }
  while (topology.cmap_grids.size() < 2) {
    const int resolution = topology.cmap_grids.empty() ? 24 : 9;
    topology.cmap_grids.push_back({resolution, std::vector<double>(resolution * resolution)});
    for (double& energy : topology.cmap_grids.back().energies) energy = uniform(-0.3, 0.3);
  }
  put_down();
}

void Sample::add_ion(double charge) {
  add_lone_atom({}, 23, charge, kOxygen);
  put_down();
}

void Sample::add_mixture(int copies) {
  for (int copy = 0; copy < copies; ++copy) add_chain(6);  // while there is room
  for (int copy = 0; copy < copies; ++copy) {
    for (const int sites : {3, 4, 5, 3, 3, 3}) add_water(sites);
    add_water(3, 1.05);  // an asymmetric triangle, which SETTLE cannot take
    for (const int hydrogens : {1, 2, 3, 4}) add_hydride(hydrogens);
    for (const double charge : {0.5, -0.5}) add_ion(charge);
  }
}

void Sample::jiggle(double distance) {
  for (io::Vector& x : start.positions) x = to_array(to_vec3(x) + direction() * distance);
}

void Sample::strew(int cells) {
  const reference::Lattice lattice = reference::Lattice::of(*start.box);
  const auto some = [&] { return rint(uniform(-cells, cells)); };
  auto x = start.positions.begin();
  for (const int size : topology.atoms_per_molecule) {
    const reference::Point move = lattice.at({some(), some(), some()});
    for (int k = 0; k < size; ++k, ++x) *x = to_array(to_vec3(*x) + Vec3d{move.x, move.y, move.z});
  }
}

bool Sample::is_clear(const Vec3d& point, double distance, int atoms) const {
  const Cell frame = cell();
  return std::none_of(start.positions.begin(), start.positions.begin() + atoms, [&](const io::Vector& x) {
    const Vec3d s = frame.fractional(to_vec3(x) - point);
    return norm2(frame.cartesian(s - Vec3d{rint(s.x), rint(s.y), rint(s.z)})) < distance * distance;
  });
}

// Turns and moves the latest molecule until it fits.
void Sample::put_down() {
  const int first = topology.residues.back().first_atom;
  const std::vector<io::Vector> shape(start.positions.begin() + first, start.positions.end());
  for (int attempt = 0; attempt < 100'000; ++attempt) {
    const Vec3d origin = cell().cartesian({uniform(0, 1), uniform(0, 1), uniform(0, 1)});
    const Vec3d u = direction(), v = unit(cross(u, direction())), w = cross(u, v);
    int atom = first;
    for (const auto& [x, y, z] : shape) {
      start.positions[atom] = to_array(origin + u * x + v * y + w * z);
      if (!is_clear(position(atom), 2.8, first)) break;
      ++atom;
    }
    if (atom == topology.atom_count()) return;
  }
  throw std::logic_error("the sample's box is full");
}

reference::Model Sample::reference_model() const {
  return {topology, settings.forces.cutoff, settings.forces.ewald_coefficient};
}

System system_of(const Sample& sample) {
  io::Warnings warnings;
  return make_system(sample.topology, "sample.parm7", sample.settings, warnings, sample.selections);
}

State state_of(const Sample& sample, const System& system) {
  State state = make_state(sample.start, "sample.rst7", sample.topology, system, sample.settings);
  if (!sample.start.continuation) state.step = sample.first_step;
  return state;
}

Run::Run(const Sample& sample, const Machine& machine)
    : system(system_of(sample)),
      backend(make_test_backend(machine)),
      simulation(*backend, system, state_of(sample, system), sample.settings) {}

Run::Run(const Sample& sample, const State& state)
    : system(system_of(sample)),
      backend(make_test_backend({})),
      simulation(*backend, system, state, sample.settings) {}

reference::Points to_points(const std::vector<io::Vector>& positions) {
  reference::Points points(positions.size());
  std::ranges::transform(positions, points.begin(), [](const io::Vector& x) { return to_point(to_vec3(x)); });
  return points;
}

}  // namespace mdgpu::test
