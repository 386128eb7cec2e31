// The CPU's Fourier transforms of the PME grid.
//
// FFTW's transforms of real rows use no SIMD, and take five times as long as its complex transforms. So along
// z, two real rows are transformed as the real and imaginary parts of one complex row. Symmetry separates
// their transforms A and B from the joint transform Z:
//
//   2 A(k) = Z(k) + conj Z(-k),   2i B(k) = Z(k) - conj Z(-k)
#include "kernels/cpu/fft.h"

#include <algorithm>
#include <mutex>
#include <new>

#include "kernels/cpu/pair_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fft.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

// All rows are padded, so that these loops may overrun them by a vector.
using Parts = hn::CappedTag<float, 8>;
constexpr int kParts = static_cast<int>(hn::MaxLanes(Parts())), kWaves = kParts / 2;

// Loads the complex values that end at `last`, in reverse order and with real and imaginary parts exchanged.
hn::Vec<Parts> mirrored(const float* last) {
  return hn::Reverse(Parts(), hn::LoadU(Parts(), last + 2 - kParts));
}
hn::Vec<Parts> exchanged(hn::Vec<Parts> v) { return hn::Reverse2(Parts(), v); }
hn::Vec<Parts> conjugate(hn::Vec<Parts> v) { return hn::OddEven(hn::Neg(v), v); }

}  // namespace

void join_rows(const int32_t* first, const int32_t* second, int size, float* joined) {
  const Parts d;
  const auto charge = [&](const int32_t* row) HWY_ATTR {
    // The factor ½ comes from the formulas for A and B.
    return hn::ConvertTo(d, hn::LoadU(hn::RebindToSigned<Parts>(), row)) *
           hn::Set(d, 0.5F / kGridChargeScale);
  };
  for (int z = 0; z < size; z += kParts)
    hn::StoreInterleaved2(charge(first + z), charge(second + z), d, joined + 2 * z);
}

void part_waves(float* joined, int size, float* first, float* second) {
  const Parts d;
  std::copy_n(joined, 2, joined + 2 * size);
  for (int k = 0; k <= size / 2; k += kWaves) {
    const auto z = hn::LoadU(d, joined + 2 * k),
               opposite = conjugate(exchanged(mirrored(joined + 2 * (size - k))));
    hn::StoreU(z + opposite, d, first + 2 * k);
    hn::StoreU(conjugate(exchanged(z - opposite)), d, second + 2 * k);
  }
}

void join_waves(const float* first, const float* second, int size, float* joined) {
  const Parts d;
  for (int k = 0; k <= size / 2; k += kWaves) {
    const auto a = hn::LoadU(d, first + 2 * k), i_b = exchanged(conjugate(hn::LoadU(d, second + 2 * k)));
    const auto chosen = hn::FirstN(d, 2 * (size / 2 + 1 - k));
    float *here = joined + 2 * k, *opposite = joined + 2 * (size - k + 1) - kParts;
    const auto reflected = hn::Reverse(d, exchanged(conjugate(a - i_b)));
    // The last vector would reach into the other half of the row, so only some of its lanes are stored.
    const auto kept = hn::MaskFromVec(hn::Reverse(d, hn::VecFromMask(d, chosen)));
    const bool whole = 2 * (k + kWaves) <= size;
    hn::StoreU(whole ? reflected : hn::IfThenElse(kept, reflected, hn::LoadU(d, opposite)), d, opposite);
    hn::StoreU(whole ? a + i_b : hn::IfThenElse(chosen, a + i_b, hn::LoadU(d, here)), d, here);
  }
}

