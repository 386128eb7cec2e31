// The SIMD loops of PME on the CPU.
#pragma once

#include "kernels/nonbonded/pme.h"

namespace mdgpu::cpu {

// A plane of the grid has extra rows and columns past its edges, called the overhang, so that an atom's grid
// points never wrap in y or z.
inline constexpr int kRowOverhang = 8;
inline constexpr int kRowMultiple = 16;  // so that rows consist of whole vectors

struct PmeLayout {
  PmeModel model;
  int row;  // grid values from one y to the next

  int overhang() const { return model.order - 1; }
  size_t plane() const { return static_cast<size_t>(model.size.y + overhang() + 1) * row; }
};

// Charges are sorted in space, so a thread can skip most blocks of this many charges without reading them.
inline constexpr int kBlockPoints = 64;

// The bit for the slice that holds a fractional x coordinate, with the cell cut into 64 slices along x.
inline uint64_t slice_of(uint32_t fraction) { return uint64_t{1} << (fraction >> 26); }

// Spreads the charges onto the wanted planes, whose range may wrap. `planes` has a pointer for each x,
// including the overhang, which is null if that plane is not wanted. `slices` has, for each block of charges,
// the bits of the slices that they lie in.
void spread_charges(const PmeLayout& layout, const PmeCharges& charges, const uint64_t* slices,
                    const Range& wanted, int32_t* const* planes);

// Interpolates and adds the forces on the slots from `first` up to `end`.
void gather_forces(const PmeLayout& layout, const PmeGeometry& geometry, const Atoms& atoms,
                   const float* const* potential, int first, int end, GatherSums& sums);

}  // namespace mdgpu::cpu
