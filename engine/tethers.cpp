// Positional restraints from reference coordinates.
#include "engine/tethers.h"

namespace mdgpu {

std::vector<Tether> make_tethers(std::span<const io::AtomGroup> groups, const io::Restart& reference,
                                 const std::string& path, const io::Restart& given, const State& start,
                                 const System& system, io::Warnings& warnings) {
  if (std::ssize(reference.positions) != system.atom_count())
    throw io::Error(path,
                    "holds {} atoms, but the topology has {}; give -ref the coordinates that belong to it",
                    reference.positions.size(), system.atom_count());
  // Reading may have moved an atom by whole cells, to join its molecule or undo iwrap. Its reference goes
  // along, unless that was there already.
  const auto reference_of = [&](int atom) {
    const Vec3d x = start.positions[atom], home = to_vec3(reference.positions[atom]);
    const Vec3d along =
        home + start.cell.cartesian(rounded(start.cell.fractional(x - to_vec3(given.positions[atom]))));
    return norm2(x - along) < norm2(x - home) ? along : home;
  };
  std::vector<double> weights(system.atom_count());
  for (const io::AtomGroup& group : groups)
    for (const int atom : group.atoms) weights[atom] = group.weight;

  std::vector<Tether> tethers;
  const Lists& molecules = system.connectivity.molecules;
  int imaged = 0;
  for (int molecule = 0; molecule < molecules.size(); ++molecule) {
    Vec3d moment{}, displacement{};
    double mass = 0;
    for (const int atom : molecules[molecule]) {
      moment += reference_of(atom) * system.masses[atom];
      displacement += (start.positions[atom] - reference_of(atom)) * system.masses[atom];
      mass += system.masses[atom];
    }
    // A molecule that lies close to another image of its reference has been wrapped.
    const Vec3d away = start.cell.fractional(displacement * (1 / mass));
    const Vec3d cells = system.is_periodic() && norm(away - rounded(away)) < 0.25 ? rounded(away) : Vec3d{};
    const Vec3d centre = start.cell.fractional(moment * (1 / mass));
    const size_t earlier = tethers.size();
    for (const int atom : molecules[molecule]) {
      if (weights[atom] == 0 || system.masses[atom] == 0) continue;
      if (const double far = norm(reference_of(atom) + start.cell.cartesian(cells) - start.positions[atom]);
          !(weights[atom] * square(far) < kLargestEnergy))
        throw io::Error(
            path,
            "atom {} lies {:.4g} Å from its reference; give -ref the coordinates that belong to this start",
            atom + 1, far);
      tethers.push_back(
          {AtomId{atom}, weights[atom], centre + cells, reference_of(atom) - start.cell.cartesian(centre)});
    }
    imaged += tethers.size() > earlier && norm2(cells) > 0;
  }
  if (imaged > 0)
    warnings.push_back(fmt::format(
        "{}: {} of the restrained molecules lie whole cells from their references, as after iwrap = 1; "
        "they are held to the nearest images",
        path, imaged));
  return tethers;
}

}  // namespace mdgpu
