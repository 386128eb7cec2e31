// The CPU back end: OpenMP threads, and Highway SIMD chosen at run time.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace mdgpu::cpu {

std::unique_ptr<Backend> make_backend(int threads);

// OpenMP's choice, which follows OMP_NUM_THREADS and the cores that this process may use.
int default_threads();
std::string instruction_set();

// The hot kernels, for make_backend.
std::unique_ptr<PairForces> make_pair_forces(int threads, const PairModel&, const Atoms&, const Columns&);
std::unique_ptr<MeshForces> make_mesh_forces(int threads, const MeshModel&, const Atoms&);

}  // namespace mdgpu::cpu
