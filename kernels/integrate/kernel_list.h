// The kernels that move atoms. The build compiles this list once for each back end; see Backend::run.
#pragma once

#include "kernels/integrate/coupling.h"
#include "kernels/integrate/descent.h"
#include "kernels/integrate/lone_pairs.h"
#include "kernels/integrate/molecules.h"
#include "kernels/integrate/spin.h"
#include "kernels/integrate/update.h"

namespace mdgpu {

template void back_end::launch(Backend&, const Update<false>&);
template void back_end::launch(Backend&, const Update<true>&);
template void back_end::launch(Backend&, const HalfStepBack&);
template void back_end::launch(Backend&, const ExportForces&);
template void back_end::launch(Backend&, const PlaceExtraPoints&);
template void back_end::launch(Backend&, const ClearCentres&);
template void back_end::launch(Backend&, const SumCentres&);
template void back_end::launch(Backend&, const MolecularVirial&);
template void back_end::launch(Backend&, const Rescale&);
template void back_end::launch(Backend&, const FinishStep&);
template void back_end::launch(Backend&, const RecordStep&);
template void back_end::launch(Backend&, const ProposeVolume&);
template void back_end::launch(Backend&, const JudgeVolume&);
template void back_end::launch(Backend&, const TrialCopy&);
template void back_end::launch(Backend&, const UpdateTargets&);
template void back_end::launch(Backend&, const SumPoints&);
template void back_end::launch(Backend&, const GatherVectors&);
template void back_end::launch(Backend&, const SetVelocities&);
template void back_end::launch(Backend&, const LonePairs&);
template void back_end::launch(Backend&, const SumSpin&);
template void back_end::launch(Backend&, const StopSpin&);
template void back_end::launch(Backend&, const Blend&);
template void back_end::launch(Backend&, const DotProduct&);
template void back_end::launch(Backend&, const Descend&);
template void back_end::launch(Backend&, const FreeForces&);

}  // namespace mdgpu
