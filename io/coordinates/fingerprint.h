// Tells whether a job is the one that wrote a checkpoint. It goes by what the inputs mean, so their
// spelling, comments and names may change.
#pragma once

#include <span>

#include "io/coordinates/restart.h"
#include "io/files/run_files.h"
#include "io/mdin/disang.h"

namespace mdgpu::io {

// A keyword's value, the same however it was spelt.
std::string text_of(const Mdin& mdin, std::string_view keyword);

// Leaves out ntwr and ivcap, which change no result, and ig, since the checkpoint holds the seed itself.
Fingerprint fingerprint_of(const Mdin& mdin, const Topology& topology);
// For the entry "DISANG", and for "-c" and "-ref".
std::string fingerprint_of(std::span<const NmrRestraint> restraints);
std::string fingerprint_of(const Restart& restart);

// A line for each difference, without its remedy: `prod.in:7: temp0 is 310, but was 300`.
std::vector<std::string> list_changes(Fingerprint before, Fingerprint now, const Mdin& mdin,
                                      const FileNames& files);

}  // namespace mdgpu::io
