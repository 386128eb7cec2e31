// All the kernels of a system without a box. Each back end has one loop for the passes over tiles and another
// for the surface area. The remaining kernels take one atom as an item.
#pragma once

#include <variant>

#include "kernels/implicit/born_model.h"
#include "kernels/implicit/surface_area.h"

namespace mdgpu {

// Brings the blocks' positions and bounds up to date.
struct LoadBlocks {
  Tiles tiles;
  const Vec3d* positions;
  const int* slot_by_id;  // null if the positions are in input order

  MDGPU_INLINE int items() const { return tiles.blocks + tiles.atoms; }

  MDGPU_INLINE void operator()(int item) const {
    if (item < tiles.blocks) return bound(item);
    const int atom = item - tiles.blocks;
    const Vec3d x = position(atom);
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const auto coarse = static_cast<float>(x[axis]);
      tiles.field(AtomBlock::kCoarse + axis, atom) = coarse;
      tiles.field(AtomBlock::kFine + axis, atom) = static_cast<float>(x[axis] - coarse);
    }
  }

 private:
  MDGPU_INLINE Vec3d position(int atom) const { return positions[slot_by_id ? slot_by_id[atom] : atom]; }

  MDGPU_INLINE void bound(int block) const {
    const int first = block * kBlockAtoms;
    Vec3f low = position(first).as<float>(), high = low;
    MDGPU_UNROLL
    for (int lane = 1; lane < kBlockAtoms; ++lane) {
      const Vec3f x = position(first + lane < tiles.atoms ? first + lane : first).as<float>();
      MDGPU_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = either(x[axis] < low[axis], x[axis], low[axis]);
        high[axis] = either(x[axis] > high[axis], x[axis], high[axis]);
      }
    }
    tiles.bounds[block] = {low, high};
  }
};

// Adds the TileSums to the atoms' forces and to the totals, and then clears the TileSums.
struct AddTileSums {
  Tiles tiles;
  Atoms atoms;

  MDGPU_INLINE int items() const { return tiles.atoms; }

  MDGPU_INLINE void operator()(int atom) const {
    const TileSums& tile_sums = tiles.tile_sums;
    const int slot = atoms.slot_of(AtomId{atom});
    const auto force = [&](int axis) { return Force{tile_sums.column(TileSums::kForce + axis)[atom]}; };
    atoms.add_force(slot, {force(0), force(1), force(2)});  // The bonded terms may be running.
    MDGPU_UNROLL
    for (int which = 0; which < TileSums::kColumns; ++which) tile_sums.column(which)[atom] = 0;
    if (atom > 0) return;
    SumWords(tile_sums.sums()->pairs).add_to(&tiles.step_state->totals.pairs);
    SumWords(tile_sums.sums()->solvent).add_to(&tiles.step_state->totals.solvent);
    *tile_sums.sums() = {};
  }
};

// A pass, and then a per-atom kernel that needs its complete sums. A GPU runs both as one kernel: the warp
// that finishes a block's last tile takes that block's atoms. This needs all tiles to be on one rank.
template <class Pass, class PerAtom>
struct PassThen {
  Pass pass;
  PerAtom per_atom;
};

template <class Pass, class PerAtom>
PassThen(Pass, PerAtom) -> PassThen<Pass, PerAtom>;

// The variant is wrapped in a struct, so that backend.h can declare it without including these headers.
struct TileKernel {
  std::variant<SumIntegrals, SumPairForces<false>, SumPairForces<true>, SumIntegralForces, SumSurface,
               PassThen<SumIntegrals, FindBornRadii>, PassThen<SumPairForces<false>, WeighIntegrals>,
               PassThen<SumIntegralForces, AddTileSums>>
      chosen;
};

}  // namespace mdgpu
