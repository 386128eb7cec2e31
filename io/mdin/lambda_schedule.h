// Reads lambda.sch, in which Amber gives kinds of term their own dependence on λ. A line is
//
//   type, function, match, start, end
#pragma once

#include <string>
#include <string_view>

namespace mdgpu::io {

inline constexpr std::string_view lambda_schedule_file = "lambda.sch";

// Only two schedules are built: the default, and that under which restraints grow as their region fades.
// Returns whether the text has the second. Throws Error for any other.
bool restraints_grow(std::string_view text, const std::string& path);

}  // namespace mdgpu::io
