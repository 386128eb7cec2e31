// Makes the command line of each replica of an ensemble, and checks that the replicas' files do not collide.
#pragma once

#include <span>

#include "io/command/command_line.h"
#include "io/common/error.h"

namespace mdgpu::io {

// Under -groupfile, `groupfile` is that file's text. Throws one Error that names every bad line.
std::vector<CommandLine> list_replicas(const CommandLine& whole, std::string_view groupfile, int drawn_seed,
                                       Warnings& warnings);

// `plans` has an entry for each replica. Throws Error if a replica writes a file that another reads or
// writes; only mdinfo and special files such as /dev/null may be shared. Changes no file.
void check_apart(std::span<const CommandLine> replicas, std::span<const FilePlan> plans);

}  // namespace mdgpu::io
