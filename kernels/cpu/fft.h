// The convolution of PME on the CPU: a real Fourier transform in three dimensions, the influence function,
// and the transform back. Threads share out whole planes (one x), which are transformed along y and z, and
// whole rows of waves (one z), which are transformed along x. So the bits do not depend on the number of
// threads.
//
// Only the waves with a frequency of 0 or more along y are stored, and of those only the ones that PME keeps.
#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/pme_loops.h"

namespace mdgpu::cpu {

// The passes of a transform along one axis, for any size.
struct LinePlan {
  struct Pass {
    int radix, stride;
  };
  struct Root {
    float cosine, sine;
  };

  explicit LinePlan(int length);

  int size;
  std::vector<Pass> passes;
  std::vector<Root> roots;   // of 2π k / size
  std::vector<int> wave_at;  // the index of the wave that the passes leave at each position
  std::vector<int> position_of;
};

class Convolution {
 public:
  virtual ~Convolution() = default;

  // Must be called for the present cell, before the threads start on the planes.
  virtual void set_cell(const Cell& cell) = 0;

  // The three stages, in order. The caller folds the overhang of the charges back beforehand, and fills that
  // of the potential afterwards. The energy and virial are added to `sums`, unless that is null.
  virtual void transform_plane(int x, const int32_t* charges, int thread) = 0;
  virtual void convolve_row(int z, PmeSums* sums, int thread) = 0;
  virtual void transform_plane_back(int x, float* potential, int thread) = 0;

  // These copy the first `count` waves with one x and z to or from a message, as two words each.
  virtual void pack_waves(int x, int z, int count, float* words) const = 0;
  virtual void unpack_waves(int x, int z, int count, const float* words) = 0;
};

// Picks the best instruction set at run time.
std::unique_ptr<Convolution> make_convolution(const PmeLayout& layout, int threads);

}  // namespace mdgpu::cpu
