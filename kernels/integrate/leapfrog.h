// Amber's leap-frog step, with one constraint group as an item. With h the time step, γ the collision
// frequency and ξ a unit Gaussian,
//
//   v⁺ = [v⁻ (1 - γh/2) + h F/m + ξ √(2γh kT/m)] / (1 + γh/2),   x' = x + h v⁺,
//
// then x' is constrained and v⁺ follows (Loncharich, Brooks and Pastor, Biopolymers 32, 523, 1992).
//
// The middle scheme puts the thermostat between two half drifts, and constrains the velocities too
// (Zhang, Liu, Yan, Tuckerman and Liu, J. Phys. Chem. A 123, 6056, 2019).
#pragma once

#include "kernels/core/random.h"
#include "kernels/integrate/constraints.h"

namespace mdgpu {

// No stable step comes near this; an atom that would move further is a fault.
inline constexpr double kLongestMove = 5;  // Å

// What the kernels of this file share: the constraint groups, and the forces that move them.
struct MovingAtoms {
  Atoms atoms;
  ConstraintGroups groups;
  // The fraction of PME's net force that is removed from each dalton, or 0 to leave the net force.
  // Removal by mass does no work. Amber's equal shares for each atom heated a test system by about 1
  // kcal/mol in a nanosecond.
  double net_force_share;

  MDGPU_INLINE Vec3d force_on(int slot, double mass) const {
    const Vec3<Force>& net = atoms.step_state->totals.gather.net_force;
    return plus_times(value_of(atoms.force_on(slot)), Vec3l{net.x.raw, net.y.raw, net.z.raw}.as<double>(),
                      net_force_share / -Force::kScale * mass);
  }

  // Adds the forces on a group's virtual sites to the forces on its three atoms.
  MDGPU_INLINE void pass_on_forces(int first, const GroupShape& shape, const Vec3d* x, Vec3d* f) const {
    for (int k = 0; k < shape.extra_points; ++k)
      PointFrame(x).pass_on(shape.extra_point[k], value_of(atoms.force_on(first + 3 + k)), f);
  }

  // Loads a group's positions, and the forces on its atoms, including the forces from its virtual sites.
  template <int N>
  MDGPU_INLINE void load(int first, const GroupShape& shape, Vec3d* x, Vec3d* f) const {
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) {
      x[k] = atoms.position[first + k];
      f[k] = force_on(first + k, shape.mass[k]);
    }
    if constexpr (N == 3) pass_on_forces(first, shape, x, f);
  }

  MDGPU_INLINE void clear_forces(int first, const GroupShape& shape) const {
    for (int k = 0; k < shape.sites(); ++k) atoms.set_force(first + k, {});
  }

  // Places virtual sites from the atoms' stored positions, so that a restart reproduces the sites exactly.
  MDGPU_INLINE void place_extra_points(int first, const GroupShape& shape) const {
    const Vec3d* x = atoms.position + first;
    for (int k = 0; k < shape.extra_points; ++k)
      atoms.move(first + shape.atoms + k, x[0] + snap_position(PointFrame(x).offset(shape.extra_point[k])));
  }
};

MDGPU_INLINE Vec3d thermal_velocity(const StepState& step_state, const Vec3f& gaussians,
                                    double root_inverse_mass) {
  return gaussians.as<double>() * (step_state.targets.root_thermal_energy * root_inverse_mass);
}

// The working state of a group of up to N atoms, which each stage of a step passes to the next.
template <int N>
struct GroupState {
  Vec3d old[N], x[N];  // positions before and after the step, relative to origin
  Vec3d v[N];
  Vec3d origin;  // the first atom's position before the step
  int failed;
};

// An executor runs the stages of a step in turn, each for all of its atoms or groups. ThreadExecutor is a
// thread that has one group to itself; cuda/leapfrog.cu and cpu/waters.cpp have the others. An executor may
// run SETTLE and draw the random numbers for many waters at once; this base leaves both to the stages.
struct Executor {
  static constexpr bool kSettles = false;
  MDGPU_INLINE void settle_all() {}

  template <class Group, class Draw>
  MDGPU_INLINE Vec3f noise(const Group& /*group*/, int /*k*/, const Draw& draw) const {
    return draw();
  }
};

template <int N>
struct ThreadExecutor : Executor {
  int first;
  const GroupShape& shape;
  GroupState<N> group;

