// Three-vectors of scalars or of SIMD lanes.
#pragma once

#include "kernels/core/portable.h"

namespace mdgpu {

template <class T>
struct Vec3 {
  T x, y, z;

  MDGPU_INLINE T& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  MDGPU_INLINE const T& operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

  template <class U>
  MDGPU_INLINE Vec3<U> as() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }

  MDGPU_INLINE Vec3 operator-() const { return {-x, -y, -z}; }
  MDGPU_INLINE Vec3 operator+(const Vec3& b) const { return {x + b.x, y + b.y, z + b.z}; }
  MDGPU_INLINE Vec3 operator-(const Vec3& b) const { return {x - b.x, y - b.y, z - b.z}; }
  MDGPU_INLINE Vec3 operator*(T s) const { return {x * s, y * s, z * s}; }
  MDGPU_INLINE Vec3& operator+=(const Vec3& b) { return *this = *this + b; }
  MDGPU_INLINE Vec3& operator-=(const Vec3& b) { return *this = *this - b; }
  MDGPU_INLINE bool operator==(const Vec3& b) const { return x == b.x && y == b.y && z == b.z; }
};

using Vec3d = Vec3<double>;
using Vec3f = Vec3<float>;
using Vec3i = Vec3<int32_t>;
using Vec3l = Vec3<int64_t>;

template <class T>
MDGPU_INLINE T dot(const Vec3<T>& a, const Vec3<T>& b) {
  return fused(a.z, b.z, fused(a.y, b.y, a.x * b.x));
}

template <class T>
MDGPU_INLINE Vec3<T> cross(const Vec3<T>& a, const Vec3<T>& b) {
  return {fused(a.y, b.z, -(a.z * b.y)), fused(a.z, b.x, -(a.x * b.z)), fused(a.x, b.y, -(a.y * b.x))};
}

// a + b × factor
template <class T>
MDGPU_INLINE Vec3<T> plus_times(const Vec3<T>& a, const Vec3<T>& b, const T& factor) {
  return {fused(b.x, factor, a.x), fused(b.y, factor, a.y), fused(b.z, factor, a.z)};
}

template <class T>
MDGPU_INLINE Vec3<T> each_times(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.x * b.x, a.y * b.y, a.z * b.z};
}

template <class T>
MDGPU_INLINE T smallest(const Vec3<T>& a) {
  const T xy = a.x < a.y ? a.x : a.y;
  return xy < a.z ? xy : a.z;
}

template <class T>
MDGPU_INLINE T largest(const Vec3<T>& a) {
  return -smallest(-a);
}

template <class T>
MDGPU_INLINE T norm2(const Vec3<T>& a) {
  return dot(a, a);
}

MDGPU_INLINE double trace(const Vec3d& diagonal) { return diagonal.x + diagonal.y + diagonal.z; }
MDGPU_INLINE double norm(const Vec3d& a) { return sqrt(norm2(a)); }
MDGPU_INLINE Vec3d rounded(const Vec3d& a) { return {rint(a.x), rint(a.y), rint(a.z)}; }

template <class T>
MDGPU_INLINE Vec3<T> unit(const Vec3<T>& a) {
  return a * inverse_sqrt(norm2(a));
}

// Solves the three equations row[k] · x = b[k] by Cramer's rule.
MDGPU_INLINE Vec3d solve(const Vec3d* row, const Vec3d& b) {
  const Vec3d first = cross(row[1], row[2]);
  return (first * b.x + cross(row[2], row[0]) * b.y + cross(row[0], row[1]) * b.z) * (1 / dot(row[0], first));
}

}  // namespace mdgpu
