// Smooth particle-mesh Ewald (Essmann et al., J. Chem. Phys. 103, 8577, 1995), for scalars or SIMD lanes:
//
//   U = ½ Σ G(m) |Q(m)|²,   G(m) = exp(-π²m²/β²) B(m) / (π V m²)
//
// Q is the Fourier transform of the charges, spread on the PME grid with B-splines. B undoes the
// splines' smoothing, m is a reciprocal vector in 1/Å, and β is the Ewald coefficient. One term of the
// sum is called a wave. The prolate split (ewald_split.h) has a polynomial in place of the exponential.
//
// The grid is fine for the sake of the splines, and its outer waves carry next to nothing. So a line of waves
// along x is left out if all of it lies beyond PmeModel::longest_wave. That spares half of the lines.
#pragma once

#include <vector>

#include "kernels/core/atoms.h"

namespace mdgpu {

inline constexpr int kLowestOrder = 4, kHighestOrder = 6;

// Spread charges are rounded to 2^-22 of the stored unit of charge, so a grid point can hold 28 e.
inline constexpr float kGridChargeScale = 0x1p22F;
inline constexpr double kLargestCharge = 20;  // e

inline constexpr int kSpectrumTerms = 16;

// A rank's index among the ranks that transform the grid, and their number. Other ranks have index ≥ of.
struct SlabShare {
  int index = 0, of = 1;

  bool has_slabs() const { return index < of; }
};

struct PmeModel {
  Vec3i size;  // z varies fastest
  int order;
  float ewald_coefficient;
  float longest_wave;  // the longest wave vector that must be kept, |m| in 1/Å
  // A real transform stores only half of the waves along one axis: y on the CPU, and z on a GPU. A row is the
  // waves that differ only along that axis and along x.
  int halved_axis = 2;
  // The grid is transformed in slabs: of planes (a range of x) in real space, and of rows in reciprocal
  // space. A slab's arithmetic is the same whichever rank does it, and so are the bits.
  int slabs = 1;
  SlabShare share{};
  bool is_prolate = false;
  float spectrum[kSpectrumTerms]{};  // of the prolate split, in powers of 2 m²/longest_wave² - 1
  bool is_shared = false;            // whether other ranks also spread charges on the grid

  MDGPU_INLINE int row_length() const { return size[halved_axis] / 2 + 1; }
  int row_count() const { return size[3 - halved_axis]; }
  // The points of a range of planes, widened to whole fours, which a GPU converts together.
  MDGPU_INLINE Range points_in(const Range& planes) const {
    return {planes.first * size.y * size.z / 4 * 4, round_up(planes.end * size.y * size.z, 4)};
  }

  Range plane_slabs() const {
    return share.has_slabs() ? Range{0, slabs}.part(share.index, share.of) : Range{};
  }
  // Slabs of rows are dealt out in turn, since those in the middle keep the fewest waves.
  std::vector<int> row_slabs() const;
  Range planes() const { return {cut(size.x, plane_slabs().first), cut(size.x, plane_slabs().end)}; }
  std::vector<int> rows() const;
  // Slabs start at even indices, since cuFFT needs real arrays to be aligned as complex ones.
  int cut(int length, int slab) const { return slab == slabs ? length : length / 2 * slab / slabs * 2; }
};

// For each row, the number of waves along the halved axis that may be kept, until the cell has grown by the
// given factor.
std::vector<int> kept_waves(const PmeModel& model, const Cell& cell, double growth);

// A box of grid points, which may wrap round the edges of the grid.
struct GridBox {
  Vec3i first, size;
};

// A part of a message between ranks: a box of 32-bit words, which does not wrap along x. For waves, y counts
// the rows, and z the words along the halved axis. A run is the words with one x and y.
struct GridPiece {
  GridBox box;
  int rank;        // at the other end
  int first_run;   // counted through all the pieces
  int64_t offset;  // in the message, in words
  int64_t origin;  // in the receiver's GridInboxes::charges: where the sender's point 0 would lie
};

struct GridPieces {
  Count count;
  const GridPiece* piece;
};

// Charges are cleared in the grid as they are packed, and added to it as they are unpacked.
enum class GridValues { charges, waves, potential };

// Memory of a GPU that its peers can store into. Given these, it keeps its grids there. A piece then goes
// straight to its place in the receiver's grid, and needs no unpacking.
struct GridInboxes {
  // Charges must be added, so each peer has a copy of the receiver's planes. It is zero between steps.
  int32_t* charges;
  float *waves, *potential;
};

// B along one axis, with Amber's correction for aliasing.
std::vector<float> spline_moduli(int size, int order);

template <class Work>
void with_order(int order, Work&& work) {
  static_assert(kLowestOrder == 4 && kHighestOrder == 6);
  if (order == 4) return work(std::integral_constant<int, 4>{});
  if (order == 5) return work(std::integral_constant<int, 5>{});
  return work(std::integral_constant<int, 6>{});
}

// The first grid point that an atom touches along an axis, and the atom's fraction of a grid step past it.
struct GridOffset {
  int first;
  float past;
};

MDGPU_INLINE GridOffset grid_offset(uint32_t fraction, int size) {
  const uint64_t scaled = uint64_t{fraction} * static_cast<uint32_t>(size);
  return {static_cast<int>(scaled >> 32), static_cast<float>(static_cast<uint32_t>(scaled)) * 0x1p-32F};
}

MDGPU_INLINE int wrap_once(int index, int size) { return index < size ? index : index - size; }

// The weights of Order successive grid points, and their slopes, by the Cox-de Boor recursion.
template <int Order, class T>
struct Spline {
  T weight[Order], slope[Order];

