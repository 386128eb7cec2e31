// Reads Slurm's environment variables, which sbatch(1) and srun(1) describe.
#include "engine/parallel/slurm.h"

#include <cstdlib>

#include "io/common/text.h"

namespace mdgpu {
namespace {

std::optional<int64_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? io::parse_integer(text) : std::nullopt;
}

}  // namespace

int slurm_task_count() { return static_cast<int>(number_in("SLURM_STEP_NUM_TASKS").value_or(1)); }

std::optional<Clock::time_point> slurm_end_time() {
  using std::chrono::system_clock;
  const std::optional<int64_t> end = number_in("SLURM_JOB_END_TIME");
  if (!end || *end < 0 || *end > system_clock::to_time_t(system_clock::time_point::max()))
    return std::nullopt;
  return Clock::now() + (system_clock::from_time_t(*end) - system_clock::now());
}

}  // namespace mdgpu
