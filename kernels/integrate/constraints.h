// The constraints and virtual sites of one constraint group, in double precision. Positions are relative to a
// point near the group.
#pragma once

#include "kernels/core/atoms.h"

namespace mdgpu {

// Returns a rigid water (oxygen first) to its shape, with forces along its old bonds. Returns false if the
// water is too distorted. SETTLE, with the symbols of Miyamoto and Kollman, J. Comput. Chem. 13, 952 (1992).
MDGPU_INLINE bool settle(const WaterGeometry& water, const Vec3d* old, Vec3d* x) {
  const Vec3d centre = x[0] + (x[1] + x[2] - x[0] * 2.0) * water.hydrogen_share;
  const Vec3d normal = cross(old[1] - old[0], old[2] - old[0]);
  const Vec3d ez = unit(normal), ex = unit(cross(x[0] - centre, normal)), ey = cross(ez, ex);
  const auto in_frame = [&](const Vec3d& v) { return Vec3d{dot(v, ex), dot(v, ey), dot(v, ez)}; };
  const Vec3d b0 = in_frame(old[1] - old[0]), c0 = in_frame(old[2] - old[0]);
  const Vec3d a1 = in_frame(x[0] - centre), b1 = in_frame(x[1] - centre), c1 = in_frame(x[2] - centre);

  const double sin_phi = a1.z / water.to_oxygen, cos_phi = sqrt(1 - sin_phi * sin_phi);
  const double sin_psi = (b1.z - c1.z) / (2 * water.half_width * cos_phi),
               cos_psi = sqrt(1 - sin_psi * sin_psi);
  const double tilt = water.half_width * sin_psi * sin_phi;
  const double a2y = water.to_oxygen * cos_phi, b2x = -water.half_width * cos_psi;
  const double b2y = -water.to_hydrogens * cos_phi - tilt, c2y = -water.to_hydrogens * cos_phi + tilt;

  const double alpha = b2x * (b0.x - c0.x) + b0.y * b2y + c0.y * c2y;
  const double beta = b2x * (c0.y - b0.y) + b0.x * b2y + c0.x * c2y;
  const double gamma = b0.x * b1.y - b1.x * b0.y + c0.x * c1.y - c1.x * c0.y;
  const double size2 = alpha * alpha + beta * beta, root = sqrt(size2 - gamma * gamma), inverse = 1 / size2;
  const double sin_theta = (alpha * gamma - beta * root) * inverse;
  const double cos_theta = (beta * gamma + alpha * root) * inverse;

  const auto turned = [&](double px, double py, double pz) {
    return centre + ex * (px * cos_theta - py * sin_theta) + ey * (px * sin_theta + py * cos_theta) + ez * pz;
  };
  x[0] = turned(0, a2y, a1.z);
  x[1] = turned(b2x, b2y, b1.z);
  x[2] = turned(-b2x, c2y, c1.z);
  return root >= 0;  // any failed square root above has made this NaN
}

// Sweeps over the constraints until each has |r² - r0²| < tolerance × r0²; false if that never happens.
// SHAKE: Ryckaert, Ciccotti and Berendsen, J. Comput. Phys. 23, 327 (1977).
template <int N>
MDGPU_INLINE bool shake(const GroupShape& shape, double tolerance, const Vec3d* old, Vec3d* x) {
  constexpr int kMostSweeps = 3000;
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    bool converged = true;
    MDGPU_UNROLL
    for (int a = 0; a < N; ++a) {
      MDGPU_UNROLL
      for (int b = a + 1; b < N; ++b) {
        const double length2 = shape.length2[a][b];
        if (length2 == 0) continue;
        const Vec3d bond = x[a] - x[b], old_bond = old[a] - old[b];
        const double error = length2 - norm2(bond), alignment = dot(bond, old_bond);
        if (fabs(error) < tolerance * length2) continue;
        if (!(alignment > 1e-6 * length2)) return false;  // the bond has turned through a right angle
        const Vec3d push =
            old_bond * (error / (2 * alignment * (shape.inverse_mass[a] + shape.inverse_mass[b])));
        x[a] += push * shape.inverse_mass[a];
        x[b] -= push * shape.inverse_mass[b];
        converged = false;
      }
    }
    if (converged) return true;
  }
  return false;
}

template <int N>
MDGPU_INLINE bool constrain(const GroupShape& shape, double tolerance, const Vec3d* old, Vec3d* x) {
  if constexpr (N == 3)
    if (shape.rigid_water) return settle(shape.water, old, x);
  return shake<N>(shape, tolerance, old, x);
}