  MDGPU_INLINE explicit Spline(const T& past) {
    const T zero(0.0F);
    weight[0] = T(1.0F) - past;
    weight[1] = past;
    MDGPU_UNROLL
    for (int order = 3; order <= Order; ++order) {
      weight[order - 1] = zero;
      MDGPU_UNROLL
      for (int k = order - 1; k >= 0; --k) {
        const T below = k > 0 ? weight[k - 1] : zero;
        if (order == Order) slope[k] = below - weight[k];
        const T from_below = (past + T(static_cast<float>(order - 1 - k))) * below;
        const T from_here = (T(static_cast<float>(k + 1)) - past) * weight[k];
        const T sum = k == 0 ? from_here : k == order - 1 ? from_below : from_below + from_here;
        weight[k] = sum * T(1.0F / static_cast<float>(order - 1));
      }
    }
  }
};

// The charges to spread.
struct PmeCharges {
  Count count;
  const PmePoint* points;

  static PmeCharges of(const Atoms& atoms) { return {atoms.owned, atoms.pme_point}; }
};

// The potential on the grid, for kernels that need it at a few points only.
struct PmePotential {
  struct Local {
    double value;
    Vec3d slope;  // per unit of fractional coordinate
  };

  const float* values;
  Vec3i size;
  int order;
  int plane, row;  // values from one x, or one y, to the next

  MDGPU_INLINE Local at(const Vec3<uint32_t>& fraction) const {
    static_assert(kLowestOrder == 4 && kHighestOrder == 6);
    return order == 4   ? interpolate<4>(fraction)
           : order == 5 ? interpolate<5>(fraction)
                        : interpolate<6>(fraction);
  }

 private:
  template <int Order>
  MDGPU_INLINE Local interpolate(const Vec3<uint32_t>& fraction) const {
    const GridOffset x = grid_offset(fraction.x, size.x), y = grid_offset(fraction.y, size.y),
                     z = grid_offset(fraction.z, size.z);
    const Spline<Order, float> along_x(x.past), along_y(y.past), along_z(z.past);
    float value = 0;
    Vec3f slope{};
    MDGPU_UNROLL
    for (int line = 0; line < Order * Order; ++line) {
      const int i = line / Order, j = line % Order;
      const float* start =
          values + int64_t{wrap_once(x.first + i, size.x)} * plane + wrap_once(y.first + j, size.y) * row;
      float sum = 0, sum_slope = 0;
      MDGPU_UNROLL
      for (int k = 0; k < Order; ++k) {
        const float here = start[wrap_once(z.first + k, size.z)];
        sum += here * along_z.weight[k];
        sum_slope += here * along_z.slope[k];
      }
      const float weight = along_x.weight[i] * along_y.weight[j];
      value += sum * weight;
      slope += {sum * along_x.slope[i] * along_y.weight[j], sum * along_x.weight[i] * along_y.slope[j],
                sum_slope * weight};
    }
    return {value, each_times(slope, size.as<float>()).as<double>()};
  }
};

MDGPU_INLINE int signed_frequency(int index, int size) { return 2 * index < size ? index : index - size; }

// On an even grid the highest (Nyquist) frequency is both -size/2 and size/2. In a skewed cell G differs
// between the two, and a wave takes the mean of G with all such frequencies negative and all positive. Only
// then is G the same for m and -m, so that it does not matter which of them a transform stores. The back ends
// take that mean by adding two Waves, each with half of the moduli.
MDGPU_INLINE int other_frequency(int index, int size) { return 2 * index <= size ? index : index - size; }

// The present cell, as the PME kernels use it.
struct PmeGeometry {
  Vec3f reciprocal[3];
  float decay;                     // π²/β²
  float prefactor;                 // 1/(π V)
  float per_y, per_z, cross_term;  // for line_radius2