void part_rows(const float* joined, int size, float* first, float* second) {
  const Parts d;
  for (int z = 0; z < size; z += kParts) {
    hn::Vec<Parts> real, imaginary;
    hn::LoadInterleaved2(d, joined + 2 * z, real, imaginary);
    hn::StoreU(real, d, first + z);
    hn::StoreU(imaginary, d, second + z);
  }
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {
namespace {

HWY_EXPORT(join_rows);
HWY_EXPORT(part_waves);
HWY_EXPORT(join_waves);
HWY_EXPORT(part_rows);

// Of FFTW's routines, only those that execute a plan are thread-safe.
std::mutex library;

// Aligned as the plans assume.
FftArray allocate_fft_array(size_t size) {
  const std::lock_guard turn(library);
  FftArray array(fftwf_alloc_real(size));
  if (!array) throw std::bad_alloc();
  return array;
}

FftArray make_fft_array(size_t size) {
  FftArray array = allocate_fft_array(size);
  std::fill_n(array.get(), size, 0.0F);
  return array;
}

fftwf_complex* as_complex(float* values) { return reinterpret_cast<fftwf_complex*>(values); }

void execute(const auto& plan, float* from, float* to) {
  fftwf_execute_dft(plan.get(), as_complex(from), as_complex(to));
}

}  // namespace

void FftwRelease::operator()(float* array) const {
  const std::lock_guard turn(library);
  fftwf_free(array);
}

void FftwRelease::operator()(fftwf_plan plan) const {
  const std::lock_guard turn(library);
  fftwf_destroy_plan(plan);
}

Fft::Fft(const PmeLayout& layout)
    : size_(layout.model.size),
      grid_row_(layout.row),
      row_pairs_(divide_up(size_.y, 2)),
      depth_(round_up(layout.model.spectrum_depth(), 4)),  // FFTW's widest code takes four rows at a time
      joined_stride_(round_up(size_.z, 8) + 4),
      plane_stride_(size_.y * depth_ + 8),  // an extra cache line puts planes in different cache sets
      rows_stride_(round_up(depth_, kWidestVector)),
      spectrum_(allocate_fft_array(2 * static_cast<size_t>(size_.x) * plane_stride_)) {
  struct Side {
    float* values;
    int stride, next;
  };
  const auto plan_both_ways = [&](int axis, int count, const Side& from, const Side& to) {
    const auto plan = [&](const Side& in, const Side& out, int sign) {
      const std::lock_guard turn(library);
      return Plan(fftwf_plan_many_dft(1, &size_[axis], count, as_complex(in.values), nullptr, in.stride,
                                      in.next, as_complex(out.values), nullptr, out.stride, out.next, sign,
                                      FFTW_ESTIMATE | FFTW_DESTROY_INPUT));
    };
    forward_[axis] = plan(from, to, FFTW_FORWARD);
    backward_[axis] = plan(to, from, FFTW_BACKWARD);
  };
  const Scratch s = make_scratch();
  plan_both_ways(2, row_pairs_, {s.joined.get(), 1, joined_stride_},
                 {s.joined_waves.get(), 1, joined_stride_});
  plan_both_ways(1, depth_, {s.plane.get(), depth_, 1}, {spectrum_.get(), depth_, 1});
  plan_both_ways(0, depth_, {spectrum_.get(), plane_stride_, 1}, {s.rows.get(), rows_stride_, 1});
}

Fft::Scratch Fft::make_scratch() const {
  return {make_fft_array(2 * row_pairs_ * joined_stride_), make_fft_array(2 * row_pairs_ * joined_stride_),
          make_fft_array(4 * row_pairs_ * depth_), make_fft_array(2 * size_.x * rows_stride_)};
}

void Fft::plane_forward(int x, const int32_t* charges, Scratch& scratch) const {
  for (int pair = 0; pair < row_pairs_; ++pair, charges += 2 * grid_row_) HWY_DYNAMIC_DISPATCH(join_rows)
  (charges, charges + grid_row_, size_.z, &scratch.joined[2 * pair * joined_stride_]);
  execute(forward_[2], scratch.joined.get(), scratch.joined_waves.get());
  for (int pair = 0; pair < row_pairs_; ++pair) {
    float* row = &scratch.plane[4 * pair * depth_];
    HWY_DYNAMIC_DISPATCH(part_waves)
    (&scratch.joined_waves[2 * pair * joined_stride_], size_.z, row, row + 2 * depth_);
  }
  execute(forward_[1], scratch.plane.get(), waves(x));
}

void Fft::rows_forward(int y, Scratch& scratch) const {
  execute(forward_[0], waves(0, y), scratch.rows.get());
}

void Fft::rows_backward(int y, Scratch& scratch) const {
  execute(backward_[0], scratch.rows.get(), waves(0, y));
}

void Fft::plane_backward(int x, bool symmetrise, float* potential, Scratch& scratch) const {
  execute(backward_[1], waves(x), scratch.plane.get());
  // Where two mirrored waves differ, their difference is now imaginary, and would leak into the paired row.
  for (int y = 0; symmetrise && y < size_.y; ++y)
    for (const int z : {0, size_.z / 2})
      if (stores_mirror_images(z, size_.z)) scratch.plane[2 * (y * depth_ + z) + 1] = 0;
  // An odd last row is paired with zeros, since leftover values there would change its rounding.
  std::fill_n(scratch.plane.get() + 2 * size_.y * depth_, size_.y % 2 * 2 * depth_, 0.0F);
  for (int pair = 0; pair < row_pairs_; ++pair) {
    const float* row = &scratch.plane[4 * pair * depth_];
    HWY_DYNAMIC_DISPATCH(join_waves)
    (row, row + 2 * depth_, size_.z, &scratch.joined_waves[2 * pair * joined_stride_]);
  }
  execute(backward_[2], scratch.joined_waves.get(), scratch.joined.get());
  for (int pair = 0; pair < row_pairs_; ++pair, potential += 2 * grid_row_) HWY_DYNAMIC_DISPATCH(part_rows)
  (&scratch.joined[2 * pair * joined_stride_], size_.z, potential, potential + grid_row_);
}

}  // namespace mdgpu::cpu
#endif
