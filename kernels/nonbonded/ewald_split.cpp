// The two splits of the Ewald sum.
#include "kernels/nonbonded/ewald_split.h"

#include <algorithm>
#include <boost/math/tools/roots.hpp>

#include "kernels/core/portable.h"
#include "kernels/nonbonded/fits.h"

namespace mdgpu {
namespace {

double find_root(const std::function<double(double)>& function, double low, double high) {
  return boost::math::tools::bisect(function, low, high, boost::math::tools::eps_tolerance<double>()).first;
}

// ψ solves (1 - t²) ψ" - 2t ψ' + (χ - c²t²) ψ = 0, which ties each three successive coefficients of its power
// series. Taken downwards, their ratios give the solution that is finite at t = 1. The eigenvalue χ, which is
// near c - 3/4, then makes the first ratio -χ/2. The series starts with 1.
std::vector<double> prolate_series(double c) {
  constexpr int kTerms = 48;
  std::vector<double> ratio(kTerms + 1);
  const auto mismatch = [&](double chi) {
    for (int k = kTerms - 1; k > 0; --k)
      ratio[k] = c * c / ((2 * k + 1) * ((2 * k + 2) * ratio[k + 1] - 2 * k) + chi);
    return ratio[1] + chi / 2;
  };
  mismatch(find_root(mismatch, c - 1, c - 0.7));
  std::vector<double> series{1};
  for (int k = 1; k < kTerms; ++k) series.push_back(series.back() * ratio[k]);
  return series;
}

}  // namespace

// Amber's split keeps the waves up to |m| = 1.2 β, where exp(-π²m²/β²) is 7e-7. The rest would add
// 0.01 kcal/mol on DHFR. With a tighter tolerance than the default, the factor 1.2 grows with β × cutoff.
//
// The prolate cutoff is 6.5 Å for Amber's 8 Å, and 0.7 of Amber's from 10 Å on. The bandwidth c is 11 at the
// default tolerance.
EwaldSplit::EwaldSplit(double cutoff, double beta, bool is_prolate)
    : cutoff_(cutoff), beta_(beta), longest_wave_(beta * std::max(1.2, 1.35 * beta * cutoff / kPi)) {
  if (!is_prolate) return;
  cutoff_ = std::clamp(4.5 + cutoff / 4, 0.7 * cutoff, cutoff);
  bandwidth_ = std::clamp(square(beta * cutoff) + 3.3, 9.0, 20.0);
  series_ = prolate_series(bandwidth_);
  beta_ = bandwidth_ / (2 * cutoff_ * sqrt(-series_[1]));
  // The spectrum is ψ itself. It is kept to its first zero, past t = 1, so that no wave leaves with a jump.
  const double first_zero2 =
      find_root([&](double t2) { return evaluate_polynomial(series_, t2); }, 1, 1 + square(3.5 / bandwidth_));
  longest_wave_ = sqrt(first_zero2) * bandwidth_ / (2 * kPi * cutoff_);
  double integral = 0;
  for (size_t k = 0; k < series_.size(); ++k) integral += series_[k] / static_cast<double>(2 * k + 1);
  for (double& coefficient : series_) coefficient /= integral;
}

double EwaldSplit::smooth(double r) const {
  if (!is_prolate()) return erf(beta_ * r) / r;
  double sum = 0;
  for (auto k = static_cast<int>(series_.size()) - 1; k >= 0; --k)
    sum = sum * square(r / cutoff_) + series_[k] / (2 * k + 1);
  return sum / cutoff_;
}

double EwaldSplit::smooth_slope(double r) const {
  const double density = is_prolate() ? evaluate_polynomial(series_, square(r / cutoff_)) / cutoff_
                                      : 2 * std::numbers::inv_sqrtpi * beta_ * exp(-square(beta_ * r));
  return (density - smooth(r)) / (r * r);
}

double EwaldSplit::prolate_spectrum(double m2) const {
  return evaluate_polynomial(series_, m2 * square(2 * kPi * cutoff_ / bandwidth_)) / series_[0];
}

}  // namespace mdgpu
