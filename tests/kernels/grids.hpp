#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "cellfmm/fmm/top_grid.hpp"

namespace cellfmm::test {

inline constexpr Periodicity open{false, false, false};
inline constexpr Periodicity bulk{true, true, true};

inline Periodicity periodicity(int bits) {
  return {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
}

struct Grid {
  Mat3 cell;
  Int3 shape;
  Periodicity periodic;
  NearList near;

  Grid(const Mat3& edges, Int3 cells, Periodicity axes, int separation = 1)
      : cell(Box{edges, axes}.completed().vectors), shape(cells), periodic(axes) {
    cell = cell * (1 / std::cbrt(std::abs(determinant(cell))));
    near = NearList(cell, separation);
  }

  static Grid cubic(Int3 cells, Periodicity axes, int separation = 1) {
    return {Mat3::identity(), cells, axes, separation};
  }

  /// Left-handed, and with no edge along an axis.
  static Grid skewed(Int3 cells, Periodicity axes) {
    return {{{{{0.2, 1.0, 0.1}, {0.9, -0.1, 0.3}, {-0.3, 0.25, 1.1}}}}, cells, axes};
  }

  [[nodiscard]] CellBox cells() const { return {{0, 0, 0}, shape}; }
  [[nodiscard]] std::string name() const {
    return message(is_rectangular(cell) ? "cubic " : "skewed ", shape, " periodic ", periodic[0],
                   periodic[1], periodic[2]);
  }

  /// The cell of the grid that this one is an image of; it may lie outside along open axes.
  [[nodiscard]] Int3 wrapped(Int3 c) const {
    for (int axis = 0; axis < 3; ++axis) {
      c[axis] = periodic[axis] ? floor_mod(c[axis], shape[axis]) : c[axis];
    }
    return c;
  }

  template <class Real>
  [[nodiscard]] TopGrid<Real> top(int order) const {
    return {cell, shape, periodic, near, order};
  }

  template <class Real>
  [[nodiscard]] std::vector<Real> locals(int order, const std::vector<Real>& multipoles) const {
    std::vector<Real> result(multipoles.size());
    top<Real>(order).apply(order, multipoles, cells(), result);
    return result;
  }
};

/// The size of R_n^m on the unit sphere, up to a modest factor, by position in degree n.
inline double natural_size(int n, int i) {
  const int m = (i + 1) / 2;
  return 1 / std::sqrt(std::tgamma(n + m + 1) * std::tgamma(n - m + 1));
}

/// Degrees below `lowest` are zero, and the padding is junk.
template <class Real>
std::vector<Real> random_multipoles(const Grid& grid, int order, int lowest = 0) {
  const int stride = expansion_stride<Real>(order);
  std::vector<Real> rows(grid.cells().size() * stride, Real{1e30F});
  std::mt19937 random(7);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int cell = 0; cell < grid.cells().size(); ++cell) {
    for (int n = 0; n <= order; ++n) {
      for (int i = 0; i <= 2 * n; ++i) {
        const double size = n < lowest ? 0 : natural_size(n, i) * std::pow(0.8, n);
        rows[cell * stride + n * n + i] = static_cast<Real>(size * uniform(random));
      }
    }
  }
  return rows;
}

/// The largest relative RMS difference of any one degree. Rows have the stride of `Real`.
template <class Real, class Exact>
double error_by_degree(int order, const std::vector<Real>& locals,
                       const std::vector<Exact>& exact) {
  double worst = 0;
  for (int n = 0; n <= order; ++n) {
    double error = 0;
    double size = 0;
    for (std::size_t row = 0; row < locals.size(); row += expansion_stride<Real>(order)) {
      for (int i = 0; i <= 2 * n; ++i) {
        const double expected = exact[row + n * n + i];
        error += std::pow((locals[row + n * n + i] - expected) * natural_size(n, i), 2);
        size += std::pow(expected * natural_size(n, i), 2);
      }
    }
    const double relative = error == 0 ? 0 : std::sqrt(error / size);
    worst = std::isnan(relative) ? relative : std::max(worst, relative);
  }
  return worst;
}

}  // namespace cellfmm::test
