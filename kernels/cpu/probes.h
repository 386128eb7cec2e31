// The distance from SIMD lanes of atoms to the nearest atom of a cluster, for building and pruning lists.
#if defined(MDGPU_KERNELS_CPU_PROBES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MDGPU_KERNELS_CPU_PROBES_H
#undef MDGPU_KERNELS_CPU_PROBES_H
#else
#define MDGPU_KERNELS_CPU_PROBES_H
#endif

#include <algorithm>

#include "kernels/cpu/pair_list.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {

HWY_INLINE FloatVector from_lattice_lanes(IntVector offset) {
  return hn::ConvertTo(Floats(), offset) * hn::Set(Floats(), kLatticeStep);
}

class Probes {
 public:
  // Takes the offsets of the cluster's atoms from its centre.
  explicit Probes(const Vec3f* own) {
    float radius2 = 0;
    for (int i = 0; i < kClusterSize; ++i) {
      probe_[i] = Probe::at(own[i]);
      radius2 = std::max(radius2, probe_[i].length2);
    }
    radius_ = sqrtf(radius2);
  }

  float radius() const { return radius_; }
  float limit(float distance) const { return Probe::limit(distance, radius_); }

  // The squared distance to the nearest cluster atom, in Å², from lattice offsets from the centre.
  FloatVector nearest2(IntVector x, IntVector y, IntVector z) const {
    const Vec3<Pack<1>> offset{Pack<1>(from_lattice_lanes(x)), Pack<1>(from_lattice_lanes(y)),
                               Pack<1>(from_lattice_lanes(z))};
    FloatVector even = probe_[0](offset).v[0], odd = probe_[1](offset).v[0];
    MDGPU_UNROLL
    for (int i = 2; i < kClusterSize; i += 2) {
      even = hn::Min(even, probe_[i](offset).v[0]);
      odd = hn::Min(odd, probe_[i + 1](offset).v[0]);
    }
    return hn::Min(even, odd) + distance2(offset).v[0];
  }

 private:
  Probe probe_[kClusterSize];
  float radius_;
};

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
