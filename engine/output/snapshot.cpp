// The intervals of the outputs.
#include "engine/output/snapshot.h"

#include "engine/dynamics/schedule.h"

namespace mdgpu {

int64_t OutputSchedule::next_output(int64_t step) const {
  const OutputSettings& o = output;
  const int64_t dump = o.dump_interval == 0 ? steps
                       : step == 0          ? 1
                                            : next_due(step - 1, {o.dump_interval}) + 1;
  return std::min({steps, dump,
                   next_due(step, {o.energy_interval, o.sample_interval(), o.table_interval, o.frame_interval,
                                   o.velocity_interval, o.force_interval, o.restart_interval})});
}

Request OutputSchedule::request(int64_t step) const {
  return {is_due(step, output.sample_interval()) || is_due(step, output.table_interval) || step == steps,
          is_due(step, output.force_interval)};
}

bool OutputSchedule::frame_due(int64_t step) const {
  return is_due(step, output.frame_interval) || is_due(step, output.velocity_interval);
}

// Restraints are dumped by the counter, which is one behind the step.
bool OutputSchedule::dump_due(int64_t step) const { return is_due(step - 1, output.dump_interval); }

// The last restart is written when the files are closed.
bool OutputSchedule::restart_due(int64_t step) const {
  return is_due(step, output.restart_interval) && step < steps;
}

}  // namespace mdgpu
