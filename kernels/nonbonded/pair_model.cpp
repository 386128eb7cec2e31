// Fits the smooth part of the direct-space Ewald sum, and scales the Lennard-Jones tables.
#include "kernels/nonbonded/pair_model.h"

#include <algorithm>

#include "kernels/nonbonded/fits.h"

namespace mdgpu {
namespace {

// The distance, in Å, beyond which no pair has a force above kLargestUsualForce.
double distance_of_rounding_limits(double largest_charge, double a, double b, double c) {
  constexpr double kRange = kLargestUsualForce / kPairForceScale;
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

// Whether the model's ratio has no pole inside the cutoff, and errs by far less than the force that the
// cutoff drops.
bool is_accurate(const PairModel& model, const Ratio& ratio, const EwaldSplit& split) {
  constexpr int kPoints = 200;
  constexpr double kLargestDivisor = 0x1p125;  // a GPU's fast division gives 0 past twice this
  const double bare = 1 / square(split.cutoff());
  const double dropped = split.cutoff() * split.smooth_slope(split.cutoff()) + bare;
  const double tolerance = fmin(0.1 * dropped, 1e-5 * bare);
  for (int k = 1; k <= kPoints; ++k) {
    const double r = split.cutoff() * k / kPoints, divisor = evaluate_polynomial(ratio.denominator, r * r);
    if (divisor * ratio.denominator[0] <= 0 || fabs(divisor) > kLargestDivisor) return false;
    const float found = smooth_slope<PairForm::usual>(model, static_cast<float>(r * r));
    if (!(r * fabs(found - split.smooth_slope(r)) < tolerance)) return false;
  }
  return true;
}

void fit_smooth_part(const EwaldSplit& split, PairModel& model) {
  const Ratio ratio = fit_ratio([&](double r2) { return split.smooth_slope(sqrt(r2)); },
                                square(split.cutoff()), kDenominatorDegree);
  std::ranges::copy(ratio.numerator, model.numerator);
  std::copy_n(ratio.denominator.begin(), kDenominatorDegree, model.denominator);
  model.has_ratio = is_accurate(model, ratio, split);

  model.per_r2 = static_cast<float>(2 / square(split.cutoff()));
  const auto distance = [&](double t) { return sqrt((t + 1) / model.per_r2); };
  const auto slope = [&](double t) { return split.smooth_slope(distance(t)); };
  const auto energy = [&](double t) { return -split.smooth(distance(t)); };
  if (!model.has_ratio) std::ranges::copy(fit_polynomial(slope, kMostTerms), model.slope);
  std::ranges::copy(fit_polynomial(energy, model.has_ratio ? kEnergyTerms : kMostTerms), model.energy);
}

PowerSwitch switch_for(int power, double start, double cutoff) {
  const double at_start = pow(start, -power), at_cutoff = pow(cutoff, -power);
  return {static_cast<float>(at_start), static_cast<float>(at_cutoff),
          static_cast<float>(at_start / (at_start - at_cutoff))};
}

}  // namespace

bool LjParameters::acts_on(int type) const {
  const auto has_any = [&](std::span<const double> table) {
    return !table.empty() && largest_magnitude(table.subspan(type * types, types)) > 0;
  };
  return has_any(a) || has_any(b) || has_any(c);
}

PairModel make_pair_model(double cutoff, const EwaldSplit& split, double largest_charge,
                          const LjParameters& lj, std::vector<LennardJones>& lj_table) {
  PairModel model{};
  model.cutoff2 = static_cast<float>(square(cutoff));
  model.coulomb_cutoff2 = static_cast<float>(square(split.cutoff()));
  const bool has_two_cutoffs = model.coulomb_cutoff2 < model.cutoff2;
  fit_smooth_part(split, model);

  const double near = distance_of_rounding_limits(largest_charge, largest_magnitude(lj.a),
                                                  largest_magnitude(lj.b), largest_magnitude(lj.c));
  model.rounding_limit = static_cast<float>(kLargestUsualForce / near);

  model.lj_form = lj.switch_start > 0 ? LjForm::force_switch : lj.c.empty() ? LjForm::plain : LjForm::with_r4;
  model.form = !model.has_ratio || model.lj_form != LjForm::plain ? PairForm::general
               : has_two_cutoffs                                  ? PairForm::two_cutoffs
                                                                  : PairForm::usual;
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
