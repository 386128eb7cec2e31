// The scalar state of a simulation: the step number, the cell, the sums and the decisions. It is stored with
// the atoms, on the GPU if there is one, so that a step never has to ask the host for anything.
#pragma once

#include <cstring>

#include "kernels/core/cell.h"
#include "kernels/core/transport.h"

namespace mdgpu {

// The sums that kernels form over their items. Each struct holds 64-bit integers only.
// A virial here is the diagonal of the sum of r ⊗ F, which is -dU/d(ln L) for each axis.
struct BondedSums {
  Energy bond, angle, dihedral, cmap, urey_bradley, improper, vdw_14, coulomb_14;
  Energy vdw, coulomb;  // of DistantExclusion
  Vec3<Energy> virial;
  int64_t clashes;
};

inline constexpr int kPairForceBits = 16;
using PairVirial = Fixed<kLatticeBits + kPairForceBits, EnergyTag>;  // kcal/mol, up to 2.7e8

struct PairSums {
  Energy twice_vdw, twice_coulomb;  // doubled, so a pair computed from both ends adds whole units
  Vec3<PairVirial> virial;
  int64_t clashes;  // also doubled
};

struct PmeSums {
  Energy energy;
  Vec3<Energy> virial;
};

struct SolventSums {
  Energy born, surface;
};

// The energy terms of methods, whose indices Simulation::add_energy_terms assigns. Restraints have the first
// few, since Amber reports their sum separately.
struct MethodSums {
  static constexpr int kRestraints = 6, kTerms = 10;
  Energy term[kTerms];

  MDGPU_INLINE Energy restraints() const { return sum(0, kRestraints); }
  MDGPU_INLINE Energy others() const { return sum(kRestraints, kTerms); }
  MDGPU_INLINE Energy all() const { return sum(0, kTerms); }

  MDGPU_INLINE Energy sum(int first, int end) const {
    Energy total{};
    for (int k = first; k < end; ++k) total = total + term[k];
    return total;
  }
};

struct GatherSums {
  Vec3<Force> net_force;  // of PME; all other forces cancel exactly
};

struct MoleculeSums {
  Vec3<Energy> kinetic;          // of the centres of mass
  Vec3<Energy> internal_virial;  // of all forces about the centres of mass
};

struct MotionSums {
  Energy kinetic_before, kinetic, kinetic_after;  // half a step before, on the step, half a step after
  Vec3<Momentum> momentum;
};

// Any of the above as plain integers, for the loops that add them up.
template <class Sums>
struct SumWords {
  static constexpr int kCount = sizeof(Sums) / sizeof(int64_t);
  int64_t word[kCount];

  MDGPU_INLINE explicit SumWords(const Sums& sums) { memcpy(word, &sums, sizeof sums); }

  MDGPU_INLINE void add_to(Sums* totals) const {
    MDGPU_UNROLL
    for (int k = 0; k < kCount; ++k)
      if (word[k] != 0) atomic_add(reinterpret_cast<int64_t*>(totals) + k, word[k]);
  }
};

// Simulation all-reduces ranges of these fields, each in one message, so their order matters.
struct Totals {
  BondedSums bonded;
  PairSums pairs;
  PmeSums pme;
  SolventSums solvent;
  MethodSums in_trial;  // the methods' energies in a Monte Carlo volume move
  MethodSums methods;
  MoleculeSums molecules;
  MotionSums motion;
  GatherSums gather;  // all-reduced with each evaluation of the forces, so it is already complete
};

// The faults that stop a run. If a step has several, the last in this list is kept, as the likeliest cause.
enum class FaultKind : uint64_t {
  none,
  outdated_domain,  // not an error: a rank's halo or list no longer serves, so the step must be replayed
  cell_too_large,
  cell_too_small,
  constraint,
  runaway,
  geometry,
  overlap
};

inline constexpr int kAtomBits = 26;
inline constexpr int kMostAtoms = 1 << (kAtomBits - 1);  // one bit less, since lists also index their padding

// An atom's index in the input files. Its index in the sorted arrays is a plain int, called its slot.
enum class AtomId : int32_t {};

MDGPU_INLINE int index_of(AtomId id) { return static_cast<int>(id); }

// The kind of a fault and its two atoms, packed into one word. An atomic maximum then keeps the same fault
// whatever the scheduling.
struct Fault {
  uint64_t word;

