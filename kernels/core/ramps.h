// Values that change in the course of a run, such as the target temperature. They are functions of a step
// counter, which is 0 in the first step of every run.
#pragma once

#include "kernels/core/step_state.h"
#include "kernels/core/units.h"

namespace mdgpu {

struct Period {
  int64_t first, last;  // inclusive; if last is 0, the period never ends and the value is constant
  int64_t stair;        // the value changes once in this many steps
  bool geometric;

  MDGPU_INLINE bool holds(int64_t counter) const {
    return counter >= first && (last == 0 || counter <= last);
  }

  MDGPU_INLINE double between(double from, double to, int64_t counter) const {
    if (last <= first || from == to) return from;
    const int64_t stairs = (counter - first) / stair, all_stairs = (last - first) / stair;
    if (stairs == 0) return from;
    // As in Amber, if the stairs do not divide the period, only a geometric ramp reaches its final value.
    if (geometric)
      return from * pow(to / from, static_cast<double>(stairs) / static_cast<double>(all_stairs));
    return from + (to - from) * (static_cast<double>(stairs * stair) / static_cast<double>(last - first));
  }
};

struct Ramp {
  Period period;
  double from, to;
};

// If several ramps cover a step, the last in the list applies. As in Amber, a ramp's final value does not
// persist after its period.
struct Ramps {
  const Ramp* ramp;
  int count;
  double otherwise;

  MDGPU_INLINE double at(int64_t counter) const {
    for (int k = count - 1; k >= 0; --k)
      if (ramp[k].period.holds(counter)) return ramp[k].period.between(ramp[k].from, ramp[k].to, counter);
    return otherwise;
  }
};

// Sets the targets of the next step, and counts the finished step if asked to.
struct UpdateTargets {
  StepState* step_state;
  int64_t first_step;
  Ramps temperature, thermostat_time;
  bool counts_a_step;

  MDGPU_INLINE int items() const { return 1; }

  MDGPU_INLINE void operator()(int /*item*/) const {
    step_state->step += counts_a_step;
    if (step_state->step < 0) return;
    const int64_t counter = step_state->step - first_step;
    const double kelvin = temperature.at(counter);
    step_state->targets = {counter, kelvin, sqrt(kBoltzmann * kelvin), thermostat_time.at(counter)};
  }
};

}  // namespace mdgpu
