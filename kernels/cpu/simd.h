// SIMD lane types for the shared formulas, and transposing loads and stores. Highway includes this once for
// each instruction set, hence the toggled guard.
#if defined(MDGPU_KERNELS_CPU_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MDGPU_KERNELS_CPU_SIMD_H
#undef MDGPU_KERNELS_CPU_SIMD_H
#else
#define MDGPU_KERNELS_CPU_SIMD_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>

#include "kernels/core/vec3.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;
using FourFloats = hn::FixedTag<float, 4>;
using FourInts = hn::FixedTag<int32_t, 4>;
using FloatVector = hn::Vec<Floats>;
using IntVector = hn::Vec<Ints>;

inline constexpr int kLanes = static_cast<int>(hn::MaxLanes(Floats()));

// Builds a Pack or its Flags, with make(k) as the kth vector.
template <class Parts, class Make>
HWY_INLINE Parts filled(Make&& make) {
  Parts parts;
  MDGPU_UNROLL
  for (int k = 0; k < static_cast<int>(std::extent_v<decltype(Parts::v)>); ++k) parts.v[k] = make(k);
  return parts;
}

// N vectors that go through a formula in step, so that the processor has N independent chains to overlap.
template <int N, class D = Floats>
struct Pack {
  hn::Vec<D> v[N];

  Pack() = default;
  explicit Pack(hn::Vec<D> all) {
    MDGPU_UNROLL
    for (int k = 0; k < N; ++k) v[k] = all;
  }
  explicit Pack(hn::TFromD<D> all) : Pack(hn::Set(D(), all)) {}

  Pack operator-() const {
    return filled<Pack>([&](int k) HWY_ATTR { return hn::Neg(v[k]); });
  }
  Pack operator+(const Pack& b) const {
    return filled<Pack>([&](int k) HWY_ATTR { return v[k] + b.v[k]; });
  }
  Pack operator-(const Pack& b) const {
    return filled<Pack>([&](int k) HWY_ATTR { return v[k] - b.v[k]; });
  }
  Pack operator*(const Pack& b) const {
    return filled<Pack>([&](int k) HWY_ATTR { return v[k] * b.v[k]; });
  }
  Pack operator/(const Pack& b) const {
    return filled<Pack>([&](int k) HWY_ATTR { return v[k] / b.v[k]; });
  }
};

template <int N, class D>
Pack<N, D> mul_add(const Pack<N, D>& a, const Pack<N, D>& b, const Pack<N, D>& c) {
  return filled<Pack<N, D>>([&](int k) HWY_ATTR { return hn::MulAdd(a.v[k], b.v[k], c.v[k]); });
}

template <int N, class D>
Pack<N, D> larger(const Pack<N, D>& a, const Pack<N, D>& b) {
  return filled<Pack<N, D>>([&](int k) HWY_ATTR { return hn::Max(a.v[k], b.v[k]); });
}

template <int N, class D>
Pack<N, D> smaller(const Pack<N, D>& a, const Pack<N, D>& b) {
  return filled<Pack<N, D>>([&](int k) HWY_ATTR { return hn::Min(a.v[k], b.v[k]); });
}

template <int N, class D>
Pack<N, D> exponential(const Pack<N, D>& x) {
  return filled<Pack<N, D>>([&](int k) HWY_ATTR { return hn::Exp(D(), x.v[k]); });
}

template <int N, class D>
Pack<N, D> sqrt(const Pack<N, D>& x) {
  return filled<Pack<N, D>>([&](int k) HWY_ATTR { return hn::Sqrt(x.v[k]); });
}
using std::sqrt;

template <int N>
Pack<N, hn::ScalableTag<double>> inverse_sqrt(const Pack<N, hn::ScalableTag<double>>& x) {
  return Pack<N, hn::ScalableTag<double>>(1.0) / sqrt(x);
}

inline Pack<1> acos(const Pack<1>& x) { return Pack<1>(hn::Acos(Floats(), x.v[0])); }
inline Pack<1> log(const Pack<1>& x) { return Pack<1>(hn::Log(Floats(), x.v[0])); }

inline void sin_cos_of_turns(const Pack<1>& turns, Pack<1>& sine, Pack<1>& cosine) {
  const FloatVector angle = turns.v[0] * hn::Set(Floats(), static_cast<float>(2 * kPi));
  sine.v[0] = hn::Sin(Floats(), angle);
  cosine.v[0] = hn::Cos(Floats(), angle);
}

// The processor's estimate of 1/√x, refined by as many Newton steps as float precision needs.
template <int N>
inline Pack<N> inverse_sqrt(const Pack<N>& x) {
  auto y = filled<Pack<N>>([&](int k) HWY_ATTR { return hn::ApproximateReciprocalSqrt(x.v[k]); });
  for (int step = 0; step < (HWY_ARCH_X86 ? 1 : 2); ++step) {
    const Pack<N> error = mul_add(x * y, y, Pack<N>(-1.0F));
    y = mul_add(y * Pack<N>(-0.5F), error, y);
  }
  return y;
}