// Removes from the velocities v the components that would change a constrained length; `mobility` holds the
// inverse masses. Three atoms are solved directly. Larger groups are stars around one atom, whose constraints
// hardly disturb each other, so a few sweeps suffice. RATTLE: Andersen, J. Comput. Phys. 52, 24 (1983).
template <int N>
MDGPU_INLINE void constrain_rates(const GroupShape& shape, const double* mobility, const Vec3d* x, Vec3d* v) {
  if constexpr (N == 3) {
    // Side k runs from atom k to the next atom, and is 0 if it is not constrained.
    const bool held[] = {shape.length2[0][1] > 0, shape.length2[1][2] > 0, shape.length2[0][2] > 0};
    Vec3d side[3], row[3], rate{};
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k) side[k] = held[k] ? x[(k + 1) % 3] - x[k] : Vec3d{};
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k) {
      const int next = (k + 1) % 3, last = (k + 2) % 3;
      rate[k] = dot(side[k], v[next] - v[k]);
      row[k][k] = held[k] ? norm2(side[k]) * (mobility[k] + mobility[next]) : 1;
      row[k][next] = -dot(side[k], side[next]) * mobility[next];
      row[k][last] = -dot(side[k], side[last]) * mobility[k];
    }
    const Vec3d pull = solve(row, rate);
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k)
      v[k] += (side[k] * pull[k] - side[(k + 2) % 3] * pull[(k + 2) % 3]) * mobility[k];
  } else {
    constexpr int kSweeps = N == 2 ? 1 : 10;
    MDGPU_NO_UNROLL
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      MDGPU_UNROLL
      for (int a = 0; a < N; ++a) {
        MDGPU_UNROLL
        for (int b = a + 1; b < N; ++b) {
          if (shape.length2[a][b] == 0) continue;
          const Vec3d bond = x[b] - x[a];
          const Vec3d pull = bond * (dot(bond, v[b] - v[a]) / (norm2(bond) * (mobility[a] + mobility[b])));
          v[a] += pull * mobility[a];
          v[b] -= pull * mobility[b];
        }
      }
    }
  }
}

// The unit vector along v. By the chain rule, pull_back turns a force on the unit vector into a force on v.
struct Direction {
  Vec3d unit;
  double inverse_length;

  MDGPU_INLINE explicit Direction(const Vec3d& v) : unit(v), inverse_length(1 / norm(v)) {
    unit = v * inverse_length;
  }
  MDGPU_INLINE Vec3d pull_back(const Vec3d& f) const { return (f - unit * dot(f, unit)) * inverse_length; }
};

// The local frame of virtual sites, built from their parent atom x[0] and two more points. As in Amber, the
// frame bisects the unit vectors to those points, so it is valid for flexible water too.
struct PointFrame {
  Direction first, second, bisector;

  MDGPU_INLINE explicit PointFrame(const Vec3d* x)
      : first(x[1] - x[0]), second(x[2] - x[0]), bisector(first.unit + second.unit) {}

  MDGPU_INLINE Direction normal() const { return Direction(cross(second.unit, first.unit)); }
  MDGPU_INLINE Direction side() const { return Direction(second.unit - first.unit); }

  MDGPU_INLINE Vec3d offset(const ExtraPoint& point) const {
    Vec3d in_plane = bisector.unit * point.along;
    if (point.sideways != 0) in_plane += side().unit * point.sideways;
    return point.across == 0 ? in_plane : in_plane + normal().unit * point.across;
  }

  // Adds the force on a virtual site to the forces on the frame's three points, by the chain rule.
  MDGPU_INLINE void pass_on(const ExtraPoint& point, const Vec3d& force, Vec3d* f) const {
    Vec3d on_first = bisector.pull_back(force * point.along), on_second = on_first;
    if (point.across != 0) {
      const Vec3d on_normal = normal().pull_back(force * point.across);
      on_first += cross(on_normal, second.unit);
      on_second += cross(first.unit, on_normal);
    }
    if (point.sideways != 0) {
      const Vec3d on_side = side().pull_back(force * point.sideways);
      on_first -= on_side;
      on_second += on_side;
    }
    on_first = first.pull_back(on_first);
    on_second = second.pull_back(on_second);
    f[0] += force - on_first - on_second;
    f[1] += on_first;
    f[2] += on_second;
  }
};

}  // namespace mdgpu
