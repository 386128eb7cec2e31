// The kernels of the wall. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "tests/wall/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const WallForces&);
template void back_end::launch(Backend&, const CountOutside&);

}  // namespace mdgpu
