// The kernels of restraints. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/restraints/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const PositionRestraintForces&);
template void back_end::launch(Backend&, const RestraintForces&);

}  // namespace mdgpu
