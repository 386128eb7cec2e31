// Systems with no box: implicit solvent, and vacuum.
#pragma once

#include "engine/parallel/communicator.h"

namespace mdgpu {

// Throws io::Error, naming `path`, for a topology that the model does not fit.
std::shared_ptr<const ImplicitSolvent> make_implicit_solvent(const io::Topology& topology,
                                                             const std::string& path, const System& system,
                                                             const ForceSettings& settings);

std::unique_ptr<Domain> make_nonperiodic_domain(Backend& backend, const System& system, const State& state,
                                                const ForceSettings& settings, Communicator& communicator);

}  // namespace mdgpu
