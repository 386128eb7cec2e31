// The minimiser's kernels. Each of their vectors holds one Vec3d for each slot.
#pragma once

#include "kernels/integrate/leapfrog.h"

namespace mdgpu {

// out = a x + b y
struct Blend {
  int count;
  Vec3d* out;
  double a;
  const Vec3d* x;
  double b;
  const Vec3d* y;

  MDGPU_INLINE int items() const { return count; }
  MDGPU_INLINE void operator()(int slot) const { out[slot] = x[slot] * a + y[slot] * b; }
};

struct DotProduct {
  using Sums = WideSum;
  static constexpr double kLargestTerm = 1e10;
  int count;
  const Vec3d *x, *y;
  Sums* totals;

  MDGPU_INLINE int items() const { return count; }
  MDGPU_INLINE void operator()(int slot, Sums& sums) const {
    sums.add(fmax(-kLargestTerm, fmin(dot(x[slot], y[slot]), kLargestTerm)));
  }
};

// Moves the atoms from `base` along a direction, none further than `longest`, and constrains them.
struct Descend {
  MovingAtoms moving;
  const Vec3d *base, *direction;
  double length, longest;
  double shake_tolerance;
  Vec3d* moved;

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = moving.groups.group[index];
    const GroupShape& shape = moving.groups.shape[group.shape];
    with_group_size(shape.atoms, [&](auto size) { descend<size()>(group.first, shape); });
    moving.place_extra_points(group.first, shape);
  }

 private:
  template <int N>
  MDGPU_INLINE void descend(int first, const GroupShape& shape) const {
    const Atoms& atoms = moving.atoms;
    Vec3d old[N], x[N];
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) {
      const Vec3d move = direction[first + k] * length;
      old[k] = base[first + k] - base[first];
      x[k] = old[k] + move * (longest / fmax(longest, norm(move)));
    }
    // A group whose constraints fail stays at `base`. A failure with no move at all is a fault.
    const bool constrained = constrain<N>(shape, shake_tolerance, old, x);
    if (!constrained && length == 0)
      atoms.step_state->fault.raise(FaultKind::constraint, atoms.parameters[first].id,
                                    atoms.parameters[first + N - 1].id);
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) {
      atoms.move(first + k, base[first] + (constrained ? x[k] : old[k]));
      moved[first + k] = atoms.position[first + k] - base[first + k];
    }
  }
};

// Projects out of the forces the components that the constraints would cancel.
struct FreeForces {
  MovingAtoms moving;
  Vec3d* force;

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = moving.groups.group[index];
    const GroupShape& shape = moving.groups.shape[group.shape];
    double mobility[kMostGroupAtoms];
    for (int k = 0; k < kMostGroupAtoms; ++k) mobility[k] = shape.inverse_mass[k] > 0;
    with_group_size(shape.atoms, [&](auto size) {
      constrain_rates<size()>(shape, mobility, moving.atoms.position + group.first, force + group.first);
    });
  }
};

}  // namespace mdgpu
