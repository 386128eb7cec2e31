// The kernel of the electric field. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/electric_field/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const FieldForces&);

}  // namespace mdgpu
