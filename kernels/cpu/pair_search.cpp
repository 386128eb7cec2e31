// Builds the neighbour lists of a chunk of clusters, in SIMD. It first finds all entries in range of a
// cluster, and then sorts them into the parts of the list.
#include <algorithm>
#include <span>
#include <utility>

#include "kernels/cpu/pair_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_search.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/prune.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

class ClusterSearch {
 public:
  ClusterSearch(const PairContext& context, SearchScratch& scratch, Chunk& chunk)
      : context_(context), scratch_(scratch), chunk_(chunk) {}

  HWY_NOINLINE HWY_FLATTEN void add_lists(int cluster) {
    const Bounds bounds = take_atoms(cluster);
    const ListState& state = context_.atoms.step_state->list;
    Vec3f own[kClusterSize];
    for (int i = 0; i < kClusterSize; ++i) own[i] = from_lattice(point_at(list_.place[i]) - list_.centre);
    const Probes probes(own);
    list_.radius = probes.radius();

    const Surroundings around(context_.columns, cluster, bounds, state);
    mark_exclusions();
    for (int image = 0; image < kImages;) {
      list_.start[kMasked] = static_cast<int>(chunk_.entries.size());
      list_.first_mask = static_cast<int>(chunk_.masks.size());
      if (image == 0 && cluster < context_.columns.own_clusters) add_own_atoms();
      image = find_runs(around, image);
      store_parts(search_runs(probes), state);
    }
    for (const int place : scratch_.marked) scratch_.excluded_by[place] = 0;
  }

 private:
  Vec3i point_at(int place) const { return context_.placed.point_at(place); }

  // Finds the runs of as many images, from this one on, as a list can hold. Returns the next image.
  int find_runs(const Surroundings& around, int image) {
    list_.image[0] = kHomeImage;
    size_t runs = 0;
    for (int images = 1; image < kImages; ++image) {
      if (!around.reaches(image)) continue;
      const int number = image == kHomeImage ? 0 : images;
      if (number == kLanes) break;
      list_.image[number] = static_cast<uint8_t>(image);
      const size_t earlier_runs = runs;
      const Surroundings::Patch patch = around.patch(image);
      Run* const room = room_in(scratch_.runs, runs + patch.x.size() * patch.y.size());
      for (int x = patch.x.first; x < patch.x.end; ++x)
        for (int y = patch.y.first; y < patch.y.end; ++y) {
          const Range run = around.run(patch, x, y);
          room[runs] = {number, run.first, run.end};
          runs += run.size() > 0;
        }
      images += number > 0 && runs > earlier_runs;
    }
    runs_ = {scratch_.runs.data(), runs};
    return image;
  }

  Bounds take_atoms(int cluster) {
    const int first = cluster * kClusterSize;
    list_ = {};
    Bounds bounds{point_at(first), point_at(first)};
    for (; list_.atoms < kClusterSize && context_.columns.slot_at[first + list_.atoms] != kNoAtom;
         ++list_.atoms) {
      list_.place[list_.atoms] = first + list_.atoms;
      bounds.include(point_at(first + list_.atoms));
    }
    const auto has_lj = [&](int place) { return context_.placed.plain[place] == 0; };
    list_.lj_atoms =
        static_cast<int>(std::partition(list_.place, list_.place + list_.atoms, has_lj) - list_.place);
    std::fill(list_.place + list_.atoms, list_.place + kClusterSize, list_.place[0]);
    list_.centre = bounds.centre();
    note_blocks(first, first + list_.atoms);
    return bounds;
  }

  void mark_exclusions() {
    const auto& [model, atoms, columns, placed] = context_;
    scratch_.marked.clear();
    size_t end[kClusterSize];
    for (int i = 0; i < list_.atoms; ++i) {
      const int id = index_of(atoms.parameters[columns.slot_at[list_.place[i]]].id);
      for (auto [k, last] = model.exclusions.of_atom[id]; k < last; ++k)
        if (const int place = columns.place_by_id(atoms, model.exclusions.partner[k]); place != kNoAtom)
          scratch_.marked.push_back(place);
      end[i] = scratch_.marked.size();
    }
    size_t k = 0;
    for (int i = 0; i < list_.atoms; ++i)
      for (; k < end[i]; ++k) scratch_.excluded_by[scratch_.marked[k]] |= 1 << i;
  }

