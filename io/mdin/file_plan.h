// Lists the input and output files that an mdin asks for.
#pragma once

#include "io/files/run_files.h"
#include "io/mdin/mdin.h"

namespace mdgpu::io {

// Methods add their own files to the plan later. A trajectory's atom count is ntwprt, or SIZE_MAX for all
// atoms; the caller lowers it to the system's count.
FilePlan plan_files(const JobOptions& options, const Mdin& mdin);

}  // namespace mdgpu::io