  template <class Stage>
  MDGPU_INLINE void each_atom(const Stage& stage) {
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) stage(group, first, shape, k);
  }

  template <class Stage>
  MDGPU_INLINE void each_group(const Stage& stage) {
    stage(group, first, shape, std::integral_constant<int, N>{});
  }

  template <class Stage>
  MDGPU_INLINE void each_with_extra_points(const Stage& stage) {
    if constexpr (N == 3)
      if (shape.extra_points > 0) stage(group, first, shape);
  }
};

template <bool kMiddle>
struct Leapfrog {
  using Sums = MotionSums;
  MovingAtoms moving;
  double step, inverse_step;  // h, and 1/h
  // The thermostat replaces v by keep × v + noise × ξ √(kT/m), and the force adds kick × F/m.
  double keep, kick, noise;
  double collision_chance;  // the probability that the middle scheme instead redraws all velocities
  double shake_tolerance;
  RandomKey key;
  Sums* totals;              // null when nothing needs the sums
  bool redrawn = false;      // true if HalfStepBack has already summed the step's kinetic energy
  bool is_rescaled = false;  // true if Rescale will move every atom again

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index, Sums& sums) const {
    if (moving.atoms.step_state->halted()) return;
    const ConstraintGroup group = moving.groups.group[index];
    const GroupShape& shape = moving.groups.shape[group.shape];
    with_group_size(shape.atoms, [&](auto size) {
      ThreadExecutor<size()> executor{{}, group.first, shape, {}};
      advance(executor, sums);
    });
  }

  template <class AnyExecutor>
  MDGPU_INLINE void advance(AnyExecutor& executor, Sums& sums) const {
    const Atoms& atoms = moving.atoms;
    // Until the kick, group.x holds the forces and group.old the absolute positions.
    executor.each_atom([&](auto& group, int first, const GroupShape& shape, int k) {
      group.old[k] = atoms.position[first + k];
      group.x[k] = moving.force_on(first + k, shape.mass[k]);
      group.v[k] = atoms.velocity[first + k];
      if (k == 0) {
        group.origin = group.old[k];
        group.failed = false;
      }
    });
    executor.each_with_extra_points([&](auto& group, int first, const GroupShape& shape) {
      moving.pass_on_forces(first, shape, group.old, group.x);
    });
    executor.each_atom([&](auto& group, [[maybe_unused]] int first, const GroupShape& shape, int k) {
      group.old[k] -= group.origin;
      group.v[k] = plus_times(group.v[k] * (kMiddle ? 1 : keep), group.x[k], kick * shape.inverse_mass[k]);
      if constexpr (!kMiddle) drift(executor, group, first, shape, k);
    });
    if constexpr (kMiddle) {
      executor.each_group([&](auto& group, int /*first*/, const GroupShape& shape, auto size) {
        constrain_rates<size()>(shape, shape.inverse_mass, group.old, group.v);
      });
      executor.each_atom([&](auto& group, int first, const GroupShape& shape, int k) {
        drift(executor, group, first, shape, k);
      });
    }
    executor.settle_all();
    executor.each_group([&](auto& group, int first, const GroupShape& shape, auto size) {
      apply_constraints<size()>(group, first, shape, AnyExecutor::kSettles);
    });
    executor.each_atom([&](auto& group, int first, const GroupShape& shape, int k) {
      atoms.set_force(first + k, {});
      // A group that fails stays where it is, at rest, so that x - h v undoes a failed step for every atom.
      if (group.failed) {
        atoms.velocity[first + k] = {};
        return;
      }
      const Vec3d velocity = kMiddle ? group.v[k] : (group.x[k] - group.old[k]) * inverse_step;
      if (totals) add_motion(sums, shape.mass[k], atoms.velocity[first + k], velocity);
      atoms.velocity[first + k] = velocity;
      if (MDGPU_DEVICE_OR_HOST(false, is_rescaled))  // On a GPU the branch would cost registers.
        atoms.position[first + k] = snap_position(group.origin + group.x[k]);
      else
        atoms.move(first + k, group.origin + group.x[k]);
    });
    executor.each_with_extra_points([&](auto& /*group*/, int first, const GroupShape& shape) {
      moving.clear_forces(first, shape);
      moving.place_extra_points(first, shape);
    });
  }

 private:
  // Applies the thermostat, and makes the move that the constraints will then correct.
  template <class AnyExecutor, int N>
  MDGPU_INLINE void drift(const AnyExecutor& executor, GroupState<N>& group, int first,
                          const GroupShape& shape, int k) const {
    StepState& step_state = *moving.atoms.step_state;
    const AtomId& id = moving.atoms.parameters[first + k].id;
    const bool collides = kMiddle && collision_chance > 0 &&
                          RandomDraw(key, step_state.step, Purpose::collision).uniform(0) < collision_chance;
    const Vec3d kicked = group.v[k];
    Vec3d v = kMiddle ? kicked * (collides ? 0 : keep) : kicked;
    if (noise > 0 || collides) {
      const auto draw = [&] { return RandomDraw(key, step_state.step, Purpose::langevin, id).gaussians(); };
      v += thermal_velocity(step_state, executor.noise(group, k, draw),
                            shape.root_inverse_mass[k] * (collides ? 1 : noise));
    }
    const Vec3d move = kMiddle ? (kicked + v) * (step / 2) : v * step;
    if (!(norm2(move) < square(kLongestMove))) {
      step_state.fault.raise(FaultKind::runaway, id, id);
      group.failed = true;
    }
    group.x[k] = group.old[k] + move;
    if constexpr (kMiddle) group.v[k] = v - group.x[k] * inverse_step;
  }

  // Constrains the new positions and, in the middle scheme, the velocities.
  template <int N, int Room>
  MDGPU_INLINE void apply_constraints(GroupState<Room>& group, int first, const GroupShape& shape,
                                      bool is_settled) const {
    if (group.failed) return;
    group.failed = !constrain<N>(shape, shake_tolerance, group.old, group.x, is_settled);
    const AtomParameters* parameters = moving.atoms.parameters + first;
    if (group.failed)
      return moving.atoms.step_state->fault.raise(FaultKind::constraint, parameters[0].id,
                                                  parameters[N - 1].id);
    if constexpr (kMiddle) {
      MDGPU_UNROLL
      for (int k = 0; k < N; ++k) group.v[k] += group.x[k] * inverse_step;
      constrain_rates<N>(shape, shape.inverse_mass, group.x, group.v);
    }
  }

  MDGPU_INLINE void add_motion(Sums& sums, double mass, const Vec3d& before, const Vec3d& after) const {
    sums.kinetic_before.add(mass / 2 * norm2(before));
    if (!redrawn) sums.kinetic.add(mass / 8 * norm2(before + after));
    sums.kinetic_after.add(mass / 2 * norm2(after));
    add(sums.momentum, after * mass);
  }
};

