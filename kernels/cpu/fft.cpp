// The CPU's convolution. Along y, the SIMD lanes lie across z, and two vectors of real lines are transformed
// as the real and imaginary parts of one. Symmetry separates their transforms A and B from the joint one:
//
//   2 A(k) = Z(k) + conj Z(-k),   2i B(k) = Z(k) - conj Z(-k)
//
// The waves are then transposed, so that along z and x the lanes lie across the frequencies of y.
#include "kernels/cpu/fft.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/cpu/lazy_zeros.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fft.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/line_fft.h"

HWY_BEFORE_NAMESPACE();
namespace mdgpu::cpu::HWY_NAMESPACE {
namespace {

using Forward = LineFft<Direction::forward>;
using Backward = LineFft<Direction::backward>;

// Transposes a square of kLanes vectors, in the real parts and in the imaginary parts.
HWY_NOINLINE HWY_FLATTEN void transpose(const Complex* from, Complex* to) {
  for (const auto part : {&Complex::re, &Complex::im})
    for (int first = 0; first < kLanes; first += 4) {
      const Fields four = gather_records([&](int lane) HWY_ATTR {
        return load_record(reinterpret_cast<const float*>(&(from[lane].*part)) + first);
      });
      MDGPU_UNROLL
      for (int k = 0; k < 4; ++k) to[first + k].*part = hn::BitCast(Floats(), four.v[k]);
    }
}

hn::Mask<Floats> first_lanes(int count) { return hn::FirstN(Floats(), std::clamp(count, 0, kLanes)); }

// A block is the kLanes frequencies of y that share a vector.
class SimdConvolution final : public Convolution {
 public:
  SimdConvolution(const PmeLayout& layout, int threads)
      : model_(layout.model),
        grid_row_(layout.row),
        along_{LinePlan(size_.x), LinePlan(size_.y), LinePlan(size_.z)} {
    for (int axis = 0; axis < 3; ++axis) moduli_[axis] = spline_moduli(size_[axis], model_.order);
    moduli_[1].resize(model_.row_length());
    moduli_[1].resize(blocks_ * kLanes);
    for (int y = 0; y < blocks_ * kLanes; ++y) shares_.push_back(wave_share(y, size_.y));
    for (int thread = 0; thread < threads; ++thread)
      scratch_.push_back({lazy_zeros<Complex>(size_.y), lazy_zeros<Complex>(blocks_ * column_size_),
                          lazy_zeros<Complex>(2 * largest(size_))});
  }

  void set_cell(const Cell& cell) override {
    if (std::exchange(cell_lengths_, cell.lengths) == cell.lengths) return;
    geometry_ = PmeGeometry::of(model_, cell);
    kept_ = kept_waves(model_, cell, 1);
    most_kept_ = std::ranges::max(kept_);
    has_influence_.assign(size_.z, false);
  }

  void transform_plane(int x, const int32_t* charges, int thread) override {
    const auto& [line, columns, spare] = scratch_[thread];
    const int blocks = divide_up(most_kept_, kLanes);
    for (int z = 0; z < size_.z; z += 2 * kLanes) {
      for (int y = 0; y < size_.y; ++y)
        line[y] = {load_charges(charges + y * grid_row_, z),
                   load_charges(charges + y * grid_row_, z + kLanes)};
      Forward(along_[1], spare.get())(line.get());
      for (int block = 0; block < blocks; ++block)
        separate(line.get(), block, &columns[block * column_size_ + z]);
    }
    for (int block = 0; block < blocks; ++block) {
      Complex* const column = &columns[block * column_size_];
      Forward(along_[2], spare.get())(column);
      for (int z = 0; z < size_.z; ++z)
        if (kept_[z] > block * kLanes) waves_[start_of(z, block) + x] = column[along_[2].position_of[z]];
    }
  }

  void convolve_row(int z, PmeSums* sums, int thread) override {
    Complex* const spare = scratch_[thread].spare.get();
    const bool has_influence = std::exchange(has_influence_[z], true);
    for (int block = 0; block * kLanes < kept_[z]; ++block) {
      Complex* const line = &waves_[start_of(z, block)];
      FloatVector* const influence = &influence_[start_of(z, block)];
      Forward(along_[0], spare)(line);
      if (sums || !has_influence) compute_influence(z, block, line, influence, sums);
      for (int k = 0; k < size_.x; ++k) line[k] = {line[k].re * influence[k], line[k].im * influence[k]};
      Backward(along_[0], spare)(line);
    }
  }

