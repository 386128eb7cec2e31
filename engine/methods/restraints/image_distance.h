// The DISTANCE of a &colvar record in a periodic cell: a smooth minimum over the 27 nearest images,
//
//   y = -w ln Σ exp(-r / w),
//
// whose slope stays continuous where another image becomes the nearest. Lengths are in Å.
#pragma once

#include "kernels/core/cell.h"

namespace mdgpu {

// Returns y for the displacement `span`, and sets its gradient. The `width` w must be above 0.
MDGPU_INLINE double image_distance(const Cell& cell, Vec3d span, double width, Vec3d& gradient) {
  span -= cell.cartesian(rounded(cell.fractional(span)));
  // The terms are relative to that of the nearest image so far, or a small width would make them all 0.
  double least = norm(span), sum = 0;
  Vec3d pull{};
  for (int k = 0; k < 27; ++k) {
    const Vec3d d = span + cell.cartesian(Vec3i{k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1}.as<double>());
    const double r = norm(d), ratio = exp(-fabs(r - least) / width);
    const double earlier = r < least ? ratio : 1, term = r < least ? 1 : ratio;
    sum = sum * earlier + term;
    pull = pull * earlier + d * (r > 0 ? term / r : 0);
    least = fmin(least, r);
  }
  gradient = pull * (1 / sum);
  return least - width * log(sum);
}

}  // namespace mdgpu
