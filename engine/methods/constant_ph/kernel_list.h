// The kernels of constant pH. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/constant_ph/kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const constant_ph::ProposeMove&);
template void back_end::launch(Backend&, const constant_ph::SumChange&);
template void back_end::launch(Backend&, const constant_ph::JudgeMove&);

}  // namespace mdgpu
