// The tables and the neighbour list of the pair forces in a periodic box, in a back end's memory.
//
// For the search, atoms are wrapped into the brick, a rectangular box that tiles space as the triclinic cell
// does. The window is the part of space that one rank's list covers; for the whole system it is the brick.
// The atoms in the window are sorted into columns. An atom's index in that order is its place, and a cluster
// is a fixed number of consecutive places.
#pragma once

#include "engine/dynamics/atom_store.h"

namespace mdgpu {

class PairStore {
 public:
  PairStore(Backend& backend, const System& system);

  // One of these two must be called whenever the arrays have moved. The first is for a whole system. The
  // second is for a domain, whose window has this extent; recorded steps outlast most calls to it.
  void lay_out(const Atoms& atoms, const Exclusions& exclusions, const Cell& cell);
  void lay_out(const Atoms& atoms, const Exclusions& exclusions, const Cell& cell, const Vec3i& extent);
  // Rebuilds the list if it is stale, without waiting for the back end.
  void refresh();

  void add_forces(Detail detail, PairSet set, const OverlappedWork& overlapped = {}) {
    forces_->add_forces(detail, set, overlapped);
    backend_.lap("PairForces");
  }
  // Makes room for the largest list that the back end has met, as `list` reports it. The list is then lost,
  // and is marked as stale.
  void enlarge(const ListState& list);

 private:
  void bind();

  Backend& backend_;
  int system_atoms_;
  Buffer<LennardJones> lj_;
  BinStore bins_{backend_};
  Buffer<int> slot_at_{backend_}, place_of_{backend_};
  Atoms atoms_{};
  Exclusions exclusions_{};
  Columns columns_{};
  int room_[2]{};  // the clusters that a GPU launches kernels for: of a domain's owned atoms, and of its halo
  std::unique_ptr<PairForces> forces_;
};

}  // namespace mdgpu
