// The per-atom kernels of a system without a box, and the change of charges. The build compiles this list
// once for each back end; see Backend::run.
#pragma once

#include "kernels/implicit/set_charges.h"
#include "kernels/implicit/solvent_kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const LoadBlocks&);
template void back_end::launch(Backend&, const FindBornRadii&);
template void back_end::launch(Backend&, const WeighIntegrals&);
template void back_end::launch(Backend&, const AddTileSums&);
template void back_end::launch(Backend&, const SetCharges&);

}  // namespace mdgpu
