// The parameters of the non-bonded forces in a system without a box (generalised Born or vacuum), laid out
// for the kernels.
#pragma once

#include "engine/system/system.h"
#include "kernels/implicit/solvent_kernels.h"

namespace mdgpu {

struct ImplicitSolvent {
  struct Table {
    int types = 0;
    std::vector<Couple<float>> entries;
  };

  int atoms = 0;
  BornModel model{};
  std::vector<AtomBlock> blocks;
  Table tables[AtomBlock::kTables];
  std::vector<int> first_exclusions;
  std::vector<TileExclusions> exclusions;
  std::vector<Rescaling> rescaling;  // empty in vacuum

  std::vector<int> centres;  // the atoms that take part in the surface area; empty without that term
  std::vector<SurfaceWeights> surface_weights;
  float largest_surface_radius = 0;

  void set(int field, int atom, double value) {
    blocks[atom / kBlockAtoms].field[field][atom % kBlockAtoms] = static_cast<float>(value);
  }
  void set_type(AtomBlock::Table table, int atom, int type) {
    blocks[atom / kBlockAtoms].type[table][atom % kBlockAtoms] = type;
  }
};

// Covers the topology's first `atoms`, which must be whole molecules. Throws io::Error, naming `path`, for a
// topology that the model does not fit.
std::shared_ptr<const ImplicitSolvent> make_implicit_solvent(const io::Topology& topology,
                                                             const std::string& path, const System& system,
                                                             const ForceSettings& settings, int atoms);

// The parts of make_implicit_solvent.
void add_born_model(const io::Topology& topology, const std::string& path, const SolventSettings& settings,
                    ImplicitSolvent& solvent);
void add_surface(const io::Topology& topology, const Connectivity& connectivity, double tension,
                 ImplicitSolvent& solvent);

}  // namespace mdgpu
