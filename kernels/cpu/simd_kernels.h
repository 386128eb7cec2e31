// The per-item kernels whose items go across the SIMD lanes. Each function does one chunk of a kernel's work.
#pragma once

#include "kernels/bonded/bonded.h"
#include "kernels/integrate/leapfrog.h"

namespace mdgpu::cpu {

// Returns how many of the groups it has moved: the rigid waters at the start of the range.
int move_waters(const Leapfrog<false>& step, const Range& groups, MotionSums& sums);
int move_waters(const Leapfrog<true>& step, const Range& groups, MotionSums& sums);

// Evaluates the same fraction of each kind of term that has a form in float. The terms that are left for
// double precision, or whose energies are wanted, go to `in_double` with whether their forces have been
// added.
using InDouble = void (*)(const BondedForces& kernel, int item, bool has_forces, BondedSums& sums);
void add_float_terms(const BondedForces& kernel, int chunk, int chunks, InDouble in_double, BondedSums& sums);

}  // namespace mdgpu::cpu