  void transform_plane_back(int x, float* potential, int thread) override {
    const auto& [line, columns, spare] = scratch_[thread];
    const int blocks = divide_up(most_kept_, kLanes);
    for (int block = 0; block < blocks; ++block) {
      Complex* const column = &columns[block * column_size_];
      for (int z = 0; z < size_.z; ++z) column[along_[2].position_of[z]] = load_kept(x, z, block);
      Backward(along_[2], spare.get())(column);
      std::fill(column + size_.z, column + column_size_, Complex::zero());
    }
    for (int z = 0; z < size_.z; z += 2 * kLanes) {
      std::fill_n(line.get(), size_.y, Complex::zero());
      for (int block = 0; block < blocks; ++block)
        join(&columns[block * column_size_ + z], block, line.get());
      Backward(along_[1], spare.get())(line.get());
      for (int y = 0; y < size_.y; ++y) {
        hn::StoreU(line[y].re, Floats(), potential + y * grid_row_ + z);
        if (z + kLanes < size_.z) hn::StoreU(line[y].im, Floats(), potential + y * grid_row_ + z + kLanes);
      }
    }
  }

  // A message has all the real parts first, so that it does not depend on the width of a vector.
  void pack_waves(int x, int z, int count, float* words) const override {
    for (int y = 0; y < count; y += kLanes) {
      const Complex& waves = waves_[start_of(z, y / kLanes) + x];
      prefetch_later(&waves, words + 2 * y, count);
      copy_lanes(&waves.re, count - y, words + y);
      copy_lanes(&waves.im, count - y, words + count + y);
    }
  }

  void unpack_waves(int x, int z, int count, const float* words) override {
    for (int y = 0; y < count; y += kLanes) {
      Complex& waves = waves_[start_of(z, y / kLanes) + x];
      prefetch_later(&waves, words + 2 * y, count);
      copy_lanes(words + y, count - y, &waves.re);
      copy_lanes(words + count + y, count - y, &waves.im);
    }
  }

 private:
  struct Scratch {
    LazyZeros<Complex> line, columns, spare;  // along y; along z for each block; for LineFft
  };

  // Prefetches both ends of the copy that comes a few planes later.
  static HWY_INLINE void prefetch_later(const Complex* waves, const float* words, int count) {
    constexpr int kPlanes = 8;
    prefetch_to_write(&waves[kPlanes].re);
    prefetch_to_write(&waves[kPlanes].im);
    prefetch_to_write(words + 2 * kPlanes * count);
    prefetch_to_write(words + 2 * kPlanes * count + kLanes);
  }

  static void copy_lanes(const void* from, int count, void* to) {
    count >= kLanes ? std::memcpy(to, from, sizeof(FloatVector))
                    : std::memcpy(to, from, count * sizeof(float));
  }

  // The index at which a line along x starts. The extra value puts the lines in different sets of the cache.
  size_t start_of(int z, int block) const {
    return (static_cast<size_t>(z) * blocks_ + block) * (size_.x + 1);
  }

  // The factor ½ comes from the formulas for A and B.
  FloatVector load_charges(const int32_t* row, int z) const {
    if (z >= size_.z) return hn::Zero(Floats());
    return hn::ConvertTo(Floats(), hn::LoadU(Ints(), row + z)) * hn::Set(Floats(), 0.5F / kGridChargeScale);
  }

  // Waves that are not kept may hold anything, since other ranks do not return them.
  Complex load_kept(int x, int z, int block) const {
    if (kept_[z] <= block * kLanes) return Complex::zero();
    const Complex& waves = waves_[start_of(z, block) + x];
    const auto kept = first_lanes(kept_[z] - block * kLanes);
    return {hn::IfThenElseZero(kept, waves.re), hn::IfThenElseZero(kept, waves.im)};
  }

  // Takes a block of A and B out of the joint transform, as the next 2 kLanes values of a column.
  void separate(const Complex* line, int block, Complex* column) const {
    Complex a[kLanes], b[kLanes];
    for (int lane = 0, y = block * kLanes; lane < kLanes; ++lane, ++y) {
      a[lane] = b[lane] = Complex::zero();
      if (y >= most_kept_) continue;
      const Complex &wave = line[position_in_line(y)], &opposite = line[position_in_line(size_.y - y)];
      a[lane] = {wave.re + opposite.re, wave.im - opposite.im};
      b[lane] = {wave.im + opposite.im, opposite.re - wave.re};
    }
    transpose(a, column);
    transpose(b, column + kLanes);
  }

  // The inverse of `separate`. Where a wave is its own opposite, its imaginary parts are only rounding
  // errors.
  void join(const Complex* column, int block, Complex* line) const {
    Complex a[kLanes], b[kLanes];
    transpose(column, a);
    transpose(column + kLanes, b);
    for (int lane = 0, y = block * kLanes; lane < kLanes && y < most_kept_; ++lane, ++y) {
      line[position_in_line(size_.y - y)] = {a[lane].re + b[lane].im, b[lane].re - a[lane].im};
      line[position_in_line(y)] =
          stores_mirror_images(y, size_.y) ? Complex{a[lane].re, b[lane].re} : a[lane].plus_i_times(b[lane]);
    }
  }

  int position_in_line(int y) const { return along_[1].position_of[wrap_once(y, size_.y)]; }

