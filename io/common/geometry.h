// Vectors and the periodic cell, as Amber's files hold them.
#pragma once

#include <array>

namespace mdgpu::io {

using Vector = std::array<double, 3>;

struct Box {
  Vector lengths{};  // a, b, c in Å
  Vector angles{};   // alpha, beta, gamma in degrees

  bool operator==(const Box&) const = default;
};

inline constexpr Vector right_angles{90, 90, 90};
inline constexpr Vector octahedron_angles{109.471219, 109.471219, 109.471219};  // As LEaP writes them.

}  // namespace mdgpu::io
