// The energy blocks of mdout, for dynamics and for minimisation. Labels and line order are Amber's.
#pragma once

#include <optional>

#include "io/common/replica.h"
#include "io/logs/energy_table.h"

namespace mdgpu::io {

std::string format_energies(const EnergyTable& e, const std::optional<ReplicaStamp>& replica = {});

// The averages and RMS blocks: of a whole run, and of a window of ntave steps.
std::string format_averages(const EnergyStatistics& statistics);
std::string format_window_averages(const EnergyStatistics& statistics);

// A block of mdout, and also the whole of mdinfo. It names the atom with the largest force.
std::string format_minimisation(const EnergyTable& e, std::span<const std::string> atom_names);

enum class MinimisationEnd { converged, out_of_cycles, stalled };

// The reason, and the heading of the last block.
std::string format_minimisation_end(MinimisationEnd end);

}  // namespace mdgpu::io