// Four vectors, each holding one field of kLanes records that have four 32-bit fields.
struct Fields {
  IntVector v[4];
};

// Transposes each 4 × 4 square of lanes.
HWY_INLINE Fields transposed(const Fields& in) {
  const Ints d;
  const hn::Repartition<int64_t, Ints> pairs;
  const auto low01 = hn::BitCast(pairs, hn::InterleaveLower(d, in.v[0], in.v[1]));
  const auto high01 = hn::BitCast(pairs, hn::InterleaveUpper(d, in.v[0], in.v[1]));
  const auto low23 = hn::BitCast(pairs, hn::InterleaveLower(d, in.v[2], in.v[3]));
  const auto high23 = hn::BitCast(pairs, hn::InterleaveUpper(d, in.v[2], in.v[3]));
  return {{hn::BitCast(d, hn::InterleaveLower(pairs, low01, low23)),
           hn::BitCast(d, hn::InterleaveUpper(pairs, low01, low23)),
           hn::BitCast(d, hn::InterleaveLower(pairs, high01, high23)),
           hn::BitCast(d, hn::InterleaveUpper(pairs, high01, high23))}};
}

// Joins the records numbered first, first + 4 and so on into one vector.
template <class D, class Record>
HWY_INLINE hn::Vec<D> join_records(D d, int first, Record&& record) {
  constexpr int kHalf = static_cast<int>(hn::MaxLanes(D())) / 2;
  if constexpr (kHalf == 2) {
    return record(first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, join_records(half, first + kHalf, record), join_records(half, first, record));
  }
}

template <class D, class Use>
HWY_INLINE void split_records(D /*d*/, hn::Vec<D> records, int first, Use&& use) {
  constexpr int kHalf = static_cast<int>(hn::MaxLanes(D())) / 2;
  if constexpr (kHalf == 2) {
    use(first, records);
  } else {
    const hn::Half<D> half;
    split_records(half, hn::LowerHalf(half, records), first, use);
    split_records(half, hn::UpperHalf(half, records), first + kHalf, use);
  }
}

// Whole records are loaded and then transposed, which is several times faster than hardware gathers.
template <class Record>
HWY_INLINE Fields gather_records(Record&& record) {
  return transposed({{join_records(Ints(), 0, record), join_records(Ints(), 1, record),
                      join_records(Ints(), 2, record), join_records(Ints(), 3, record)}});
}

template <class Use>
HWY_INLINE void scatter_records(const Fields& fields, Use&& use) {
  const Fields records = transposed(fields);
  MDGPU_UNROLL
  for (int k = 0; k < 4; ++k) split_records(Ints(), records.v[k], k, use);
}

HWY_INLINE hn::Vec<FourInts> load_record(const void* record) {
  return hn::LoadU(FourInts(), static_cast<const int32_t*>(record));
}

// For each mask of eight lanes, the indices of the chosen lanes in order, one byte each.
inline constexpr auto kChosenLanes = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (int mask = 0; mask < 256; ++mask)
    for (int lane = 0, count = 0; lane < 8; ++lane)
      if (mask >> lane & 1) table[mask][count++] = static_cast<uint8_t>(lane);
  return table;
}();

// Stores the chosen lanes contiguously and returns their end. The rest of a vector's length may be
// overwritten. Highway 1.0's CompressStore is too slow: on AVX-512 it is an instruction that takes Zen 4 over
// 100 cycles, and elsewhere GCC copies its table to the stack at every call.
template <class T>
HWY_INLINE T* append_chosen(IntVector values, hn::Mask<Ints> chosen, T* out) {
  const Ints d;
  if constexpr (kLanes > 8) {
    values = hn::Compress(values, chosen);
  } else {
    uint8_t bits[8];
    hn::StoreMaskBits(d, chosen, bits);
    const IntVector lanes = hn::PromoteTo(d, hn::LoadU(Bytes(), kChosenLanes[bits[0]].data()));
    values = hn::TableLookupLanes(values, hn::IndicesFromVec(d, lanes));
  }
  if constexpr (sizeof(T) == 1)
    hn::StoreU(hn::DemoteTo(Bytes(), values), Bytes(), out);
  else
    hn::StoreU(values, d, out);
  return out + hn::CountTrue(d, chosen);
}

// Rounds values that are known to fit. Highway's NearestInt also saturates, which triples its cost on x86.
template <class V>
HWY_INLINE hn::Vec<hn::RebindToSigned<hn::DFromV<V>>> nearest_int(V v) {
#if HWY_ARCH_X86
  if constexpr (sizeof v == 64)
    return {_mm512_cvtps_epi32(v.raw)};
  else if constexpr (sizeof v == 32)
    return {_mm256_cvtps_epi32(v.raw)};
  else
    return {_mm_cvtps_epi32(v.raw)};
#else
  return hn::NearestInt(v);
#endif
}

template <class D>
HWY_INLINE auto sum_of(D d, hn::Vec<D> v) {
  return hn::GetLane(hn::SumOfLanes(d, v));
}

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
