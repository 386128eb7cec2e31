// Builds the lists of a chunk of clusters, in SIMD.
#include <algorithm>

#include "kernels/cpu/pair_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/pair_search.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/sift.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

// Entries this far inside the cutoff seldom leave it during a list's life, so sifting them would be wasted.
constexpr float kNearMargin = 0.3F;  // Å

class ClusterSearch {
 public:
  ClusterSearch(const PairContext& context, SearchScratch& scratch, Chunk& chunk)
      : context_(context), scratch_(scratch), chunk_(chunk) {}

  HWY_FLATTEN void add_list(int cluster) {
    const Bounds bounds = describe(cluster);
    const ListState& state = context_.atoms.control->list;
    Vec3f own[kClusterSize];
    for (int i = 0; i < kClusterSize; ++i) own[i] = from_lattice(point_at(list_.place[i]) - list_.centre);
    const Probes probes(own);
    const float near2 = square(static_cast<float>(state.cutoff) - kNearMargin);
    const float range2 = probes.limit(static_cast<float>(state.range));

    mark_exclusions(true);
    add_own_atoms();
    context_.columns.for_each_run(cluster, bounds, state, [&](int image, int begin, int end) HWY_ATTR {
      const Vec3i shift = state.cell.translation(state.image[image]).as<int32_t>() - list_.centre;
      make_room(end - begin);
      note_blocks(begin, end);
      for (int place = begin; place < end; place += kLanes) {
        const auto along = [&](int axis) HWY_ATTR {
          return hn::LoadU(Ints(), &context_.placed.point[axis][place]) + hn::Set(Ints(), shift[axis]);
        };
        const FloatVector r2 = probes.nearest2(along(0), along(1), along(2));
        const auto found = hn::And(r2 < hn::Set(Floats(), range2), hn::FirstN(Floats(), end - place));
        add_entries(place, image, hn::RebindMask(Ints(), found),
                    hn::RebindMask(Ints(), r2 < hn::Set(Floats(), near2)));
      }
    });
    mark_exclusions(false);
    store();
  }

 private:
  Vec3i point_at(int place) const {
    const auto& point = context_.placed.point;
    return {point[0][place], point[1][place], point[2][place]};
  }

  Bounds describe(int cluster) {
    const int first = cluster * kClusterSize;
    list_ = {};
    filled_ = {};
    Bounds bounds{point_at(first), point_at(first)};
    for (; list_.atoms < kClusterSize && context_.columns.slot_at[first + list_.atoms] != kNoAtom;
         ++list_.atoms) {
      list_.place[list_.atoms] = first + list_.atoms;
      bounds.include(point_at(first + list_.atoms));
    }
    const auto has_lj = [&](int place) { return context_.placed.has_lj[place] != 0; };
    list_.lj_atoms =
        static_cast<int>(std::partition(list_.place, list_.place + list_.atoms, has_lj) - list_.place);
    std::fill(list_.place + list_.atoms, list_.place + kClusterSize, list_.place[0]);
    list_.centre = bounds.centre();
    list_.first_mask = static_cast<int>(chunk_.masks.size());
    note_blocks(first, first + list_.atoms);
    return bounds;
  }

  void mark_exclusions(bool on) {
    const auto& [model, atoms, columns, placed] = context_;
    for (int i = 0; i < list_.atoms; ++i) {
      const int id = index_of(atoms.label[columns.slot_at[list_.place[i]]].id);
      for (int k = model.first_exclusion[id]; k < model.first_exclusion[id + 1]; ++k) {
        uint8_t& mark = scratch_.excluded_by[columns.place_of[atoms.slot_of(model.exclusion[k])]];
        mark = on ? mark | 1 << i : 0;
      }
    }
  }

  // The stand-ins that fill a short cluster exclude its atoms, since they lie on top of one.
  void add_own_atoms() {
    make_room(kClusterSize);
    const int stand_ins = kOwnAtom - (1 << list_.atoms);
    for (int i = 0; i < list_.atoms; ++i)
      add_masked(list_.place[i], kHomeImage, kOwnAtom | stand_ins | 1 << i);
  }

  void add_masked(int place, int image, int32_t more_bits) {
    scratch_.part[kMasked][filled_[kMasked]++] = make_entry(place, image);
    chunk_.masks.push_back(scratch_.excluded_by[place] | more_bits);
  }

  void add_entries(int place, int image, hn::Mask<Ints> found, hn::Mask<Ints> near) {
    const Ints d;
    const auto marks = hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, Ints>(), &scratch_.excluded_by[place]));
    const auto masked = hn::And(found, marks > hn::Zero(d));
    if (!hn::AllFalse(d, masked)) {
      Entry places[kLanes];
      const size_t count = hn::CompressStore(hn::Iota(d, place), masked, d, places);
      for (size_t k = 0; k < count; ++k) add_masked(places[k], image, 0);
      found = hn::AndNot(masked, found);
    }
    const IntVector entries =
        hn::ShiftLeft<kImageBits>(hn::Iota(d, 0)) + hn::Set(d, make_entry(place, image));
    const auto has_lj = hn::MaskFromVec(hn::LoadU(d, &context_.placed.has_lj[place]));
    const auto lj = hn::And(has_lj, found), plain = hn::AndNot(has_lj, found);
    const auto append = [&](Part part, hn::Mask<Ints> chosen) HWY_ATTR {
      filled_[part] += hn::CompressStore(entries, chosen, d, &scratch_.part[part][filled_[part]]);
    };
    append(kNearLj, hn::And(near, lj));
    append(kNearPlain, hn::And(near, plain));
    append(kFarLj, hn::AndNot(near, lj));
    append(kFarPlain, hn::AndNot(near, plain));
  }

  void make_room(int entries) {
    for (int part = 0; part < kParts; ++part)
      if (const size_t needed = filled_[part] + entries + kWidestVector; scratch_.part[part].size() < needed)
        scratch_.part[part].resize(2 * needed);
  }

  void note_blocks(int begin, int end) {
    for (int block = begin / kBlockPlaces; block <= (end - 1) / kBlockPlaces; ++block) {
      if (!scratch_.block_noted[block]) chunk_.blocks.push_back(block);
      scratch_.block_noted[block] = true;
    }
  }

  void store() {
    for (int part = 0; part < kParts; ++part) {
      list_.start[part] = static_cast<int>(chunk_.entries.size());
      chunk_.entries.insert(chunk_.entries.end(), scratch_.part[part].data(),
                            &scratch_.part[part][filled_[part]]);
    }
    list_.start[kParts] = static_cast<int>(chunk_.entries.size());
    chunk_.masks.resize(list_.first_mask + round_up(static_cast<int>(filled_[kMasked]), kLanes));
    chunk_.clusters.push_back(list_);
  }

  const PairContext& context_;
  SearchScratch& scratch_;
  Chunk& chunk_;
  ClusterList list_{};
  std::array<size_t, kParts> filled_{};
};

}  // namespace

void search(const PairContext& context, int first_cluster, int end_cluster, SearchScratch& scratch,
            Chunk& chunk) {
  chunk.clusters.clear();
  chunk.entries.clear();
  chunk.masks.clear();
  chunk.blocks.clear();
  ClusterSearch searcher(context, scratch, chunk);
  for (int cluster = first_cluster; cluster < end_cluster; ++cluster)
    if (context.columns.slot_at[cluster * kClusterSize] != kNoAtom) searcher.add_list(cluster);
  chunk.entries.resize(chunk.entries.size() + kWidestVector);
  for (const int block : chunk.blocks) scratch.block_noted[block] = false;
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