  // Adds the cluster's atoms to its own list. The padding of a short cluster lies on top of its first atom,
  // so the padding excludes all of these entries.
  void add_own_atoms() {
    const int padding = kOwnAtom - (1 << list_.atoms);
    for (int i = 0; i < list_.atoms; ++i)
      add_masked(make_entry(list_.place[i], 0), kOwnAtom | padding | 1 << i);
  }

  void add_masked(Entry entry, int32_t more_bits) {
    chunk_.entries.push_back(entry);
    chunk_.masks.push_back(scratch_.excluded_by[place_of(entry)] | more_bits);
  }

  // Fills scratch_.found and scratch_.keys with all but the masked entries, and returns their number.
  int search_runs(const Probes& probes) {
    size_t room = kWidestVector;
    for (const Run& run : runs_) {
      room += run.end - run.begin;
      note_blocks(run.begin, run.end);
    }
    const Ints d;
    const ListState& state = context_.atoms.step_state->list;
    const Placed& placed = context_.placed;
    const auto range = static_cast<float>(state.range);
    const FloatVector lj_range2 = hn::Set(Floats(), probes.limit(range));
    const FloatVector plain_range2 =
        hn::Set(Floats(), probes.limit(range - context_.model.plain_shortening()));
    const int32_t *x = placed.point[0].data(), *y = placed.point[1].data(), *z = placed.point[2].data();
    const int32_t* plain = placed.plain.data();
    const uint8_t* excluded_by = scratch_.excluded_by;
    Entry *entries = room_in(scratch_.found, room), *masked_entries = room_in(scratch_.masked, room);
    int32_t* keys = room_in(scratch_.keys, room);
    for (const auto [image, begin, end] : runs_) {
      const Vec3i shift = state.shift[list_.image[image]] - list_.centre;
      for (int place = begin; place < end; place += kLanes) {
        const FloatVector r2 = probes.nearest2(hn::LoadU(d, x + place) + hn::Set(d, shift.x),
                                               hn::LoadU(d, y + place) + hn::Set(d, shift.y),
                                               hn::LoadU(d, z + place) + hn::Set(d, shift.z));
        const IntVector entry =
            hn::ShiftLeft<kEntryImageBits>(hn::Iota(d, 0)) + hn::Set(d, make_entry(place, image));
        auto chosen = hn::FirstN(d, end - place);
        const auto masks = hn::PromoteTo(d, hn::LoadU(Bytes(), excluded_by + place));
        if (const auto masked = hn::And(chosen, masks > hn::Zero(d));
            HWY_UNLIKELY(!hn::AllFalse(d, masked))) {
          masked_entries = append_chosen(entry, masked, masked_entries);
          chosen = hn::AndNot(masked, chosen);
        }
        const IntVector sign = hn::LoadU(d, plain + place);
        const FloatVector range2 =
            hn::IfNegativeThenElse(hn::BitCast(Floats(), sign), plain_range2, lj_range2);
        chosen = hn::And(chosen, hn::RebindMask(d, r2 < range2));
        entries = append_chosen(entry, chosen, entries);
        keys = append_chosen(hn::BitCast(d, hn::Abs(r2)) | sign, chosen, keys);
      }
    }
    for (const Entry entry : std::span(scratch_.masked.data(), masked_entries)) add_masked(entry, 0);
    return static_cast<int>(entries - scratch_.found.data());
  }

  void note_blocks(int begin, int end) {
    const auto note = [&](int block) {
      if (!std::exchange(scratch_.block_noted[block], true)) chunk_.blocks.push_back(block);
    };
    const int first = begin / kBlockPlaces, last = (end - 1) / kBlockPlaces;
    note(first);
    note(last);
    for (int block = first + 1; block < last; ++block) note(block);
  }

