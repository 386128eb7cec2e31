// A fingerprint tells whether a job is the same as the job that wrote a checkpoint. It depends only on what
// the inputs mean, so their spelling, comments and file names may change.
#pragma once

#include <span>

#include "io/coordinates/restart.h"
#include "io/files/run_files.h"
#include "io/mdin/disang.h"

namespace mdgpu::io {

// Returns a keyword's value as text, in a form that does not depend on how the mdin spelt it.
std::string text_of(const Mdin& mdin, std::string_view keyword);

// Leaves out ntwr and ivcap, which change no result, and ig, since the checkpoint holds the seed itself.
Fingerprint fingerprint_of(const Mdin& mdin, const Topology& topology);
// These give the fingerprint's entries "DISANG" (from restraints), and "-c" and "-ref" (from a restart).
std::string fingerprint_of(std::span<const NmrRestraint> restraints);
std::string fingerprint_of(const Restart& restart);

// Returns a line for each difference, without a remedy: `prod.in:7: temp0 is 310, but was 300`.
std::vector<std::string> list_changes(Fingerprint before, Fingerprint now, const Mdin& mdin,
                                      const FileNames& files);

}  // namespace mdgpu::io
