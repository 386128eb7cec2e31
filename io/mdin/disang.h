// The &rst records of a DISANG file, and the lines of DUMPAVE.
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

// E is 0 from r2 to r3, rk2 (y - r2)² down to r1, and rk3 (y - r3)² up to r4; beyond, it follows the tangent.
// r1 <= r2 <= r3 <= r4 are in Å or degrees, but the constants are in kcal/mol per Å² or per radian².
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
  // Two make a distance, three an angle and four a torsion. Each is the centre of mass of its atoms, which
  // count from 0, rise, and have mass if there are several.
  std::vector<std::vector<int>> sites;

  // Outside `steps` there is no energy, and DUMPAVE shows 0. Within, each of the six numbers goes its own way
  // from `well` to `final_well`. The two are equal if nothing varies.
  Schedule steps;
  Well well;
  Well final_well;
  bool steered = false;  // The first restraint under jar=1, whose `steps` end at nstlim.

  // For distances only.
  // fxyz. With one axis, y is the signed component of the first site less the second.
  std::array<bool, 3> axes{true, true, true};
  bool dumps_components = false;  // outxyz
  // ialtd: E = rk2 (y - r2)⁴ anywhere below r2, and rk3 (3 w² - 2 w³ / (y - r3)) above r4, with w = r4 - r3.
  bool levels_off = false;
  // ir6: y is ⟨r⁻⁶⟩^(-1/6) over the pairs of one atom from each site. The sites share no atom, and need no
  // mass.
  bool averages_r6 = false;

  int line = 0;
};

// A file with no records gives none. Throws one Error that lists every problem, a line each.
std::vector<NmrRestraint> parse_disang(std::string_view text, const std::string& path, const Mdin& mdin,
                                       const Topology& topology, Warnings& warnings);

struct DumpValue {
  double value = 0;                    // Å or degrees. Amber gives the whole distance, whatever the axes.
  std::optional<Vector> components{};  // Under outxyz: the first site less the second.
};

// A line of DUMPAVE, with a value for each restraint. `counter` is that of Schedule.
std::string format_dump(std::int64_t counter, std::span<const DumpValue> values);

// The line under jar=1, which is for the steered restraint alone. The target and value are in Å or degrees,
// the force in kcal/mol per Å or per degree, and the work in kcal/mol.
std::string format_steering_dump(double target, double value, double force, double work);

}  // namespace mdgpu::io
