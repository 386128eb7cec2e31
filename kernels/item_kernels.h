// Every per-item kernel. Each back end has one loop that runs any of them, so a new one only needs listing.
//
// A kernel is a trivially copyable struct with items() and a call operator that takes an item's index.
// One that sums over its items names a type Sums, made of 64-bit integers; its call operator then also takes
// a Sums to add to, and the loop adds those up in *totals, unless that is null.
#pragma once

#include <variant>

#include "kernels/bonded/bonded.h"
#include "kernels/bonded/restraints.h"
#include "kernels/decomposition/halo.h"
#include "kernels/decomposition/migration.h"
#include "kernels/integrate/coupling.h"
#include "kernels/integrate/descent.h"
#include "kernels/integrate/leapfrog.h"
#include "kernels/integrate/lone_pairs.h"
#include "kernels/integrate/molecules.h"
#include "kernels/integrate/spin.h"
#include "kernels/nonbonded/reorder.h"

namespace mdgpu {

using ItemKernel =
    std::variant<ClearColumns, BinAtoms, PadColumns, PlaceAtoms, BinGroups, MoveGroups, ToInputOrder,
                 BondedForces, Leapfrog<false>, Leapfrog<true>, HalfStepBack, ExportForces, PlaceExtraPoints,
                 ClearCentres, SumCentres, MolecularVirial, Rescale, FinishStep, ProposeVolume, JudgeVolume,
                 TrialCopy, UpdateTargets, SumPoints, LonePairs, PositionRestraintForces, RestraintForces,
                 FieldForces, SumSpin, StopSpin, Blend, DotProduct, Descend, FreeForces,
                 // Only under MPI:
                 ForgetAtoms, ChooseLeavers, PackMigratingGroups, UnpackMigratingGroups, ChooseTerms,
                 MeasureOverhang, ChooseHalo, ChoosePmePoints, PackHalo, UnpackHalo, PackForces, AddForces,
                 PackPmePoints, SignPmeForces, AddPmeForces>;

template <class Kernel>
concept Summing = requires {
  typename Kernel::Sums;
};

}  // namespace mdgpu
