// Complex Fourier transforms of as many lines as a SIMD vector has lanes, with a line in each lane. They work
// in place. The forward transform decimates in frequency, and so leaves the waves in digit-reversed order;
// the backward one takes them in that order, and undoes the same passes (Gentleman and Sande, AFIPS Conf.
// Proc. 29, 563, 1966). Neither is normalised.
#if defined(MDGPU_KERNELS_CPU_LINE_FFT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MDGPU_KERNELS_CPU_LINE_FFT_H
#undef MDGPU_KERNELS_CPU_LINE_FFT_H
#else
#define MDGPU_KERNELS_CPU_LINE_FFT_H
#endif

#include "kernels/cpu/fft.h"
#include "kernels/cpu/simd.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {

struct Complex {
  FloatVector re, im;

  static Complex zero() { return {hn::Zero(Floats()), hn::Zero(Floats())}; }
  Complex operator+(const Complex& b) const { return {re + b.re, im + b.im}; }
  Complex operator-(const Complex& b) const { return {re - b.re, im - b.im}; }
  Complex plus_i_times(const Complex& b) const { return {re - b.im, im + b.re}; }
  Complex minus_i_times(const Complex& b) const { return {re + b.im, im - b.re}; }
  Complex plus_times(const Complex& b, float factor) const {
    const FloatVector all = hn::Set(Floats(), factor);
    return {hn::MulAdd(b.re, all, re), hn::MulAdd(b.im, all, im)};
  }
};

enum class Direction { forward, backward };

template <Direction kDirection>
class LineFft {
 public:
  // `spare` must have room for two lines.
  LineFft(const LinePlan& plan, Complex* spare) : plan_(plan), roots_(plan.roots.data()), spare_(spare) {}

  HWY_NOINLINE HWY_FLATTEN void operator()(Complex* line) const {
    for (size_t k = 0; k < plan_.passes.size(); ++k) {
      const auto [radix, stride] = plan_.passes[kForward ? k : plan_.passes.size() - 1 - k];
      switch (radix) {
        case 2: pass<2>(line, radix, stride); break;
        case 3: pass<3>(line, radix, stride); break;
        case 4: pass<4>(line, radix, stride); break;
        case 5: pass<5>(line, radix, stride); break;
        case 7: pass<7>(line, radix, stride); break;
        default: pass<kAnyRadix>(line, radix, stride);
      }
    }
  }

 private:
  static constexpr bool kForward = kDirection == Direction::forward;
  static constexpr int kAnyRadix = 0;

  // Multiplies by a root of unity: exp(-iθ) forwards, and exp(iθ) backwards.
  static Complex turned(const Complex& a, const LinePlan::Root& root) {
    const FloatVector cosine = hn::Set(Floats(), root.cosine), sine = hn::Set(Floats(), root.sine);
    if constexpr (kForward)
      return {hn::MulAdd(a.im, sine, a.re * cosine), hn::NegMulAdd(a.re, sine, a.im * cosine)};
    return {hn::NegMulAdd(a.im, sine, a.re * cosine), hn::MulAdd(a.re, sine, a.im * cosine)};
  }

  // Waves k and -k share their cosine part and their sine part.
  static void store_pair(const Complex& cosines, const Complex& sines, Complex& wave, Complex& opposite) {
    (kForward ? wave : opposite) = cosines.minus_i_times(sines);
    (kForward ? opposite : wave) = cosines.plus_i_times(sines);
  }

  // The transform of `radix` values. It may overwrite its input.
  template <int kRadix>
  void butterfly(Complex* in, Complex* out, int radix) const {
    if constexpr (kRadix == 2) {
      out[0] = in[0] + in[1];
      out[1] = in[0] - in[1];
    } else if constexpr (kRadix == 4) {
      const Complex even = in[0] + in[2], odd = in[1] + in[3];
      out[0] = even + odd;
      out[2] = even - odd;
      store_pair(in[0] - in[2], in[1] - in[3], out[1], out[3]);
    } else {
      const int root_step = plan_.size / radix;
      out[0] = in[0];
#pragma GCC unroll 3
      for (int j = 1; 2 * j < radix; ++j) {
        const Complex sum = in[j] + in[radix - j];
        in[radix - j] = in[j] - in[radix - j];
        in[j] = sum;
        out[0] = out[0] + sum;
      }
#pragma GCC unroll 3
      for (int k = 1; 2 * k < radix; ++k) {
        Complex cosines = in[0], sines = Complex::zero();
#pragma GCC unroll 3
        for (int j = 1, power = k; 2 * j < radix; ++j, power = wrap_once(power + k, radix)) {
          cosines = cosines.plus_times(in[j], roots_[power * root_step].cosine);
          sines = sines.plus_times(in[radix - j], roots_[power * root_step].sine);
        }
        store_pair(cosines, sines, out[k], out[radix - k]);
      }
    }
  }

  template <int kRadix>
  void pass(Complex* line, int any_radix, int stride) const {
    const int radix = kRadix == kAnyRadix ? any_radix : kRadix, span = radix * stride, size = plan_.size;
    const auto butterflies = [&](int offset, auto turns) HWY_ATTR {
      const int root_step = offset * (size / span);
      for (Complex* values = line + offset; values < line + size; values += span) {
        Complex registers[2 * std::max(kRadix, 1)];
        Complex *const in = kRadix == kAnyRadix ? spare_ : registers, *const out = in + radix;
#pragma GCC unroll 7
        for (int k = 0; k < radix; ++k)
          in[k] = !kForward && turns && k > 0 ? turned(values[k * stride], roots_[k * root_step])
                                              : values[k * stride];
        butterfly<kRadix>(in, out, radix);
#pragma GCC unroll 7
        for (int k = 0; k < radix; ++k)
          values[k * stride] = kForward && turns && k > 0 ? turned(out[k], roots_[k * root_step]) : out[k];
      }
    };
    butterflies(0, std::false_type{});
    for (int offset = 1; offset < stride; ++offset) butterflies(offset, std::true_type{});
  }

  const LinePlan& plan_;
  const LinePlan::Root* roots_;
  Complex* spare_;
};

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
