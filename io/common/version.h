// The release number, which the build takes from the CMake project.
#pragma once

#include <string_view>

namespace mdgpu::io {

inline constexpr std::string_view version = MDGPU_VERSION;

}  // namespace mdgpu::io
