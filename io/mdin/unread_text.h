// Detects text outside the namelists that was plainly meant to be read. Amber skips such text. So
// `gamma_ln=1/2, temp0=400` runs at 300 K, because / ends the namelist, and `& rst iat=9,60` restrains
// nothing.
#pragma once

#include <span>
#include <vector>

#include "io/mdin/namelist.h"

namespace mdgpu::io {

enum class ControlFile { mdin, disang, colvars };

// Refuses such lines, and returns the others: titles, remarks, GROUP cards and an mdin's redirections.
std::vector<LooseText> refuse_unread(std::span<const LooseText> lines, ControlFile file,
                                     Diagnostics& diagnostics);

}  // namespace mdgpu::io
