// The stages that follow the reading of an mdin's keywords, in their order.
#pragma once

#include <set>
#include <span>
#include <string_view>

#include "io/mdin/mdin.h"
#include "io/mdin/namelist.h"

namespace mdgpu::io {

// Resolves the defaults that depend on other keywords, and checks the settings against each other.
// The values of the `refused` keywords are not known.
void settle_keywords(Mdin& mdin, const std::set<std::string_view>& refused, Diagnostics& diagnostics);

// Reads the &wt cards, and the lines such as `DISANG=file`, which it removes from `lines`.
void read_nmr_cards(std::span<const Namelist> namelists, std::vector<LooseText>& lines, Mdin& mdin,
                    Diagnostics& diagnostics);

// Reads the GROUP input of restraints, then of the belly, for whichever is on and has no mask.
void read_group_cards(std::span<const LooseText> lines, Mdin& mdin, Diagnostics& diagnostics);

}  // namespace mdgpu::io