  // Computes G for a line along x, and adds the line's energy and virial to `sums`, unless that is null.
  HWY_FLATTEN void compute_influence(int z, int block, const Complex* line, FloatVector* influence,
                                     PmeSums* sums) const {
    const Floats d;
    const PmeGeometry geometry = geometry_;
    const FloatVector y = hn::Iota(d, 0) + hn::Set(d, static_cast<float>(block * kLanes));
    const Pack<1> frequency_y(
        hn::IfThenElse(y + y == hn::Set(d, static_cast<float>(size_.y)), hn::Neg(y), y));
    const Pack<1> frequency_z(static_cast<float>(signed_frequency(z, size_.z)));
    const FloatVector line_moduli =
        hn::IfThenElseZero((geometry.line_radius2(frequency_y, frequency_z) < Pack<1>(1.0F)).v[0],
                           hn::LoadU(d, &moduli_[1][block * kLanes]) * hn::Set(d, moduli_[2][z]));
    const FloatVector share = hn::LoadU(d, &shares_[block * kLanes]);
    const bool may_have_nyquist = 2 * z == size_.z || 2 * (block + 1) * kLanes > size_.y;
    Pack<1> energy(0.0F);
    Vec3<Pack<1>> virial{energy, energy, energy};
    for (int k = 0; k < size_.x; ++k) {
      const int x = along_[0].wave_at[k];
      FloatVector moduli = line_moduli * hn::Set(d, moduli_[0][x]);
      if (x == 0 && z == 0) moduli = hn::IfThenZeroElse(y == hn::Zero(d), moduli);
      const auto add_wave = [&](int along_x, const Pack<1>& along_y, int along_z) HWY_ATTR {
        const Vec3<Pack<1>> frequency{Pack<1>(static_cast<float>(along_x)), along_y,
                                      Pack<1>(static_cast<float>(along_z))};
        const Wave wave(model_, geometry, frequency, Pack<1>(moduli));
        const Pack<1> term =
            wave.influence * Pack<1>((line[k].re * line[k].re + line[k].im * line[k].im) * share);
        energy = energy + term;
        virial += wave.virial(term);
        return wave.influence.v[0];
      };
      // See other_frequency. In a lane without a Nyquist frequency, the two halves are equal.
      const bool takes_mean = geometry.is_skewed() && (may_have_nyquist || 2 * x == size_.x);
      if (takes_mean) moduli *= hn::Set(d, 0.5F);
      influence[k] = add_wave(signed_frequency(x, size_.x), frequency_y, signed_frequency(z, size_.z));
      if (takes_mean)
        influence[k] += add_wave(other_frequency(x, size_.x), Pack<1>(y), other_frequency(z, size_.z));
    }
    if (!sums) return;
    sums->energy.add(sum_of(energy));
    add(sums->virial, {sum_of(virial.x), sum_of(virial.y), sum_of(virial.z)});
  }

  PmeModel model_;
  Vec3i size_ = model_.size;
  ptrdiff_t grid_row_;
  LinePlan along_[3];
  int blocks_ = divide_up(model_.row_length(), kLanes), column_size_ = round_up(size_.z, 2 * kLanes);
  std::vector<float> moduli_[3], shares_;
  // By z, block and x. Waves that are not kept, or that only other ranks handle, take no memory.
  LazyZeros<Complex> waves_ = lazy_zeros<Complex>(start_of(size_.z, 0));
  LazyZeros<FloatVector> influence_ = lazy_zeros<FloatVector>(start_of(size_.z, 0));
  std::vector<Scratch> scratch_;  // for each thread

  // These follow the cell.
  Vec3d cell_lengths_{};
  PmeGeometry geometry_{};
  std::vector<int> kept_;            // waves, for each z
  std::vector<char> has_influence_;  // for each z
  int most_kept_ = 0;
};

}  // namespace

std::unique_ptr<Convolution> make_simd_convolution(const PmeLayout& layout, int threads) {
  return std::make_unique<SimdConvolution>(layout, threads);
}

}  // namespace mdgpu::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mdgpu::cpu {

// A size with a prime factor p above 7 takes about p/10 times as long as its neighbours.
LinePlan::LinePlan(int length) : size(length), wave_at(length), position_of(length) {
  for (int stride = size; stride > 1;) {
    int radix = stride % 4 == 0 ? 4 : 2;
    while (stride % radix != 0) ++radix;
    passes.push_back({radix, stride /= radix});
  }
  for (int position = 0; position < size; ++position) {
    const double angle = 2 * kPi * position / size;
    roots.push_back({static_cast<float>(cos(angle)), static_cast<float>(sin(angle))});
    for (const auto [radix, stride] : passes)
      wave_at[position] += position / stride % radix * (size / (radix * stride));
    position_of[wave_at[position]] = position;
  }
}

HWY_EXPORT(make_simd_convolution);

std::unique_ptr<Convolution> make_convolution(const PmeLayout& layout, int threads) {
  return HWY_DYNAMIC_DISPATCH(make_simd_convolution)(layout, threads);
}

}  // namespace mdgpu::cpu
#endif
