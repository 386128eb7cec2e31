// The readers and writers of the ASCII and NetCDF restart formats, which restart.h chooses between.
#pragma once

#include <string>
#include <string_view>

#include "io/coordinates/restart.h"

namespace mdgpu::io {

Restart parse_ascii_restart(std::string_view text, const std::string& path);
std::string format_ascii_restart(const Restart& restart);

Restart parse_netcdf_restart(std::string bytes, const std::string& path, Warnings& warnings);
std::string format_netcdf_restart(const Restart& restart, const std::string& path);

// Format 2 stored a checkpoint's numbers by position. This gives them the keys of format 3.
void add_keys_of_format_2(Checkpoint& run, NamedNumbers& offsets, std::size_t atoms);

}  // namespace mdgpu::io
