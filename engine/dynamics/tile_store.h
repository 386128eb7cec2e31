// The non-bonded forces of a system without a box, in implicit solvent or vacuum. They are summed over tiles,
// each of which pairs two blocks of atoms (kernels/implicit/tiles.h). Every rank holds all the atoms, and
// computes a share of the tiles.
#pragma once

#include "engine/dynamics/atom_store.h"
#include "engine/parallel/communicator.h"
#include "engine/system/implicit_solvent.h"

namespace mdgpu {

class TileStore {
 public:
  // The solvent must outlive the store.
  TileStore(Backend& backend, const ImplicitSolvent& solvent, StepState* step_state,
            Communicator& communicator);

  const Tiles& tiles() const { return tiles_; }
  const BornModel& model() const { return solvent_.model; }
  double seconds_waited() const { return seconds_waited_; }  // for other ranks

  // A force evaluation makes these four calls in order. The middle two may run concurrently.
  void load_positions(const Atoms& atoms) {
    backend_.run(LoadBlocks{tiles_, atoms.position, atoms.slot_by_id});
  }
  void sum_pairs(const Atoms& atoms, bool energies);
  void sum_surface(bool energies);
  void add_to_forces(const Atoms& atoms);

  // Finds only the Born radii, of positions in input order.
  void find_born_radii(const Vec3d* positions);

 private:
  void sum_born_radii();
  void run(const auto& kernel);
  void all_reduce(int64_t* begin, const int64_t* end,
                  void (Communicator::*reduce)(std::span<uint64_t>) = &Communicator::all_reduce_sum);

  Backend& backend_;
  Communicator& communicator_;
  const ImplicitSolvent& solvent_;
  Buffer<AtomBlock> blocks_{backend_, solvent_.blocks};
  Buffer<BlockBounds> bounds_{backend_, blocks_.size()};
  Buffer<Couple<float>> tables_[AtomBlock::kTables];
  Buffer<int> first_exclusions_{backend_, solvent_.first_exclusions};
  Buffer<TileExclusions> exclusions_{backend_, solvent_.exclusions};
  Buffer<Rescaling> rescaling_{backend_, solvent_.rescaling};
  Buffer<int> centres_{backend_, solvent_.centres};
  Buffer<SurfaceWeights> surface_weights_{backend_, solvent_.surface_weights};
  Buffer<int64_t> tile_sums_;
  Buffer<unsigned> finished_tiles_{backend_, blocks_.size()};
  Tiles tiles_{};
  bool has_added_forces_ = false;  // in this evaluation
  double seconds_waited_ = 0;
};

}  // namespace mdgpu