  MDGPU_INLINE void raise(FaultKind what, AtomId a = {}, AtomId b = {}) {
    const uint64_t low = index_of(a < b ? a : b), high = index_of(a < b ? b : a);
    atomic_max(&word, static_cast<uint64_t>(what) << 2 * kAtomBits | low << kAtomBits | high);
  }
  MDGPU_INLINE FaultKind kind() const { return static_cast<FaultKind>(word >> 2 * kAtomBits); }
  int first_atom() const { return static_cast<int>(word >> kAtomBits) & ((1 << kAtomBits) - 1); }
  int second_atom() const { return static_cast<int>(word & ((1 << kAtomBits) - 1)); }
};

// If the list's range is shorter than the brick, at most 3 × 4 × 4 periodic images of the brick are in range,
// however skewed the cell. kHomeImage is the index of the unshifted image.
inline constexpr int kImages = 48, kImageBits = 6, kHomeImage = 16 + 2 * 4 + 2;

// A window is the rectangular part of space that a neighbour list covers, in lattice points. Atoms are
// wrapped into the brick that starts at the window's origin. For a whole system, the window is that brick.
struct Window {
  Vec3i origin, extent;
};

// The geometry that the neighbour list was built for, and how far atoms may move before it could miss a pair.
// The skin is the margin beyond the cutoff within which the list also holds pairs.
struct ListState {
  double cutoff, range;  // Å; range = cutoff + skin
  Cell cell;             // at the build
  Vec3i image[kImages];  // the translation to each periodic image, in whole cells
  Vec3i shift[kImages];  // the same in lattice points, at the build
  Window window;
  Vec3f strain;        // the cell's present size over its size at the build
  float ageing_move2;  // Å²; after a longer move the list is ageing: MPI ranks then rebuild it a step early
  float stale_move2;   // Å²; after a longer move the list is stale
  int ageing, stale;
  int64_t builds;
  // Counts that a GPU reports, from which the host enlarges the list.
  int longest;                 // the most entries of a cluster whose list has overflowed
  int clusters_needed[2];      // for a domain's owned atoms, and for its halo
  int own_clusters, clusters;  // of a domain; both 0 if there was no room for them

  static constexpr float kRoundingMargin = 1e-3F;  // Å
  static constexpr double kQuickStep = 0.12;       // Å; a step of a hydrogen at 4 times its thermal speed

  // An atom's squared displacement from where the strain of the cell alone would have taken it.
  MDGPU_INLINE float move2(const Vec3i& now, const Vec3i& at_build) const {
    return norm2(from_lattice(now) - each_times(from_lattice(at_build), strain));
  }
};

// How far atoms have moved since the halos were chosen, in thousandths of the free move; see HaloLimits.
struct Drift {
  static constexpr uint64_t kFull = 1000, kLeast = 500;  // Moves shorter than kLeast go unrecorded.
  uint64_t stray, approach;

  // The halos serve while this is below kFull. An atom's approach to a zone beyond the reach of its rank's
  // bounds is not measured, but is at most its stray.
  MDGPU_INLINE uint64_t used() const {
    const uint64_t out = stray > kLeast ? stray : kLeast, in = approach > out ? approach : out;
    return (out + in) / 2;
  }
};

// The geometry that a rank's halo was chosen for. All of it is zero for a whole system.
struct HaloState {
  Vec3i brick;  // of the cell at that time
  Window window;
  float free_move;  // Å; half the halo's margin
  float growth;  // the factor by which the cell may grow before PME needs more waves than the ranks exchange
  int paired;    // slots from this one on are halo atoms that only bonded terms need
  Drift drift;   // StepState::drift as of the last evaluation of the forces

  // The window grows and shrinks with the cell.
  MDGPU_INLINE Window window_in(const Cell& cell) const {
    Window scaled{{}, cell.brick()};
    if (brick.x == 0) return scaled;
    MDGPU_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t now = scaled.extent[axis];
      scaled.origin[axis] = static_cast<int>(window.origin[axis] * now / brick[axis]);
      scaled.extent[axis] = static_cast<int>(window.extent[axis] * now / brick[axis]);
    }
    return scaled;
  }

