// Things that happen every so many steps. An interval of 0 means never.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mdgpu {

inline bool is_due(std::int64_t step, std::int64_t interval) { return interval > 0 && step % interval == 0; }

// Returns the first step after `step` at which any of the intervals is due.
inline std::int64_t next_due(std::int64_t step, std::initializer_list<std::int64_t> intervals) {
  std::int64_t next = INT64_MAX;
  for (const std::int64_t interval : intervals)
    if (interval > 0) next = std::min(next, step - step % interval + interval);
  return next;
}

}  // namespace mdgpu
