// The leap-frog step together with the small stages on either side of it. A GPU runs them as one kernel,
// since nothing else can run beside them, and each kernel adds its latency to the step. The CPU runs them in
// turn.
#pragma once

#include "kernels/integrate/coupling.h"
#include "kernels/integrate/leapfrog.h"
#include "kernels/integrate/molecules.h"

namespace mdgpu {

// A stage that the step may leave out. std::optional is not trivially copyable under every compiler.
template <class Kernel>
struct Stage {
  bool runs;
  Kernel kernel;
};

template <bool kMiddle>
struct Update {
  Stage<MolecularVirial> virial;
  Leapfrog<kMiddle> leapfrog;
  Stage<SumCentres> new_centres;
  Stage<FinishStep> finish;
};

}  // namespace mdgpu
