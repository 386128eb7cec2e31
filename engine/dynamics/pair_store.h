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

  // Prepares for a whole system, which has no halo and whose arrays never move. `refresh` then rebuilds the
  // list without waiting for the back end.
  void lay_out(const Atoms& atoms, const Cell& cell);
  void refresh();  // rebuilds if the list is stale
  // Builds the list of a domain, for the atoms in this window. Atoms from slot `paired` on serve only bonded
  // terms. Waits for the back end.
  void rebuild(const Atoms& atoms, int paired, const Cell& cell, const Window& window);

  void add_forces(Detail detail, PairSet set, const Work& meanwhile) {
    forces_->add_forces(detail, set, meanwhile);
    backend_.lap("PairForces");
  }
  bool enlarge() { return forces_->enlarge(); }

 private:
  void lay_out(const Atoms& atoms, const Cell& cell, const Vec3i& extent, double widest_cluster);
  void sort(int paired, const Window& window);
  void search();

  Backend& backend_;
  int system_atoms_;
  Buffer<LennardJones> lj_;
  Buffer<int> first_exclusion_;
  Buffer<AtomId> exclusion_;
  BinStore bins_{backend_};
  Buffer<int> slot_at_{backend_}, place_of_{backend_};
  Atoms atoms_{};
  Columns columns_{};
  int widest_span_ = 0;
  std::unique_ptr<PairForces> forces_;
};

}  // namespace mdgpu
