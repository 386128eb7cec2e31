// A topology as bytes, for other processes of the same program. That takes far less memory than its text.
#pragma once

#include "io/topology/parm7.h"

namespace mdgpu::io {

std::string to_bytes(Topology& topology);
Topology topology_from_bytes(std::string_view bytes);

}  // namespace mdgpu::io
