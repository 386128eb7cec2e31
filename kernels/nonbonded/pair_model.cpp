// Fits the polynomials of the direct-space Ewald sum, and scales the Lennard-Jones tables.
#include "kernels/nonbonded/pair_model.h"

#include <algorithm>
#include <array>
#include <functional>

namespace mdgpu {
namespace {

using Function = std::function<double(double)>;  // on [-1, 1]
using Polynomial = std::array<double, kMostTerms>;

// Interpolates at Chebyshev nodes, which nearly minimises the worst error. Returns the coefficients of the
// powers, lowest first.
Polynomial fit(const Function& function, int terms) {
  Polynomial sum{}, previous{0, 1}, chebyshev{1};  // T(-1) = T(1) starts the recurrence
  for (int degree = 0; degree < terms; ++degree) {
    double weight = 0;
    for (int node = 0; node < terms; ++node) {
      const double angle = kPi * (node + 0.5) / terms;
      weight += function(cos(angle)) * cos(degree * angle) * (degree ? 2.0 : 1.0) / terms;
    }
    Polynomial next{};
    for (int k = 0; k < kMostTerms; ++k) {
      sum[k] += weight * chebyshev[k];
      next[k] = (k ? 2 * chebyshev[k - 1] : 0) - previous[k];
    }
    previous = chebyshev;
    chebyshev = next;
  }
  return sum;
}

double evaluate(const Polynomial& polynomial, double t) {
  double sum = 0;
  for (int k = kMostTerms - 1; k >= 0; --k) sum = sum * t + polynomial[k];
  return sum;
}

// The distance beyond which no pair has a force too large for kRounder.
double distance_of_rounding_limits(double largest_charge, double a, double b, double c) {
  constexpr double kRange = 0.99 * 0x1p22 / kPairForceScale;
  double r = 1;
  while (square(largest_charge / r) + 12 * a * pow(r, -13) + 6 * b * pow(r, -7) + 4 * c * pow(r, -5) > kRange)
    r *= 1.02;
  return r;
}

double largest_magnitude(std::span<const double> values) {
  double most = 0;
  for (const double value : values) most = std::max(most, fabs(value));
  return most;
}

PowerSwitch switch_for(int power, double start, double cutoff) {
  const double at_start = pow(start, -power), at_cutoff = pow(cutoff, -power);
  return {static_cast<float>(at_start), static_cast<float>(at_cutoff),
          static_cast<float>(at_start / (at_start - at_cutoff))};
}

}  // namespace

PairModel make_pair_model(double cutoff, double ewald_coefficient, double largest_charge,
                          const LjParameters& lj, std::vector<LennardJones>& lj_table) {
  PairModel model{};
  model.cutoff2 = static_cast<float>(square(cutoff));
  model.to_unit_interval = 2 / model.cutoff2;

  const double beta = ewald_coefficient;
  const auto distance = [&](double t) { return sqrt((t + 1) / model.to_unit_interval); };
  const Function energy = [&](double t) { return -erf(beta * distance(t)) / distance(t); };
  const Function force = [&](double t) {
    const double r = distance(t);
    return (2 * std::numbers::inv_sqrtpi * beta * exp(-square(beta * r)) + energy(t)) / (r * r);
  };

  // The short polynomial is used if its error is far below the force that the cutoff drops in erfc's tail.
  const Polynomial usual = fit(force, kUsualTerms);
  const double dropped = cutoff * force(1) + 1 / square(cutoff);
  double error = 0;
  for (int k = -99; k <= 100; ++k)
    error = std::max(error, distance(k / 100.0) * fabs(evaluate(usual, k / 100.0) - force(k / 100.0)));
  model.force_terms = error < 0.1 * dropped ? kUsualTerms : kMostTerms;
  std::ranges::copy(fit(force, model.force_terms), model.force);
  std::ranges::copy(fit(energy, kMostTerms), model.energy);

  const double near = distance_of_rounding_limits(largest_charge, largest_magnitude(lj.a),
                                                  largest_magnitude(lj.b), largest_magnitude(lj.c));
  model.rounding_limit = static_cast<float>(0.99 * 0x1p22 / near);

  model.lj_form = lj.switch_start > 0 ? LjForm::force_switch : lj.c.empty() ? LjForm::plain : LjForm::with_r4;
  if (lj.switch_start > 0) {
    model.switch_6 = switch_for(6, lj.switch_start, cutoff);
    model.switch_3 = switch_for(3, lj.switch_start, cutoff);
  }
  model.lj_types = lj.types + 1;
  const int table = square(model.lj_types);
  lj_table.assign(lj.c.empty() ? table : 2 * table, {});
  for (int i = 0; i < lj.types; ++i)
    for (int j = 0; j < lj.types; ++j) {
      const auto scaled = [&](int power, std::span<const double> values) {
        return static_cast<float>(power * values[i * lj.types + j] * kPairForceScale);
      };
      lj_table[i * model.lj_types + j] = {scaled(12, lj.a), scaled(-6, lj.b)};
      if (!lj.c.empty()) lj_table[table + i * model.lj_types + j].attraction = scaled(-4, lj.c);
    }
  return model;
}

}  // namespace mdgpu
