// Random numbers as a pure function of the key, the step, the purpose and the atom, so that they do not
// depend on which thread or rank draws them, or when. Philox: Salmon, Moraes, Dror and Shaw, SC11 (2011).
#pragma once

#include "kernels/core/step_state.h"

namespace mdgpu {

struct RandomKey {
  uint32_t seed;
  uint32_t start_hash;  // tells apart chained runs whose files carry no step count
};

// These values enter the random numbers, so restarts depend on them.
enum class Purpose : uint32_t {
  first_velocities = 0,
  langevin = 1,
  volume_move = 2,
  collision = 3,
  kinetic_energy = 4,
  protonation = 5
};

// Three unit Gaussians from four uniform numbers.
template <class T>
MDGPU_INLINE Vec3<T> box_muller(const T& a, const T& b, const T& c, const T& d) {
  const T first = sqrt(T(-2.0F) * log(a)), second = sqrt(T(-2.0F) * log(c));
  T sine[2], cosine[2];
  sin_cos_of_turns(b, sine[0], cosine[0]);
  sin_cos_of_turns(d, sine[1], cosine[1]);
  return {first * cosine[0], first * sine[0], second * cosine[1]};
}

struct RandomDraw {
  uint32_t bits[4];

  // Philox4x32-10. It is written out because Random123 is the one library that a conda build would lack.
  MDGPU_INLINE RandomDraw(RandomKey key, int64_t step, Purpose purpose, AtomId atom = {})
      : bits{static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32), static_cast<uint32_t>(purpose),
             static_cast<uint32_t>(atom)} {
    MDGPU_UNROLL
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * bits[0], second = uint64_t{0xCD9E8D57} * bits[2];
      bits[0] = static_cast<uint32_t>(second >> 32) ^ bits[1] ^ (key.seed + round * 0x9E3779B9);
      bits[1] = static_cast<uint32_t>(second);
      bits[2] = static_cast<uint32_t>(first >> 32) ^ bits[3] ^ (key.start_hash + round * 0xBB67AE85);
      bits[3] = static_cast<uint32_t>(first);
    }
  }

  // The kth of four numbers, between 0 and 1 and never 0.
  MDGPU_INLINE double uniform(int k) const { return (bits[k] + 0.5) * 0x1p-32; }

  // The same to 31 bits, between 0 and 1 and never 0. Most processors convert only signed integers fast.
  MDGPU_INLINE float uniform_float(int k) const {
    return (static_cast<float>(static_cast<int32_t>(bits[k] >> 1)) + 0.5F) * 0x1p-31F;
  }

  MDGPU_INLINE Vec3f gaussians() const {
    return box_muller(uniform_float(0), uniform_float(1), uniform_float(2), uniform_float(3));
  }
};

// The sum of the squares of `count` unit Gaussians, which is twice a gamma variate (Marsaglia and Tsang, ACM
// Trans. Math. Softw. 26, 363, 2000). Each trial takes two draws, numbered from 1.
MDGPU_INLINE double chi_squared(int count, RandomKey key, int64_t step) {
  const auto draw = [&](int number) {
    return RandomDraw(key, step, Purpose::kinetic_energy, AtomId{number});
  };
  if (count < 2) return count * square(double{draw(1).gaussians().x});
  const double d = count / 2.0 - 1.0 / 3;
  for (int number = 1;; number += 2) {
    const double x = draw(number).gaussians().x, root = 1 + x / sqrt(9 * d), v = root * root * root;
    if (v > 0 && log(draw(number + 1).uniform(0)) < x * x / 2 + d * (1 - v + log(v))) return 2 * d * v;
  }
}

}  // namespace mdgpu
