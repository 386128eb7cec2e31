// The CPU back end: OpenMP threads, and Highway SIMD chosen at run time.
#pragma once

#include <string>

#include "kernels/backend.h"

namespace mdgpu::cpu {

// How pair forces are rounded. A GPU's coarser unit loses the weakest forces, which can shift the pressure by
// several bar. So the CPU must round as a GPU does when it checks one.
enum class Rounding { fine, as_gpu };

std::unique_ptr<Backend> make_backend(int threads, Rounding rounding = Rounding::fine);

// OpenMP's choice, which follows OMP_NUM_THREADS and the cores that this process may use.
int default_threads();
std::string instruction_set();
// Holds the whole process to AVX2 or less. No back end may have been made yet.
void limit_to_avx2();

class WorkQueue;

// The parts that make_backend hands out.
std::unique_ptr<PairForces> make_pair_forces(Backend&, int threads, const PairModel&, Rounding);
std::unique_ptr<PmeForces> make_pme_forces(Backend&, int threads, const PmeModel&);
WorkQueue& work_queue_of(Backend& backend);  // the back end must be the CPU's
// `thread_sums` is storage for the threads' private sums, which the caller keeps from call to call.
void run_tiles(const TileKernel& kernel, int threads, std::vector<int64_t>& thread_sums);

}  // namespace mdgpu::cpu
