// Warnings of likely mistakes in an mdin, and the checks of an mdin against its start.
#pragma once

#include "engine/system/settings.h"

namespace mdgpu {

// Warns of likely mistakes. make_settings calls this.
void check_mdin(const io::Mdin& mdin, io::Warnings& warnings);

// Throws io::Error unless the mdin's job can start from these coordinates.
void check_start(const io::Mdin& mdin, const io::FileNames& files, const io::Restart& restart,
                 const io::Topology& topology);

}  // namespace mdgpu
