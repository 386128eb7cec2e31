// The kernels that pack and unpack the messages between ranks. The build compiles this list once for each
// back end; see Backend::run.
#pragma once

#include "kernels/decomposition/halo.h"

namespace mdgpu {

template void back_end::launch(Backend&, const ForgetAtoms&);
template void back_end::launch(Backend&, const ChooseMigratingGroups&);
template void back_end::launch(Backend&, const PackMigratingGroups&);
template void back_end::launch(Backend&, const UnpackMigratingGroups&);
template void back_end::launch(Backend&, const ChooseTerms&);
template void back_end::launch(Backend&, const MeasureOverhang&);
template void back_end::launch(Backend&, const ChooseHalo&);
template void back_end::launch(Backend&, const PackHalo&);
template void back_end::launch(Backend&, const UnpackHalo&);
template void back_end::launch(Backend&, const ExportPositions&);
template void back_end::launch(Backend&, const ImportPositions&);
template void back_end::launch(Backend&, const PackForces&);
template void back_end::launch(Backend&, const AddForces&);

}  // namespace mdgpu
