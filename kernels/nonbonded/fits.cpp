// Fits polynomials and their ratios by interpolation.
#include "kernels/nonbonded/fits.h"

#include "kernels/core/vec3.h"

namespace mdgpu {
namespace {

std::vector<double> chebyshev_nodes(int count) {
  std::vector<double> nodes(count);
  for (int k = 0; k < count; ++k) nodes[k] = -cos(kPi * (k + 0.5) / count);
  return nodes;
}

// Takes divided differences, and multiplies out Newton's form (Björck and Pereyra, Math. Comp. 24, 893,
// 1970).
Polynomial interpolate(const std::function<double(double)>& function, const std::vector<double>& nodes) {
  const int last = static_cast<int>(nodes.size()) - 1;
  Polynomial p(nodes.size());
  for (int i = 0; i <= last; ++i) p[i] = function(nodes[i]);
  for (int k = 1; k <= last; ++k)
    for (int i = last; i >= k; --i) p[i] = (p[i] - p[i - 1]) / (nodes[i] - nodes[i - k]);
  for (int k = last - 1; k >= 0; --k)
    for (int i = k; i < last; ++i) p[i] -= nodes[k] * p[i + 1];
  return p;
}

}  // namespace

double evaluate_polynomial(const Polynomial& polynomial, double t) {
  double sum = 0;
  for (auto k = polynomial.rbegin(); k != polynomial.rend(); ++k) sum = sum * t + *k;
  return sum;
}

Polynomial fit_polynomial(const std::function<double(double)>& function, int terms) {
  return interpolate(function, chebyshev_nodes(terms));
}

// The denominator interpolates numerator / function. It has two nodes more than coefficients, which fixes the
// numerator up to a factor.
Ratio fit_ratio(const std::function<double(double)>& function, double end, int denominator_degree) {
  std::vector<double> nodes = chebyshev_nodes(denominator_degree + 3);
  // The error is largest where the denominator is least, so the nodes are moved towards 0.
  for (double& node : nodes) node = end * (1 + node) / (3 - node);
  Polynomial part[3];
  for (int power = 0; power < 3; ++power)
    part[power] = interpolate([&](double x) { return pow(x, power) / function(x); }, nodes);
  const auto terms = [&](int power) { return Vec3d{part[0][power], part[1][power], part[2][power]}; };
  Vec3d numerator = cross(terms(denominator_degree + 1), terms(denominator_degree + 2));
  numerator = numerator * (1 / dot(numerator, terms(denominator_degree)));
  Ratio ratio{{numerator.x, numerator.y, numerator.z}, Polynomial(denominator_degree + 1, 1)};
  for (int power = 0; power < denominator_degree; ++power)
    ratio.denominator[power] = dot(numerator, terms(power));
  return ratio;
}

}  // namespace mdgpu
