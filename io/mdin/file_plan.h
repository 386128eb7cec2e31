// The files that an mdin asks for.
#pragma once

#include "io/files/run_files.h"
#include "io/mdin/mdin.h"

namespace mdgpu::io {

// Methods add their own. Frames hold all atoms or the first ntwprt; the caller lowers that to the system's
// count.
FilePlan plan_files(const JobOptions& options, const Mdin& mdin);

}  // namespace mdgpu::io