  void store_parts(int found, const ListState& state) {
    const Ints d;
    const int masked = static_cast<int>(chunk_.entries.size()) - list_.start[kMasked];
    chunk_.masks.resize(list_.first_mask + round_up(masked, kLanes));
    list_.first_shell = static_cast<int>(chunk_.shells.size());
    chunk_.entries.resize(chunk_.entries.size() + found + kWidestVector);
    chunk_.shells.resize(chunk_.shells.size() + found + kWidestVector);
    const Entry* entries = scratch_.found.data();
    int32_t* keys = scratch_.keys.data();
    hn::StoreU(hn::Set(d, INT32_MAX), d, keys + found);  // NaN, which is neither near nor far
    Entry *const first = chunk_.entries.data(), *out = first + list_.start[kMasked] + masked;
    uint8_t* shell = &chunk_.shells[list_.first_shell];
    MDGPU_UNROLL
    for (const Part part : {kNearLj, kNearPlain, kFarLj, kFarPlain}) {
      const bool far = part >= kFarLj, is_plain = part == kNearPlain || part == kFarPlain;
      const Shells shells(state, context_.model, is_plain);
      // Flips the sign so that this part's keys are the positive ones.
      const IntVector flip = hn::Set(d, is_plain ? INT32_MIN : 0);
      list_.start[part] = static_cast<int>(out - first);
      for (int k = 0; k < found; k += kLanes) {
        const IntVector key = hn::LoadU(d, keys + k) ^ flip;
        const FloatVector r2 = hn::BitCast(Floats(), key), boundary = hn::Set(Floats(), shells.near2);
        const auto chosen =
            hn::AndNot(key < hn::Zero(d), hn::RebindMask(d, far ? r2 >= boundary : r2 < boundary));
        out = append_chosen(hn::LoadU(d, entries + k), chosen, out);
        if (far) shell = append_chosen(hn::ConvertTo(d, shells.of(Pack<1>(r2)).v[0]), chosen, shell);
      }
    }
    list_.start[kParts] = static_cast<int>(out - first);
    chunk_.entries.resize(list_.start[kParts]);
    chunk_.shells.resize(shell - chunk_.shells.data());
    if (list_.start[kParts] > list_.start[kMasked]) chunk_.clusters.push_back(list_);
  }

  const PairContext& context_;
  SearchScratch& scratch_;
  Chunk& chunk_;
  ClusterList list_{};
  std::span<const Run> runs_;
};

// Exclusions are stored in the order of the input, so each atom's would miss the cache three times in a row.
HWY_INLINE void prefetch_exclusions(const PairContext& context, const Range& places) {
  const auto for_each_id = [&](const auto& use) HWY_ATTR {
    for (int place = places.first; place < places.end; ++place)
      if (const int slot = context.columns.slot_at[place]; slot != kNoAtom)
        use(index_of(context.atoms.parameters[slot].id));
  };
  const Exclusions exclusions = context.model.exclusions;
  for_each_id([&](int id) {
    prefetch(exclusions.of_atom + id);
    prefetch(context.atoms.slot_by_id + id);
  });
  for_each_id([&](int id) { prefetch(exclusions.partner + exclusions.of_atom[id].first); });
}

}  // namespace

HWY_FLATTEN void search(const PairContext& context, int first_cluster, int end_cluster,
                        SearchScratch& scratch, Chunk& kept) {
  Chunk& chunk = scratch.chunk;
  chunk.clusters.clear();
  chunk.entries.clear();
  chunk.masks.clear();
  chunk.shells.clear();
  chunk.blocks.clear();
  prefetch_exclusions(context, {first_cluster * kClusterSize, end_cluster * kClusterSize});
  ClusterSearch searcher(context, scratch, chunk);
  for (int cluster = first_cluster; cluster < end_cluster; ++cluster)
    if (context.columns.slot_at[cluster * kClusterSize] != kNoAtom) searcher.add_lists(cluster);
  chunk.entries.resize(chunk.entries.size() + kWidestVector);
  chunk.shells.resize(chunk.shells.size() + kWidestVector);
  for (const int block : chunk.blocks) scratch.block_noted[block] = false;
  kept = chunk;
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

HWY_EXPORT(search);

void search_chunk(const PairContext& context, int first_cluster, int end_cluster, SearchScratch& scratch,
                  Chunk& chunk) {
  HWY_DYNAMIC_DISPATCH(search)(context, first_cluster, end_cluster, scratch, chunk);
}

}  // namespace mdgpu::cpu
#endif
