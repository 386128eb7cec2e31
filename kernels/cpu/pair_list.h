// The CPU's pair list. Each cluster of eight atoms has a list of single atoms, which go across the SIMD
// lanes. Those that were well inside the cutoff at the build are computed at every step. The others are
// sifted first: by their distance at the build and how far atoms have moved since, and then by their present
// distance. So a wide skin costs little, and the list can live long.
#pragma once

#include <array>
#include <vector>

#include "kernels/nonbonded/columns.h"
#include "kernels/nonbonded/pair_model.h"
#include "kernels/profile.h"

namespace mdgpu::cpu {

inline constexpr int kClusterSize = 8;
inline constexpr int kWidestVector = 16;  // lanes; arrays that SIMD code reads or fills are padded by this
inline constexpr int kBlockPlaces = 64;   // threads note which blocks of places they have pushed

// A place and a periodic image.
using Entry = int32_t;

inline Entry make_entry(int place, int image) { return place << kImageBits | image; }
inline int place_of(Entry entry) { return static_cast<int>(static_cast<uint32_t>(entry) >> kImageBits); }
inline int image_of(Entry entry) { return entry & ((1 << kImageBits) - 1); }

inline constexpr int kDistantImage = kImages;
inline constexpr Vec3i kDistantShift{1 << 30, 0, 0};  // 2048 Å

// Where a gap between clusters lies, so that no search finds it: 3072 Å.
inline constexpr int32_t kGapCoordinate = 3 << 29;

// A mask has a bit for each of the cluster's atoms that excludes the entry, and this for the cluster's own.
inline constexpr int32_t kOwnAtom = 1 << kClusterSize;

// A list's parts, in order. Plain atoms have no Lennard-Jones interaction with anything.
enum Part { kMasked, kNearLj, kNearPlain, kFarLj, kFarPlain, kParts };

// Entries this far inside the cutoff seldom leave it during a list's life, so sifting them would be wasted.
inline constexpr float kNearMargin = 0.3F;  // Å

// Far entries keep their squared distance as the number of a shell. Rounding cannot change the order of two.
struct Shells {
  static constexpr float kLast = 255;
  float near2, per_area;

  explicit Shells(const ListState& list)
      : near2(square(static_cast<float>(list.cutoff) - kNearMargin)),
        per_area(kLast / fmaxf(1, square(static_cast<float>(list.range)) - near2)) {}

  // To be rounded down.
  template <class T>
  MDGPU_INLINE T of(const T& r2) const {
    return smaller((r2 - T(near2)) * T(per_area), T(kLast));
  }
};

struct ClusterList {
  Vec3i centre;
  float radius;             // at the build
  int atoms, lj_atoms;      // those with Lennard-Jones come first
  int place[kClusterSize];  // a short cluster repeats its first atom
  int start[kParts + 1];    // in the chunk's entries
  int first_mask, first_shell;
};

// Some successive clusters: the unit of work of a thread.
struct Chunk {
  std::vector<ClusterList> clusters;
  std::vector<Entry> entries;
  std::vector<int32_t> masks;
  std::vector<uint8_t> shells;  // of the far entries, at the build
  std::vector<int> blocks;      // all that its forces reach
};

// The atoms in the order of their places.
struct Placed {
  std::vector<PairAtom> pair_atom;
  std::vector<int32_t> lj_type;
  std::array<std::vector<int32_t>, 3> point;  // at the build, by axis
  std::vector<int32_t> plain;                 // the sign bit, or 0
  // The longest move since the build, in Å.
  std::vector<float> cluster_move, block_move;

  Vec3i point_at(int place) const { return {point[0][place], point[1][place], point[2][place]}; }
};

struct PairContext {
  const PairModel& model;
  const Atoms& atoms;
  const Columns& columns;
  const Placed& placed;
};

struct Run {
  int image, begin, end;
};

struct SearchScratch {
  uint8_t* excluded_by;              // for each place; all zero between clusters
  std::vector<int> marked;           // the places where that is not so
  std::vector<uint8_t> block_noted;  // all zero between chunks
  Chunk chunk;                       // grows here, so that the copies that are kept have no room to spare
  std::vector<Run> runs;
  std::vector<Entry> found;
  std::vector<int32_t> keys;  // for each that was found: the bits of its squared distance, and Placed::plain
};

// Forces in units of the pair loop; the fourth lane is idle.
struct alignas(16) PairForce {
  int32_t axis[4];
};

struct LoopScratch {
  PairForce* force;  // for each place
  PairAtom shift[kImages + 1];
  std::vector<Entry> queue, candidates;
  std::vector<LennardJones> lj_rows;  // for each type, with each of the cluster's atoms
  PairSums sums;
  PairCensus census;  // whole only in evaluations with energies
};

// Both pick the best instruction set at run time.
void search_chunk(const PairContext& context, int first_cluster, int end_cluster, SearchScratch& scratch,
                  Chunk& chunk);
void add_chunk_forces(const PairContext& context, const Chunk& chunk, bool virial, bool energy,
                      LoopScratch& scratch);

}  // namespace mdgpu::cpu
