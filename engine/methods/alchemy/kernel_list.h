// The kernels of free energies. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "engine/methods/alchemy/pair_kernels.h"
#include "engine/methods/alchemy/site_kernels.h"

namespace mdgpu {

template void back_end::launch(Backend&, const alchemy::LocateSites&);
template void back_end::launch(Backend&, const alchemy::SiteTerms&);
template void back_end::launch(Backend&, const alchemy::EnvironmentPairs&);
template void back_end::launch(Backend&, const alchemy::FinishSites&);
template void back_end::launch(Backend&, const alchemy::AcceptSums&);
template void back_end::launch(Backend&, const alchemy::CoreKinetic&);
template void back_end::launch(Backend&, const alchemy::LogSlope&);

}  // namespace mdgpu
