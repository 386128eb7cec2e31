// The kernels of restraints. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/restraints/kernels.h"
#include "engine/methods/restraints/target_kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const PositionRestraintForces&);
template void back_end::launch(Backend&, const RestraintForces&);
template void back_end::launch(Backend&, const SumFit&);
template void back_end::launch(Backend&, const FitReference&);
template void back_end::launch(Backend&, const SumDeviation&);
template void back_end::launch(Backend&, const TargetForces&);

}  // namespace mdgpu
