// Reads the &rst records of a DISANG file, which define Amber's NMR-style restraints on distances, angles and
// torsions, and formats the lines of DUMPAVE, which logs their values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/common/geometry.h"
#include "io/mdin/mdin.h"
#include "io/topology/parm7.h"

namespace mdgpu::io {

// A flat-bottomed potential in the restrained coordinate y. E is 0 from r2 to r3, rk2 (y - r2)² from r1 to
// r2, and rk3 (y - r3)² from r3 to r4; beyond r1 and r4 it continues linearly. r1 <= r2 <= r3 <= r4 are in Å
// or degrees, but the force constants are in kcal/mol per Å² or per radian².
struct Well {
  double r1 = 0;
  double r2 = 0;
  double r3 = 0;
  double r4 = 0;
  double rk2 = 0;
  double rk3 = 0;

  bool operator==(const Well&) const = default;
};

struct NmrRestraint {
  // Two sites make a distance, three an angle and four a torsion. A site is the centre of mass of its atoms,
  // whose indices count from 0 and ascend. A site of several atoms has a total mass above 0.
  std::vector<std::vector<int>> sites;
  // rstwt: if not empty, the sites are pairs, and y is the sum of their distances, each times its weight.
  std::vector<double> pair_weights;

  // Outside `steps` there is no energy, and DUMPAVE shows 0. Within them, each of the six parameters is
  // interpolated separately from `well` to `final_well`. The two wells are equal if nothing varies.
  Schedule steps;
  Well well;
  Well final_well;
  bool steered = false;  // The first restraint under jar=1, whose `steps` end at nstlim.

  // The next four members apply only to distances. `axes` is Amber's fxyz. With one axis, y is the signed
  // component of the first site's position minus the second's.
  std::array<bool, 3> axes{true, true, true};
  bool dumps_components = false;  // outxyz
  // ialtd: E = rk2 (y - r2)⁴ anywhere below r2, and rk3 (3 w² - 2 w³ / (y - r3)) above r4, with w = r4 - r3.
  bool levels_off = false;
  // ir6: y is ⟨r⁻⁶⟩^(-1/6) over the pairs of one atom from each site. The sites share no atom, and need no
  // mass.
  bool averages_r6 = false;

  // An umbrella comes from a &colvar record; see colvars.h. REST does not scale it, and DUMPAVE omits it. An
  // atom may repeat within one of its sites.
  bool is_umbrella = false;
  // If above 0, a distance is to the nearest periodic image, and turns to the next over this width in Å.
  double image_width = 0;

  int line = 0;

  bool is_length() const { return sites.size() == 2 || !pair_weights.empty(); }
};

// A file with no records gives no restraints. Throws one Error that lists every problem, a line each.
std::vector<NmrRestraint> parse_disang(std::string_view text, const std::string& path, const Mdin& mdin,
                                       const Topology& topology, Warnings& warnings);

struct DumpValue {
  double value = 0;                    // Å or degrees. Amber gives the whole distance, whatever the axes.
  std::optional<Vector> components{};  // Under outxyz: the first site's position minus the second's.
};

// Formats a line of DUMPAVE, with a value for each restraint. `counter` is the step counter s of Schedule.
std::string format_dump(std::int64_t counter, std::span<const DumpValue> values);

// Formats a line of DUMPAVE under jar=1, which covers only the steered restraint. The target and value are in
// Å or degrees, the force in kcal/mol per Å or per degree, and the work in kcal/mol.
std::string format_steering_dump(double target, double value, double force, double work);

}  // namespace mdgpu::io
