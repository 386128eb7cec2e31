// Conditions and elementary functions on SIMD lanes. Highway includes this once for each instruction set,
// hence the toggled guard.
#if defined(MDGPU_KERNELS_CPU_SIMD_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MDGPU_KERNELS_CPU_SIMD_MATH_H
#undef MDGPU_KERNELS_CPU_SIMD_MATH_H
#else
#define MDGPU_KERNELS_CPU_SIMD_MATH_H
#endif

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {

// A condition for each lane of a Pack.
template <int N>
struct Flags {
  hn::Mask<Floats> v[N];

  // The first lane has the lowest bit.
  static Flags from_bits(uint32_t bits) {
    const IntVector lane_bit = hn::Set(Ints(), 1) << hn::Iota(Ints(), 0);
    return filled<Flags>([&](int k) HWY_ATTR {
      return hn::RebindMask(Floats(),
                            hn::TestBit(hn::Set(Ints(), static_cast<int32_t>(bits >> k * kLanes)), lane_bit));
    });
  }

  uint32_t bits() const {
    uint32_t all = 0;
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) {
      uint8_t bytes[8] = {};
      hn::StoreMaskBits(Floats(), v[k], bytes);
      all |= static_cast<uint32_t>(bytes[0] | bytes[1] << 8) << k * kLanes;
    }
    return all;
  }

  Flags operator&(const Flags& b) const {
    return filled<Flags>([&](int k) HWY_ATTR { return hn::And(v[k], b.v[k]); });
  }
  Flags operator|(const Flags& b) const {
    return filled<Flags>([&](int k) HWY_ATTR { return hn::Or(v[k], b.v[k]); });
  }
};

template <int N>
Flags<N> operator<(const Pack<N>& a, const Pack<N>& b) {
  return filled<Flags<N>>([&](int k) HWY_ATTR { return a.v[k] < b.v[k]; });
}

template <int N>
bool any_lane(const Flags<N>& flags) {
  hn::Mask<Floats> any = flags.v[0];
  MDGPU_UNROLL
  for (int k = 1; k < N; ++k) any = hn::Or(any, flags.v[k]);
  return !hn::AllFalse(Floats(), any);
}

template <int N>
Pack<N> either(const Flags<N>& flags, const Pack<N>& yes, const Pack<N>& no) {
  return filled<Pack<N>>([&](int k) HWY_ATTR { return hn::IfThenElse(flags.v[k], yes.v[k], no.v[k]); });
}

template <int N>
Pack<N> only_if(const Flags<N>& flags, const Pack<N>& value) {
  return filled<Pack<N>>([&](int k) HWY_ATTR { return hn::IfThenElseZero(flags.v[k], value.v[k]); });
}

template <int N>
inline Pack<N> logarithm(const Pack<N>& x) {
  return filled<Pack<N>>([&](int k) HWY_ATTR { return hn::Log(Floats(), x.v[k]); });
}

// Gives 2^x for x ≤ 0, in half the operations of Highway's Exp. The polynomial is minimax, with a relative
// error within 1e-7. The result stops at 2^-40, so that products stay clear of denormals, which are slow.
template <int N>
inline Pack<N> power_of_two(const Pack<N>& x) {
  const Pack<N> rounder(0x1.8p23F), bounded = larger(x, Pack<N>(-40.0F)), whole = bounded + rounder;
  const Pack<N> rest = bounded - (whole - rounder);
  Pack<N> sum(0.0013264727F);
  MDGPU_UNROLL
  for (const float coefficient : {0.009671513F, 0.055507336F, 0.24022242F, 0.693147F, 1.0F})
    sum = mul_add(sum, rest, Pack<N>(coefficient));
  return filled<Pack<N>>([&](int k) HWY_ATTR {
    return hn::BitCast(Floats(),
                       hn::BitCast(Ints(), sum.v[k]) + hn::ShiftLeft<23>(hn::BitCast(Ints(), whole.v[k])));
  });
}

template <int N>
float sum_of(const Pack<N>& x) {
  FloatVector sum = x.v[0];
  MDGPU_UNROLL
  for (int k = 1; k < N; ++k) sum += x.v[k];
  return sum_of(Floats(), sum);
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
