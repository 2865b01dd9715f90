#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm::detail {

/// The slopes per step, along one axis of a periodic n x n grid, of the cubic splines through it.
/// `stride` is n for the first axis and 1 for the second.
///
/// They solve m[i-1] + 4 m[i] + m[i+1] = 3 (y[i+1] - y[i-1]). On a ring that is a convolution, with
/// weights that fall by a factor of 2 + sqrt(3) at each step.
inline std::vector<double> spline_slopes(const std::vector<double>& y, int n, int stride) {
  constexpr int steps_to_rounding = 30;
  std::vector<double> slopes(y.size());
  for (int point = 0; point < n * n; ++point) {
    const int i = point / stride % n;
    const auto along = [&](int k) { return y[point + (floor_mod(i + k, n) - i) * stride]; };
    double weight = -3;
    for (int k = 1; k <= steps_to_rounding; ++k) {
      weight *= std::numbers::sqrt3 - 2;
      slopes[point] += weight * (along(k) - along(-k));
    }
  }
  return slopes;
}

/// The cubic on [0, 1] with the values `y` and the slopes `m` at its ends, by rising power.
inline std::array<double, 4> hermite_cubic(double y0, double y1, double m0, double m1) {
  return {y0, m0, 3 * (y1 - y0) - 2 * m0 - m1, 2 * (y0 - y1) + m0 + m1};
}

/// Appends the pieces of the periodic bicubic spline through a valid CMAP.
inline CmapSpline add_cmap_patches(const Cmap& cmap, std::vector<CmapPatch>& patches) {
  // The kernel counts patches in single precision.
  require(patches.size() + cmap.energies.size() <= 1U << 24U, "the CMAP grids are too large");
  const int n = cmap.resolution;
  const CmapSpline spline{static_cast<int>(patches.size()), n};
  const std::vector<double>& value = cmap.energies;
  const std::vector<double> by_u = spline_slopes(value, n, n), by_v = spline_slopes(value, n, 1);
  const std::vector<double> by_both = spline_slopes(by_u, n, 1);
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      const auto in_v = [&](const std::vector<double>& y, const std::vector<double>& m, int r) {
        const int here = r % n * n + column, next = r % n * n + (column + 1) % n;
        return hermite_cubic(y[here], y[next], m[here], m[next]);
      };
      const auto y0 = in_v(value, by_v, row), y1 = in_v(value, by_v, row + 1);
      const auto m0 = in_v(by_u, by_both, row), m1 = in_v(by_u, by_both, row + 1);
      CmapPatch& patch = patches.emplace_back();
      for (int j = 0; j < 4; ++j) {
        const auto in_u = hermite_cubic(y0[j], y1[j], m0[j], m1[j]);
        for (int i = 0; i < 4; ++i) {
          patch[4 * i + j] = in_u[i];
        }
      }
    }
  }
  return spline;
}

}  // namespace cellfmm::detail
