// Points and periodic cells for the reference, which shares no code with what it checks.
#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "io/common/geometry.h"

namespace mdgpu::reference {

using std::numbers::pi;

struct Point {
  double x = 0, y = 0, z = 0;

  Point operator+(const Point& b) const { return {x + b.x, y + b.y, z + b.z}; }
  Point operator-(const Point& b) const { return {x - b.x, y - b.y, z - b.z}; }
  Point operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
  Point& operator+=(const Point& b) { return *this = *this + b; }
};

using Points = std::vector<Point>;

inline double dot(const Point& a, const Point& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline double length(const Point& a) { return std::sqrt(dot(a, a)); }
inline Point unit(const Point& a) { return a * (1 / length(a)); }

inline Point cross(const Point& a, const Point& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

struct Lattice {
  std::array<Point, 3> edge;

  // Amber's orientation: a along x, b in the xy plane.
  static Lattice of(const io::Box& box) {
    const auto cosine = [&](int k) { return std::cos(box.angles[k] * pi / 180); };
    const double sine = std::sin(box.angles[2] * pi / 180), y = (cosine(0) - cosine(1) * cosine(2)) / sine;
    return {{Point{box.lengths[0], 0, 0}, Point{cosine(2), sine, 0} * box.lengths[1],
             Point{cosine(1), y, std::sqrt(1 - cosine(1) * cosine(1) - y * y)} * box.lengths[2]}};
  }

  double volume() const { return dot(edge[0], cross(edge[1], edge[2])); }
  Point reciprocal(int k) const { return cross(edge[(k + 1) % 3], edge[(k + 2) % 3]) * (1 / volume()); }
  double width(int k) const { return 1 / length(reciprocal(k)); }
  Point at(const Point& cells) const { return edge[0] * cells.x + edge[1] * cells.y + edge[2] * cells.z; }
  Lattice scaled(double factor) const { return {{edge[0] * factor, edge[1] * factor, edge[2] * factor}}; }
};

}  // namespace mdgpu::reference