  MDGPU_INLINE static PmeGeometry of(const PmeModel& model, const Cell& whole) {
    constexpr auto kPiFloat = static_cast<float>(kPi);
    const Cell::InFloat& cell = whole.in_float;
    const float radius = model.longest_wave * sqrtf(1 - square(cell.cos_alpha));
    return {{cell.reciprocal[0], cell.reciprocal[1], cell.reciprocal[2]},
            square(kPiFloat / model.ewald_coefficient),
            1 / (kPiFloat * cell.volume),
            1 / (radius * cell.lengths.y),
            1 / (radius * cell.lengths.z),
            2 * fabsf(cell.cos_alpha)};
  }

  // The least m² on a line of waves along x, divided by longest_wave². The line is kept if this is
  // below 1. In a skewed cell the signs of the frequencies are ignored, so that mirror images are kept
  // together.
  template <class T>
  MDGPU_INLINE T line_radius2(const T& frequency_y, const T& frequency_z) const {
    const T y = frequency_y * T(per_y), z = frequency_z * T(per_z), product = y * z * T(cross_term);
    return y * y + z * z - larger(product, T(0.0F) - product);
  }

  MDGPU_INLINE bool is_skewed() const {
    return reciprocal[0].y != 0 || reciprocal[0].z != 0 || reciprocal[1].z != 0;
  }

  // The force on a charge, from the potential's slope per grid step along the cell vectors.
  template <class T>
  MDGPU_INLINE Vec3<T> force(const PmeModel& model, const T& charge, const Vec3<T>& slope) const {
    Vec3<T> sum{T(0.0F), T(0.0F), T(0.0F)};
    MDGPU_UNROLL
    for (int k = 0; k < 3; ++k) sum -= (reciprocal[k] * static_cast<float>(model.size[k])).as<T>() * slope[k];
    return sum * charge;
  }
};

// One wave of the reciprocal sum, with its influence function G(m). The caller must pass `moduli` as 0 for
// m = 0, and for a wave that is not kept.
template <class T>
struct Wave {
  Vec3<T> m;
  T m2, influence;
  T decay;  // -d ln(m² G)/dm²

  MDGPU_INLINE Wave(const PmeModel& model, const PmeGeometry& geometry, const Vec3<T>& frequency,
                    const T& moduli) {
    // The second reciprocal vector lies in the yz plane, and the third along z.
    const auto& [a, b, c] = geometry.reciprocal;
    m = {frequency.x * T(a.x), mul_add(frequency.x, T(a.y), frequency.y * T(b.y)),
         mul_add(frequency.x, T(a.z), mul_add(frequency.y, T(b.z), frequency.z * T(c.z)))};
    m2 = larger(norm2(m), T(1e-12F));
    T spectrum(0.0F);
    if (model.is_prolate) {
      const T scale(2 / square(model.longest_wave)), t = smaller(mul_add(m2, scale, T(-1.0F)), T(1.0F));
      T slope(0.0F);
      MDGPU_UNROLL
      for (int k = kSpectrumTerms - 1; k >= 0; --k) {
        slope = mul_add(slope, t, spectrum);
        spectrum = mul_add(spectrum, t, T(model.spectrum[k]));
      }
      spectrum = larger(spectrum, T(1e-12F));
      decay = -slope * scale / spectrum;
      spectrum = only_if(t < T(1.0F), spectrum);
    } else {
      decay = T(geometry.decay);
      spectrum = exponential(larger(-m2 * decay, T(-50.0F)));  // the floor avoids slow denormals
    }
    influence = spectrum * moduli * T(geometry.prefactor) / m2;
  }

  MDGPU_INLINE Vec3<T> virial(const T& energy) const {
    const T slope = T(2.0F) * (T(1.0F) / m2 + decay) * energy;
    return Vec3<T>{energy, energy, energy} - each_times(m, m) * slope;
  }
};

// A real transform stores only one of the two waves m and -m, except at the indices along the halved
// axis for which this is true, where it stores both.
MDGPU_INLINE bool stores_mirror_images(int index, int size) { return index == 0 || 2 * index == size; }

// A stored wave's weight in the energy: ½ × the number of waves that it represents.
MDGPU_INLINE float wave_share(int index, int size) { return stores_mirror_images(index, size) ? 0.5F : 1.0F; }

}  // namespace mdgpu
