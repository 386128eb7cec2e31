// One evaluation of all forces, with the upkeep of the pair list.
#pragma once

#include "engine/atom_store.h"

namespace mdgpu {

class Forces {
 public:
  Forces(Backend& backend, const System& system, const State& state, const ForceSettings& settings,
         const Atoms& atoms);

  // Adds to the atoms' forces and to Control::totals.
  void add(Detail detail);

  const Vec3i& grid() const { return mesh_model_.size; }
  void set_grid(const Vec3i& grid);
  void review() { pairs_->review(); }

 private:
  template <class... Terms>
  using TermBuffers = std::tuple<Buffer<Terms>...>;

  Columns columns() const;
  void rebuild_list();

  Backend& backend_;
  Atoms atoms_;

  BinStore bins_;
  int clusters_;
  Buffer<int> slot_at_, place_of_;
  Buffer<LennardJones> lj_;
  Buffer<int> first_exclusion_;
  Buffer<AtomId> exclusion_;
  std::unique_ptr<PairForces> pairs_;

  MeshModel mesh_model_;
  std::unique_ptr<MeshForces> mesh_;

  BondedForces::WithTerms<TermBuffers> terms_;
  Buffer<double> bonded_table_;
};

}  // namespace mdgpu
