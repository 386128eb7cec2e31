// The copies of an ensemble: their command lines, and the check that they keep out of each other's files.
#pragma once

#include <span>

#include "io/command/command_line.h"
#include "io/common/error.h"

namespace mdgpu::io {

// Under -groupfile, `groupfile` is that file's text. Throws one Error that names every bad line.
std::vector<CommandLine> list_replicas(const CommandLine& whole, std::string_view groupfile, int drawn_seed,
                                       Warnings& warnings);

// Takes each copy's plan. Throws Error if one writes a file that another reads or writes; mdinfo and
// /dev/null may be shared. Touches no file.
void check_apart(std::span<const CommandLine> replicas, std::span<const FilePlan> plans);

}  // namespace mdgpu::io
