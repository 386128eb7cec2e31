// The kernel of the bonded terms. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "kernels/bonded/bonded.h"

namespace mdgpu {

template void back_end::launch(Backend&, const BondedForces&);

}  // namespace mdgpu
