// The kernels of boosts. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/acceleration/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const acceleration::FindBoost&);
template void back_end::launch(Backend&, const acceleration::WeighForces&);

}  // namespace mdgpu
