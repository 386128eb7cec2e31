// Polynomials, and ratios of them, that stand for smooth functions in the kernels. A polynomial is the list
// of its coefficients, lowest power first.
#pragma once

#include <functional>
#include <vector>

namespace mdgpu {

using Polynomial = std::vector<double>;

double evaluate_polynomial(const Polynomial& polynomial, double t);

// Interpolates a function on [-1, 1] at Chebyshev nodes, which nearly minimises the worst error.
Polynomial fit_polynomial(const std::function<double(double)>& function, int terms);

// A quadratic over a polynomial whose leading coefficient is 1.
struct Ratio {
  Polynomial numerator, denominator;
};

// Interpolates a function that has no zero on [0, end], and decays there. The ratio may have a pole in that
// range, so the caller must check it.
Ratio fit_ratio(const std::function<double(double)>& function, double end, int denominator_degree);

}  // namespace mdgpu
