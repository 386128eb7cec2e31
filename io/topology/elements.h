// The chemical elements, for masks and for topologies that do not name them.
#pragma once

#include <string_view>

namespace mdgpu::io {

// Returns "" if no element has this number.
std::string_view element_symbol(int atomic_number);

// Allows for repartitioned hydrogen masses and united atoms. 0 for an extra point or an unknown mass.
int guess_atomic_number(std::string_view atom_name, double mass);

}  // namespace mdgpu::io
