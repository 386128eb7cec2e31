// Fits the Ewald polynomials and scales the Lennard-Jones table.
#include "kernels/pair_model.h"

#include <algorithm>
#include <array>
#include <functional>

namespace mdgpu {
namespace {

using Function = std::function<double(double)>;  // on [-1, 1]
using Polynomial = std::array<double, kMostTerms>;

// Interpolates at Chebyshev nodes, which is close to the smallest worst error, and returns powers.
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

// The distance beyond which no pair's force can leave the range of kRounder.
double distance_of_usual_forces(double largest_charge, double a, double b) {
  constexpr double kRange = 0.99 * 0x1p22 / kPairForceScale;
  double r = 1;
  while (square(largest_charge / r) + 12 * a * pow(r, -13) + 6 * b * pow(r, -7) > kRange) r *= 1.02;
  return r;
}

double largest_magnitude(const std::vector<double>& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, fabs(value));
  return most;
}

}  // namespace

PairModel make_pair_model(double cutoff, double ewald_coefficient, double largest_charge, int lj_types,
                          const std::vector<double>& a, const std::vector<double>& b, PairTables& tables) {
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

  // The short polynomial serves if it errs far less than the cutoff does, which drops erfc's tail.
  const Polynomial usual = fit(force, kUsualTerms);
  const double dropped = cutoff * force(1) + 1 / square(cutoff);
  double error = 0;
  for (int k = -99; k <= 100; ++k)
    error = std::max(error, distance(k / 100.0) * fabs(evaluate(usual, k / 100.0) - force(k / 100.0)));
  model.force_terms = error < 0.1 * dropped ? kUsualTerms : kMostTerms;
  std::ranges::copy(fit(force, model.force_terms), model.force);
  std::ranges::copy(fit(energy, kMostTerms), model.energy);

  const double near = distance_of_usual_forces(largest_charge, largest_magnitude(a), largest_magnitude(b));
  model.usual_force = static_cast<float>(0.99 * 0x1p22 / near);

  model.lj_types = lj_types + 1;
  tables.lj.assign(square(model.lj_types), {});
  for (int i = 0; i < lj_types; ++i)
    for (int j = 0; j < lj_types; ++j)
      tables.lj[i * model.lj_types + j] = {static_cast<float>(12 * a[i * lj_types + j] * kPairForceScale),
                                           static_cast<float>(-6 * b[i * lj_types + j] * kPairForceScale)};
  return model;
}

}  // namespace mdgpu
