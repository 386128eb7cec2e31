// A system without a box. Every process holds and moves all atoms, and they share out the sums over pairs.
#include <algorithm>

#include "engine/dynamics/force_field.h"
#include "engine/parallel/clock.h"
#include "engine/parallel/communicator.h"
#include "engine/system/solvent_tables.h"

namespace mdgpu {
namespace {

class NonperiodicDomain final : public Domain {
 public:
  NonperiodicDomain(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
                    Communicator& communicator)
      : backend_(backend),
        communicator_(communicator),
        solvent_(*system.solvent),
        store_(backend, system, state, settings, [](const Vec3d& /*position*/) { return true; }),
        bonded_(backend, system) {
    const auto blocks = static_cast<int>(blocks_.size());
    tiles_ = {.atoms = system.atom_count(),
              .blocks = blocks,
              .block = blocks_.data(),
              .bounds = bounds_.data(),
              .table = {},
              .first_exclusions = first_exclusions_.data(),
              .exclusions = exclusions_.data(),
              .tile_sums = {nullptr, blocks * kBlockAtoms},
              .step_state = store_.step_state(),
              .rank = communicator.rank(),
              .ranks = communicator.size()};
    tile_sums_ = Buffer<int64_t>(backend, tiles_.tile_sums.size());
    tiles_.tile_sums.word = tile_sums_.data();
    for (int k = 0; k < AtomBlock::kTables; ++k) {
      tables_[k] = Buffer(backend, solvent_.tables[k].entries);
      tiles_.table[k] = {tables_[k].data(), solvent_.tables[k].types};
    }
  }
  NonperiodicDomain(const NonperiodicDomain&) = delete;
  NonperiodicDomain& operator=(const NonperiodicDomain&) = delete;
  ~NonperiodicDomain() override { backend_.forget_recordings(); }

  AtomStore& store() override { return store_; }

  void repeat(int key, int64_t times, const Work& step) override {
    if (tiles_.ranks == 1) return backend_.repeat(key, times, step);
    const Clock::time_point began = Clock::now();
    for (int64_t k = 0; k < times; ++k) step();
    times_.in_all += seconds_since(began);
  }

  void add_forces(Detail detail) override {
    const Clock::time_point began = Clock::now();
    const Atoms atoms = store_.atoms();
    const bool energies = detail == Detail::energy;
    backend_.run(LoadBlocks{tiles_, atoms});
    backend_.side_by_side([&] { add_pairs(energies); },
                          [&] { bonded_.add_forces(bonded_.all(), atoms, detail); },
                          [&] { add_area(energies); });
    sum_over_ranks(tiles_.tile_sums.column(TileSums::kForce), tile_sums_.data() + tile_sums_.size());
    share_fault();
    backend_.run(AddTileSums{tiles_, atoms});
    ++times_.evaluations;
    times_.on_forces += seconds_since(began);
  }

  void set_grid(const Vec3i& /*grid*/) override {}
  StepState wait() override { return store_.read_step_state(); }
  std::vector<Vec3d> in_input_order(const Vec3d* by_slot) override { return store_.in_input_order(by_slot); }
  void start_timings() override { times_ = {tiles_.atoms, 0, 0, 0, 0}; }
  std::vector<std::string> finish() override { return communicator_.timings_of(times_); }

 private:
  template <class Kernel>
  void run(const Kernel& kernel) {
    backend_.run_tiles(TileKernel{kernel});
    backend_.lap(name_of(kernel));
  }

  void add_pairs(bool energies) {
    const BornModel& model = solvent_.model;
    const TileSums& tile_sums = tiles_.tile_sums;
    if (model.solvated) {
      run(SumIntegrals{tiles_, model});
      sum_over_ranks(tile_sums.column(TileSums::kIntegral), tile_sums.column(TileSums::kIntegral + 1));
      backend_.run(FindBornRadii{tiles_, rescaling_.data()});
    }
    energies ? run(SumPairForces<true>{tiles_, model}) : run(SumPairForces<false>{tiles_, model});
    if (!model.solvated) return;
    sum_over_ranks(tile_sums.column(TileSums::kPull), tile_sums.column(TileSums::kPull + 1));
    backend_.run(WeighIntegrals{tiles_, model, energies ? &store_.step_state()->totals.solvent : nullptr});
    run(SumIntegralForces{tiles_, model});
  }

  void add_area(bool energies) {
    if (centres_.size() == 0) return;
    run(SumSurface{tiles_, surface_weights_.data(), centres_.data(), static_cast<int>(centres_.size()),
                   solvent_.largest_surface_radius, energies});
  }

  void sum_words() {
    const Clock::time_point began = Clock::now();
    communicator_.sum(words_);
    times_.waiting += seconds_since(began);
  }

  void sum_over_ranks(int64_t* begin, const int64_t* end) {
    if (tiles_.ranks == 1) return;
    words_.resize(end - begin);
    backend_.download(words_.data(), begin, words_.size() * sizeof(int64_t));
    sum_words();
    backend_.upload(begin, words_.data(), words_.size() * sizeof(int64_t));
  }

  // Only the rank that had the pair knows of an overlap.
  void share_fault() {
    if (tiles_.ranks == 1) return;
    uint64_t* fault = &store_.step_state()->fault.word;
    words_.assign(tiles_.ranks, 0);
    backend_.download(&words_[tiles_.rank], fault, sizeof *fault);
    sum_words();
    if (const uint64_t kept = std::ranges::max(words_); kept != 0) backend_.upload(fault, &kept, sizeof kept);
  }

  Backend& backend_;
  Communicator& communicator_;
  const ImplicitSolvent& solvent_;
  AtomStore store_;
  BondedStore bonded_;
  Buffer<AtomBlock> blocks_{backend_, solvent_.blocks};
  Buffer<BlockBounds> bounds_{backend_, blocks_.size()};
  Buffer<Couple<float>> tables_[AtomBlock::kTables];
  Buffer<int> first_exclusions_{backend_, solvent_.first_exclusions};
  Buffer<TileExclusions> exclusions_{backend_, solvent_.exclusions};
  Buffer<Rescaling> rescaling_{backend_, solvent_.rescaling};
  Buffer<int> centres_{backend_, solvent_.centres};
  Buffer<SurfaceWeights> surface_weights_{backend_, solvent_.surface_weights};
  Buffer<int64_t> tile_sums_;
  std::vector<uint64_t> words_;  // on their way to the other ranks
  Tiles tiles_{};
  NonperiodicTimes times_{};  // by the host's clock, which sums over ranks keep in step
};

}  // namespace

std::unique_ptr<Domain> make_nonperiodic_domain(Backend& backend, const System& system, const State& state,
                                                const ForceSettings& settings, Communicator& communicator) {
  return std::make_unique<NonperiodicDomain>(backend, system, state, settings, communicator);
}

}  // namespace mdgpu
