// One rank's part of a periodic system.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/links.h"

namespace mdgpu::mpi {

// The crew must outlive the domain.
std::unique_ptr<Domain> make_subdomain(const RankContext& context, Decomposition decomposition,
                                       const System& system, const State& state,
                                       const ForceSettings& settings);

}  // namespace mdgpu::mpi
