// The constraints and virtual sites of one constraint group, in double precision. Positions are relative to a
// point near the group.
#pragma once

#include "kernels/core/atoms.h"

namespace mdgpu {

// Three perpendicular unit vectors.
template <class T>
struct Axes {
  Vec3<T> x, y, z;

  MDGPU_INLINE Vec3<T> components(const Vec3<T>& v) const { return {dot(v, x), dot(v, y), dot(v, z)}; }
  MDGPU_INLINE Vec3<T> offset_from(const Vec3<T>& origin, const Vec3<T>& v) const {
    return plus_times(plus_times(plus_times(origin, x, v.x), y, v.y), z, v.z);
  }
};

// Returns a rigid water (oxygen first) to its shape, with forces along its old bonds. A water that is too
// distorted gets NaN. SETTLE, with the symbols of Miyamoto and Kollman, J. Comput. Chem. 13, 952 (1992).
template <class T>
MDGPU_INLINE void settle(const WaterGeometry& water, const Vec3<T>* old, Vec3<T>* x) {
  const T one(1.0), half_width(water.half_width);
  const Vec3<T> centre = plus_times(x[0], plus_times(x[1] + x[2], x[0], T(-2.0)), T(water.hydrogen_share));
  const Vec3<T> to_b = old[1] - old[0], to_c = old[2] - old[0], normal = cross(to_b, to_c);
  Axes<T> axes{unit(cross(x[0] - centre, normal)), {}, unit(normal)};
  axes.y = cross(axes.z, axes.x);
  const Vec3<T> b0 = axes.components(to_b), c0 = axes.components(to_c), a1 = axes.components(x[0] - centre);
  const Vec3<T> b1 = axes.components(x[1] - centre), c1 = axes.components(x[2] - centre);

  const T sin_phi = a1.z * T(water.inverse_to_oxygen), cos2_phi = fused(-sin_phi, sin_phi, one);
  const T sec_phi = inverse_sqrt(cos2_phi), cos_phi = cos2_phi * sec_phi;
  const T lift = (b1.z - c1.z) * T(0.5) * sec_phi;  // half_width × sin ψ
  const T a2y = T(water.to_oxygen) * cos_phi, b2x = -sqrt((half_width - lift) * (half_width + lift));
  const T mid_y = T(-water.to_hydrogens) * cos_phi;
  const T b2y = fused(-lift, sin_phi, mid_y), c2y = fused(lift, sin_phi, mid_y);

  const T alpha = dot(Vec3<T>{b2x, b2y, c2y}, {b0.x - c0.x, b0.y, c0.y});
  const T beta = dot(Vec3<T>{b2x, b2y, c2y}, {c0.y - b0.y, b0.x, c0.x});
  const T gamma = cross(b0, b1).z + cross(c0, c1).z;
  const T size2 = fused(alpha, alpha, beta * beta), root = sqrt(fused(-gamma, gamma, size2)),
          inverse = one / size2;
  const T sin_theta = fused(alpha, gamma, -(beta * root)) * inverse;
  const T cos_theta = fused(beta, gamma, alpha * root) * inverse;

  const Axes<T> turned{plus_times(axes.x * cos_theta, axes.y, sin_theta),
                       plus_times(axes.y * cos_theta, axes.x, -sin_theta), axes.z};
  x[0] = plus_times(plus_times(centre, turned.y, a2y), turned.z, a1.z);
  x[1] = turned.offset_from(centre, {b2x, b2y, b1.z});
  x[2] = turned.offset_from(centre, {-b2x, c2y, c1.z});
}

// The constraints are met once each has |r² - r0²| < tolerance × r0². Both solvers return false if that never
// happens, or if a bond has turned through a right angle.
MDGPU_INLINE bool has_turned_too_far(double alignment, double length2) {
  return !(alignment > 1e-6 * length2);
}

// Solves the equations of SHAKE for a star, all at once, by Newton's method (M-SHAKE: Kräutler, van Gunsteren
// and Hünenberger, J. Comput. Chem. 22, 501, 2001). It seldom needs more than two rounds.
template <int N>
MDGPU_INLINE bool solve_star(const GroupShape& shape, double tolerance, const Vec3d* old, Vec3d* x) {
  constexpr int kMostRounds = 100;
  // Volatile, or a GPU would hold all the old bonds in registers.
  const auto old_bond = [&](int k) {
    const volatile Vec3d& end = old[k];
    return old[0] - Vec3d{end.x, end.y, end.z};
  };
  MDGPU_NO_UNROLL
  for (int round = 0; round < kMostRounds; ++round) {
    double slope[N][N], push[N];  // from index 1; push first holds half of each error
    bool converged = true;
    MDGPU_UNROLL
    for (int k = 1; k < N; ++k) {
      const double length2 = shape.length2[0][k], error = length2 - norm2(x[0] - x[k]);
      push[k] = length2 > 0 ? error / 2 : 0;
      converged &= length2 == 0 || fabs(error) < tolerance * length2;
    }
    if (converged) return true;
    MDGPU_UNROLL
    for (int k = 1; k < N; ++k) {
      const double length2 = shape.length2[0][k];
      MDGPU_UNROLL
      for (int j = 1; j < N; ++j) {
        const double alignment = dot(x[0] - x[k], old_bond(j));
        if (j == k && length2 > 0 && has_turned_too_far(alignment, length2)) return false;
        const double mobility = shape.inverse_mass[0] + (j == k ? shape.inverse_mass[k] : 0);
        slope[k][j] = length2 > 0 ? alignment * mobility : j == k;
      }
    }
    MDGPU_UNROLL
    for (int k = 1; k < N; ++k) {  // Gauss-Jordan elimination; the diagonal dominates, so it needs no pivots.
      const double inverse = 1 / slope[k][k];
      push[k] *= inverse;
      MDGPU_UNROLL
      for (int j = k + 1; j < N; ++j) slope[k][j] *= inverse;
      MDGPU_UNROLL
      for (int i = 1; i < N; ++i) {
        if (i == k) continue;
        push[i] = fused(-slope[i][k], push[k], push[i]);
        MDGPU_UNROLL
        for (int j = k + 1; j < N; ++j) slope[i][j] = fused(-slope[i][k], slope[k][j], slope[i][j]);
      }
    }
    MDGPU_UNROLL
    for (int k = 1; k < N; ++k) {
      const Vec3d bond = old_bond(k);
      x[0] = plus_times(x[0], bond, push[k] * shape.inverse_mass[0]);
      x[k] = plus_times(x[k], bond, -push[k] * shape.inverse_mass[k]);
    }
  }
  return false;
}

// Sweeps over any constraints. SHAKE: Ryckaert, Ciccotti and Berendsen, J. Comput. Phys. 23, 327 (1977).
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
        if (has_turned_too_far(alignment, length2)) return false;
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

// `is_settled` says that a rigid water has already been through `settle`.
template <int N>
MDGPU_INLINE bool constrain(const GroupShape& shape, double tolerance, const Vec3d* old, Vec3d* x,
                            bool is_settled = false) {
  if constexpr (N == 3) {
    if (shape.rigid_water && !is_settled) settle(shape.water, old, x);
    if (shape.rigid_water || is_settled) return !std::isnan(x[0].x);
  }
  // A star of five atoms is rare, and solving it at once would need too many of a GPU's registers.
  if constexpr (N < 5)
    if (N <= 2 || shape.is_star) return solve_star<N>(shape, tolerance, old, x);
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
