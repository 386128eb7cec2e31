// The parameters of the solvent-accessible surface area by LCPO (Weiser, Shenkin and Still, J. Comput. Chem.
// 20, 217, 1999), which are assigned to atoms by Amber's rules.
#include <algorithm>
#include <cctype>

#include "engine/system/implicit_solvent.h"

namespace mdgpu {
namespace {

constexpr double kProbeRadius = 1.4;  // Å
constexpr int kAny = -1;

struct Rule {
  int element;
  std::string_view type;  // a prefix of the atom type, in capitals and followed by a blank
  int bonds, heavy_bonds;
  double radius;  // Å; 0 for an atom that takes no part
  double p1, p2, p3, p4;
};

// The first rule that fits an atom applies.
constexpr Rule kRules[] = {{1, "", kAny, kAny, 0, 0, 0, 0, 0},
                           {6, "", 4, 2, 1.70, 0.56482, -0.19608, -0.0010219, 0.0002658},
                           {6, "", 4, 3, 1.70, 0.23348, -0.072627, -0.00020079, 0.00007967},
                           {6, "", 4, 4, 1.70, 0, 0, 0, 0},
                           {6, "", 4, kAny, 1.70, 0.77887, -0.28063, -0.0012968, 0.00039328},
                           {6, "", kAny, 2, 1.70, 0.51245, -0.15966, -0.00019781, 0.00016392},
                           {6, "", kAny, 3, 1.70, 0.070344, -0.019015, -0.000022009, 0.000016875},
                           {6, "", kAny, kAny, 1.70, 0.77887, -0.28063, -0.0012968, 0.00039328},
                           {8, "O ", kAny, kAny, 1.60, 0.68563, -0.1868, -0.00135573, 0.00023743},
                           {8, "O2", kAny, kAny, 1.60, 0.88857, -0.33421, -0.0018683, 0.00049372},
                           {8, "", kAny, 2, 1.60, 0.49392, -0.16038, -0.00015512, 0.00016453},
                           {8, "", kAny, kAny, 1.60, 0.77914, -0.25262, -0.0016056, 0.00035071},
                           {7, "N3", kAny, 2, 1.65, 0.22599, -0.036648, -0.0012297, 0.000080038},
                           {7, "N3", kAny, 3, 1.65, 0.051481, -0.012603, -0.00032006, 0.000024774},
                           {7, "N3", kAny, kAny, 1.65, 0.078602, -0.29198, -0.0006537, 0.00036247},
                           {7, "", kAny, 1, 1.65, 0.73511, -0.22116, -0.00089148, 0.0002523},
                           {7, "", kAny, 2, 1.65, 0.41102, -0.12254, -0.000075448, 0.00011804},
                           {7, "", kAny, 3, 1.65, 0.062577, -0.017874, -0.00008312, 0.000019849},
                           {7, "", kAny, kAny, 1.65, 0.078602, -0.29198, -0.0006537, 0.00036247},
                           {16, "SH", kAny, kAny, 1.90, 0.7722, -0.26393, 0.0010629, 0.0002179},
                           {16, "", kAny, kAny, 1.90, 0.54581, -0.19477, -0.0012873, 0.00029247},
                           {15, "", kAny, 4, 1.90, 0.03873, -0.0089339, 0.0000083582, 0.0000030381},
                           {15, "", kAny, kAny, 1.90, 0.3865, -0.18249, -0.0036598, 0.0004264},
                           {kAny, "Z", kAny, kAny, 0, 0, 0, 0, 0},
                           {kAny, "MG", kAny, kAny, 1.18, 0.49392, -0.16038, -0.00015512, 0.00016453},
                           {kAny, "F ", kAny, kAny, 1.47, 0.68563, -0.1868, -0.00135573, 0.00023743},
                           {kAny, "", kAny, kAny, 1.70, 0.51245, -0.15966, -0.00019781, 0.00016392}};

const Rule& rule_for(const io::Topology& topology, const Connectivity& connectivity, int atom) {
  const std::span<const int> bonds = connectivity.bonds_of[atom];
  const auto heavy_bonds =
      std::ranges::count_if(bonds, [&](int bond) { return !topology.bonds[bond].has_hydrogen; });
  std::string type = topology.atom_types[atom] + " ";
  for (char& letter : type) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const auto fits = [](int wanted, auto found) { return wanted == kAny || wanted == found; };
  return *std::ranges::find_if(kRules, [&](const Rule& rule) {
    return fits(rule.element, topology.atomic_numbers[atom]) && type.starts_with(rule.type) &&
           fits(rule.bonds, std::ssize(bonds)) && fits(rule.heavy_bonds, heavy_bonds);
  });
}

}  // namespace

void add_surface(const io::Topology& topology, const Connectivity& connectivity, double tension,
                 ImplicitSolvent& solvent) {
  const auto weight = [&](double p) { return static_cast<float>(tension * p); };
  for (int atom = 0; atom < topology.atom_count(); ++atom) {
    const Rule& rule = rule_for(topology, connectivity, atom);
    const double radius = rule.radius + kProbeRadius;
    solvent.surface_weights.push_back(
        {weight(rule.p1 * 4 * kPi * square(radius)), weight(rule.p2), weight(rule.p3), weight(rule.p4)});
    if (rule.radius == 0) continue;
    solvent.centres.push_back(atom);
    solvent.set(AtomBlock::kSurfaceRadius, atom, radius);
    solvent.largest_surface_radius = std::max(solvent.largest_surface_radius, static_cast<float>(radius));
  }
}

}  // namespace mdgpu
