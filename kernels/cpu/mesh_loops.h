// The SIMD loops of PME on the CPU.
#pragma once

#include "kernels/mesh_model.h"

namespace mdgpu::cpu {

// Rows along z are longer than the grid, so that an atom's points never wrap in z.
inline constexpr int kRowOverhang = 8;

struct MeshLayout {
  MeshModel model;
  int row;  // grid values from one y to the next

  size_t plane() const { return static_cast<size_t>(model.size.y) * row; }
};

// Adds the charges' shares to the planes from first_x up to end_x.
void spread_charges(const MeshLayout& layout, const Atoms& atoms, int first_x, int end_x, int32_t* grid);

// The waves with one y, as a row for each x. Rows are padded to whole vectors, with moduli of 0.
struct WaveRows {
  int y, row;
  float* values;  // real and imaginary parts in turn
  const float *moduli_x, *moduli_y, *moduli_z;
  const float* share_z;
};

// Multiplies by the influence function, and adds to the sums unless they are null.
void apply_influence(const MeshModel& model, const MeshGeometry& geometry, const WaveRows& rows,
                     MeshSums* sums);

// Adds the forces on the atoms in the slots from first up to end.
void gather_forces(const MeshLayout& layout, const MeshGeometry& geometry, const Atoms& atoms,
                   const float* potential, int first, int end, GatherSums& sums);

}  // namespace mdgpu::cpu
