#pragma once

#include <algorithm>

#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// The shapes of cell, each in units of its scale, that the parts of an `FmmTree` are made for.
struct TreeShape {
  Mat3 cell;       ///< Of the tree's operators.
  Mat3 tabulated;  ///< Of the top grid's lattice sums, which are taken to `cell` in first order.

  /// Whether two shapes differ by no more than rounding.
  static bool same(const Mat3& a, const Mat3& b) {
    return norm(a[0] - b[0]) + norm(a[1] - b[1]) + norm(a[2] - b[2]) < 1e-14;
  }

  /// The length of the longest row.
  static double size(const Mat3& m) { return std::max({norm(m[0]), norm(m[1]), norm(m[2])}); }

  /// What takes `tabulated` to `cell`, less the unit matrix.
  [[nodiscard]] Mat3 strain() const { return inverse(tabulated) * (cell - tabulated); }

  /// For cells of a new shape. The lattice sums stay if it is a pure strain of at most this size.
  [[nodiscard]] TreeShape changed_to(const Mat3& new_cell, double most_strain) const {
    const Mat3 e = TreeShape{new_cell, tabulated}.strain();
    const bool is_close = size(e) <= most_strain && size(e - transpose(e)) < 1e-12;
    return {new_cell, is_close ? tabulated : new_cell};
  }

  /// As `DomainState::for_each_field`.
  template <class Visit>
  void for_each_field(const Visit& visit) {
    visit("tree_cell", cell);
    visit("tabulated_cell", tabulated);
  }
};

}  // namespace cellfmm