// Takes velocities that are in step with the positions half a step back, as a leap-frog run needs at its
// start. Andersen's thermostat first redraws the velocities. As in Amber, the kinetic energy is that of the
// old velocities, since the new ones are not yet constrained.
struct HalfStepBack {
  using Sums = MotionSums;
  MovingAtoms moving;
  double step;
  double redraw;  // the factor on newly drawn thermal velocities, or 0 to keep the old velocities
  RandomKey key;
  Sums* totals;

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index, Sums& sums) const {
    if (moving.atoms.step_state->halted()) return;
    const ConstraintGroup group = moving.groups.group[index];
    const GroupShape& shape = moving.groups.shape[group.shape];
    Vec3d x[kMostGroupAtoms], f[kMostGroupAtoms];
    with_group_size(shape.atoms, [&](auto size) { moving.load<size()>(group.first, shape, x, f); });
    for (int k = 0; k < shape.atoms; ++k) {
      Vec3d& v = moving.atoms.velocity[group.first + k];
      sums.kinetic.add(shape.mass[k] / 2 * norm2(v));
      const StepState& step_state = *moving.atoms.step_state;
      const AtomId id = moving.atoms.parameters[group.first + k].id;
      if (redraw > 0)
        v = thermal_velocity(step_state, RandomDraw(key, step_state.step, Purpose::collision, id).gaussians(),
                             shape.root_inverse_mass[k] * redraw);
      v -= f[k] * (step / 2 * shape.inverse_mass[k]);
    }
  }
};

// Writes the forces that the step will use. The forces on virtual sites and frozen atoms are written as 0.
struct ExportForces {
  MovingAtoms moving;
  Vec3d* by_slot;

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = moving.groups.group[index];
    const GroupShape& shape = moving.groups.shape[group.shape];
    Vec3d x[kMostGroupAtoms], f[kMostGroupAtoms];
    with_group_size(shape.atoms, [&](auto size) { moving.load<size()>(group.first, shape, x, f); });
    for (int k = 0; k < shape.sites(); ++k)
      by_slot[group.first + k] = k < shape.atoms && shape.inverse_mass[k] > 0 ? f[k] : Vec3d{};
  }
};

struct PlaceExtraPoints {
  MovingAtoms moving;

  MDGPU_INLINE int items() const { return moving.groups.count; }

  MDGPU_INLINE void operator()(int index) const {
    const ConstraintGroup group = moving.groups.group[index];
    moving.place_extra_points(group.first, moving.groups.shape[group.shape]);
  }
};

}  // namespace mdgpu
