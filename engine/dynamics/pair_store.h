// The tables and the neighbour list of the pair forces in a periodic box, in a back end's memory.
#pragma once

#include "engine/dynamics/atom_store.h"

namespace mdgpu {

class PairStore {
 public:
  PairStore(Backend& backend, const System& system);

  // For atoms with no halo that always stay in these arrays. Rebuilding then never waits for the back end.
  void lay_out(const Atoms& atoms, const Cell& cell);
  void refresh();  // rebuilds if the list is stale
  // For a domain, whose atoms before slot `paired` have pairs in this window. It waits for the back end.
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
