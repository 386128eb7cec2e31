// The kernels of the bonded terms. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/bonded/restraints.h"

namespace mdgpu {

template void back_end::launch(Backend&, const BondedForces&);
template void back_end::launch(Backend&, const PositionRestraintForces&);
template void back_end::launch(Backend&, const RestraintForces&);
template void back_end::launch(Backend&, const FieldForces&);

}  // namespace mdgpu
