// The kernels of PLUMED. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/plumed/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const plumed::AddHostForces&);

}  // namespace mdgpu