  // The window reaches free_move + range past the owned atoms. That distance shrinks with the cell, but the
  // list's range does not. The halo itself is thick enough whenever the window is. The result is measured in
  // the cell that the halo was chosen for.
  MDGPU_INLINE float free_move_in(const Cell& cell, float range) const {
    constexpr float kRoundingMargin = 0.01F;  // Å
    const Vec3f now = cell.brick().as<float>(), then = brick.as<float>();
    const Vec3f strain{now.x / then.x, now.y / then.y, now.z / then.z};
    if (largest(strain) > growth) return 0;
    return larger(0.0F, free_move + range - range / smaller(1.0F, smallest(strain)) - kRoundingMargin);
  }
};

// What the thermostat and the barostat remember from one step to the next.
struct CouplingMemory {
  double previous_kinetic;  // for the Berendsen thermostat; 0 before its first step
  double volume_amplitude;  // of a Monte Carlo move, as a fraction of the volume
  int attempts, successes;  // since the amplitude last changed
};

// What the thermostat and the barostat have decided to do to every atom; Rescale carries it out.
struct Scaling {
  double velocity;
  Vec3d drift;  // taken from every velocity after scaling
  Cell old_cell;
};

// The state of a Monte Carlo volume move.
struct VolumeTrial {
  Totals totals;  // before the move
  double margin;  // kcal/mol by which the move met the condition of acceptance
  double bias;    // added to the margin; 0 except in the GPU's start-up check, which forces each outcome
  int rejected;   // set until the move is accepted
  int64_t attempts, successes;  // in this run
};

// The sums of the last finished step, and the size of the cell that they belong to.
struct StepRecord {
  Totals totals;
  double volume;
  Vec3d lengths;
};

// The conditions that are prescribed for a step.
struct Targets {
  int64_t counter;                          // the steps that this run has finished
  double temperature, root_thermal_energy;  // K, and √kT
  double thermostat_time;                   // ps
};

struct StepState {
  int64_t step;  // finished steps, counted through all restarts; below 0 in Simulation::relax
  Cell cell;
  Targets targets;
  int minimising;  // nonzero in a minimisation; see clashes.h
  Totals totals;
  StepRecord last;
  ListState list;
  HaloState halo;
  PairTimes pair_times;
  unsigned updated_blocks;  // of a GPU's Update kernel; 0 between kernels
  CouplingMemory memory;
  Scaling scaling;
  VolumeTrial trial;
  Fault fault;  // raised during this step
  // With each evaluation of the forces, the ranks all-reduce the next four words to their maxima.
  Fault halt;  // the fault of the first step that had one; nothing moves once it is set
  Drift drift;
  uint64_t ageing;  // nonzero if the ranks are to rebuild their lists before the next evaluation

  static constexpr int kAgreedWords = 4;

  MDGPU_INLINE bool halted() const { return halt.kind() != FaultKind::none; }

  // Works out how far atoms may move in the present cell. A pair that was beyond the list's range at the
  // build is now at least strain × range - 2 × move apart. Growth is not counted on, since some pairs
  // have a shorter cutoff and range, and gain less from it.
  MDGPU_INLINE void update_free_move() {
    const Vec3d now = cell.brick().as<double>(), then = list.cell.brick().as<double>();
    const Vec3d strain{now.x / then.x, now.y / then.y, now.z / then.z};
    list.strain = strain.as<float>();
    const double free =
        fmax(0.0, (fmin(1.0, smallest(strain)) * list.range - list.cutoff) / 2 - ListState::kRoundingMargin);
    list.stale_move2 = static_cast<float>(square(free));
    list.ageing_move2 = static_cast<float>(square(fmax(0.0, free - ListState::kQuickStep)));
  }

  // Unequal factors are for rectangular cells only.
  MDGPU_INLINE void scale_cell(const Vec3d& factor) {
    scaling.old_cell = cell;
    const Vec3d lengths = each_times(cell.lengths, factor), widths = each_times(cell.widths(), factor);
    const double least = 2 * list.cutoff;
    if (!(widths.x > least && widths.y > least && widths.z > least))
      return fault.raise(FaultKind::cell_too_small);
    if (!(largest(lengths) < kLongestCellEdge)) return fault.raise(FaultKind::cell_too_large);
    cell = cell.resized(lengths);
    update_free_move();
  }
};

}  // namespace mdgpu
