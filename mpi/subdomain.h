// The Domain of one rank, when a periodic system is divided in space among several.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/links.h"

namespace mdgpu::mpi {

// The context must outlive the domain.
std::unique_ptr<Domain> make_subdomain(const RankContext& context, Decomposition decomposition,
                                       const System& system, const State& state,
                                       const ForceSettings& settings);

}  // namespace mdgpu::mpi
