// The kernels that sort atoms. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "kernels/nonbonded/reorder.h"

namespace mdgpu {

template void back_end::launch(Backend&, const ClearColumns&);
template void back_end::launch(Backend&, const BinAtoms&);
template void back_end::launch(Backend&, const PadColumns&);
template void back_end::launch(Backend&, const PlaceAtoms&);
template void back_end::launch(Backend&, const BinGroups&);
template void back_end::launch(Backend&, const MoveGroups&);
template void back_end::launch(Backend&, const ToInputOrder&);

}  // namespace mdgpu
