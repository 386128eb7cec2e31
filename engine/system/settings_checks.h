// What an mdin must agree with besides itself: the command line, the start, and the other copies.
#pragma once

#include "engine/system/settings.h"

namespace mdgpu {

// A part of make_settings.
void check_mdin(const io::Mdin& mdin, Thermostat thermostat, const io::CommandLine& command_line,
                io::Warnings& warnings);

// Throws io::Error unless the mdin's job can start from these coordinates.
void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 const io::Topology& topology);

// Copies that exchange must agree in these, and in the interval of their checkpoints.
std::vector<std::string_view> common_keywords(io::ExchangeKind kind);
inline constexpr std::string_view kCheckpointKeyword = "ntwr";

}  // namespace mdgpu
