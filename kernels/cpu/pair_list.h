// The CPU's neighbour list. Each cluster of eight atoms has a list of single atoms, which go across the SIMD
// lanes. Entries that were well inside the cutoff at the build (near entries) are computed at every step. The
// far entries are pruned first: by their distance at the build and how far atoms have moved since, and then
// by their present distance. So a wide skin costs little, and the list can last long.
#pragma once

#include <array>
#include <vector>

#include "kernels/nonbonded/columns.h"
#include "kernels/nonbonded/pair_model.h"
#include "kernels/profile.h"

namespace mdgpu::cpu {

inline constexpr int kClusterSize = 8;
inline constexpr int kWidestVector = 16;  // lanes; arrays that SIMD code reads or fills are padded by this
inline constexpr int kBlockPlaces = 64;   // places in a block; each thread notes the blocks it adds forces to

// An entry of a list: a place, and the number that the list has given to its periodic image. Without that
// number, it is the place's offset in bytes in an array of 16-byte records.
using Entry = int32_t;
inline constexpr int kEntryImageBits = 4, kEntryImages = 1 << kEntryImageBits;

inline Entry make_entry(int place, int image) { return place << kEntryImageBits | image; }
inline uint32_t place_of(Entry entry) { return static_cast<uint32_t>(entry) >> kEntryImageBits; }
inline int image_of(Entry entry) { return entry & (kEntryImages - 1); }

// The x coordinate given to a gap in a cluster, 3072 Å, so that no search finds the gap.
inline constexpr int32_t kGapCoordinate = 3 << 29;

// An entry's mask has a bit for each cluster atom that excludes the entry. This further bit says that the
// entry is itself an atom of the cluster.
inline constexpr int32_t kOwnAtom = 1 << kClusterSize;

// The parts of a list, in order. Masked entries have exclusions. Plain atoms have no Lennard-Jones
// interaction with anything.
enum Part { kMasked, kNearLj, kNearPlain, kFarLj, kFarPlain, kParts };

// Entries this far inside the cutoff seldom leave it during a list's life, so pruning them would be wasted.
// Unmeasured.
inline constexpr float kNearMargin = 0.3F;  // Å

// A far entry stores its squared distance in one byte, as the number of a spherical shell. Rounding cannot
// reverse the order of two distances.
struct Shells {
  static constexpr float kLast = 255;
  float near2, per_area;

  // Near entries are within the Coulomb cutoff. The shells of plain entries end sooner than the others.
  Shells(const ListState& list, const PairModel& model, bool is_plain)
      : near2(square(sqrtf(model.coulomb_cutoff2) - kNearMargin)),
        per_area(
            kLast /
            fmaxf(1, square(static_cast<float>(list.range) - is_plain * model.plain_shortening()) - near2)) {}

  // The shell of a squared distance, which the caller rounds down.
  template <class T>
  MDGPU_INLINE T of(const T& r2) const {
    return smaller((r2 - T(near2)) * T(per_area), T(kLast));
  }
};

// A list has as many periodic images as a vector has lanes, so that one shuffle finds the entries' shifts. A
// cluster that reaches more images has several lists.
struct ClusterList {
  Vec3i centre;
  float radius;             // at the build
  int atoms, lj_atoms;      // the atoms with Lennard-Jones come first
  int place[kClusterSize];  // a short cluster repeats its first atom
  int start[kParts + 1];    // where each part starts in the chunk's entries
  int first_mask, first_shell;
  uint8_t image[kEntryImages];  // the first is kHomeImage
};

// The lists of some successive clusters, which are a thread's unit of work.
struct Chunk {
  std::vector<ClusterList> clusters;
  std::vector<Entry> entries;
  std::vector<int32_t> masks;
  std::vector<uint8_t> shells;  // of the far entries, at the build
  std::vector<int> blocks;      // every block of places that the chunk's forces reach
};

// The atoms in the order of their places.
struct Placed {
  std::vector<PairAtom> pair_atom;
  std::vector<int32_t> lj_type;
  std::array<std::vector<int32_t>, 3> point;  // at the build, by axis
  std::vector<int32_t> plain;                 // the sign bit for an atom without Lennard-Jones, otherwise 0
  // The longest move of an atom since the build, in Å, for each cluster and for each block.
  std::vector<float> cluster_move, block_move;
  Entry padding;  // fills up vectors of entries; its atom, after the last place, is beyond every cutoff

  Vec3i point_at(int place) const { return {point[0][place], point[1][place], point[2][place]}; }
};

struct PairContext {
  const PairModel& model;
  const Atoms& atoms;
  const Columns& columns;
  const Placed& placed;
};

struct Run {
  int image, begin, end;  // the image is numbered as in an Entry
};

struct SearchScratch {
  uint8_t* excluded_by;              // the mask of each place; all zero between clusters
  std::vector<int> marked;           // the places whose excluded_by is not zero
  std::vector<uint8_t> block_noted;  // all zero between chunks
  Chunk chunk;                       // built here and then copied, so that the stored chunks waste no memory
  std::vector<Run> runs;
  std::vector<Entry> found, masked;
  std::vector<int32_t> keys;  // for each entry found: the bits of its r², ORed with Placed::plain
};

// A force in the pair loop's integer units, up to 32,768 kcal/mol/Å; the fourth lane is unused.
struct alignas(16) PairForce {
  int32_t axis[4];
};

// Returns a scratch array of at least this size.
template <class T>
T* room_in(std::vector<T>& scratch, size_t count) {
  if (scratch.size() < count) scratch.resize(2 * count);
  return scratch.data();
}

struct LoopScratch {
  PairForce* force;  // for each place
  PairAtom shift[kImages];
  std::vector<Entry> queue, candidates, lj_only;
  std::vector<LennardJones> lj_rows;  // for each type, its coefficients with each of the cluster's atoms
  PairSums sums;
  bool rounds_as_gpu, takes_census;
  PairCounts census;
};

// Both pick the best instruction set at run time.
void search_chunk(const PairContext& context, int first_cluster, int end_cluster, SearchScratch& scratch,
                  Chunk& chunk);
void add_chunk_forces(const PairContext& context, const Chunk& chunk, bool virial, bool energy,
                      LoopScratch& scratch);

}  // namespace mdgpu::cpu
