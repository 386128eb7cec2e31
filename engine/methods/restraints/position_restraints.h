// Restraints of atoms to reference positions (ntr = 1); kernels.h has the equation.
#pragma once

#include "engine/job/job.h"

namespace mdgpu::restraints {

// Adds the method to the job, and returns the number of restrained atoms. Throws io::Error for a reference
// that does not fit.
size_t add_position_restraints(Job& job, const Starts& starts);

}  // namespace mdgpu::restraints
