#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "cellfmm/cells/subcells.hpp"
#include "cellfmm/expansion/real_form.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm {

/// The rows of a parent's expansion and of its first child's.
struct Family {
  int parent;
  int children;
};

/// The row of each child, from that of the first.
using ChildRows = std::array<int, 8>;

inline namespace CELLFMM_ISA {

/// M2M and L2L. Expansions are scaled by their cell, so the same matrices serve every level.
template <class Real>
class ShiftOperators {
 public:
  /// `cell` has the edges of a cell in units of its scale.
  ShiftOperators(const Mat3& cell, int order)
      : order_(order), stride_(expansion_stride<Real>(order)) {
    std::vector<double> r(coefficient_count(order));
    for (int octant = 0; octant < 8; ++octant) {
      regular_harmonics(octant_centre(octant, cell), order, r);
      const auto shift = [&](int n, int m, int halvings) {
        return n < 0 ? 0 : std::conj(coefficient(r, n, m)) * std::ldexp(1.0, -halvings);
      };
      up_[octant] = matrix([&](int j, int l, int n, int m) { return shift(j - n, l - m, n); });
      down_[octant] =
          matrix([&](int j, int l, int n, int m) { return shift(n - j, m - l, j + 1); });
    }
  }

  /// Overwrites the parents' multipoles. `scratch` holds two rows a family.
  void m2m(std::span<const Family> families, const ChildRows& child_rows,
           simd::MatrixView<Real> multipoles, Real* scratch) const {
    const int count = static_cast<int>(families.size());
    const simd::MatrixView<Real> in{scratch, stride_};
    const simd::MatrixView<Real> out = in.from(count, 0);
    for (int octant = 0; octant < 8; ++octant) {
      for (int f = 0; f < count; ++f) {
        std::copy_n(multipoles.row(families[f].children + child_rows[octant]), stride_, in.row(f));
      }
      apply(Way::up, octant, order_, count, in, out,
            octant == 0 ? simd::Write::overwrite : simd::Write::add);
    }
    for (int f = 0; f < count; ++f) {
      std::copy_n(out.row(f), coefficient_count(order_), multipoles.row(families[f].parent));
    }
  }

  /// Writes the children's locals, up to `order`. `scratch` holds two rows a family.
  void l2l(std::span<const Family> families, const ChildRows& child_rows, int order,
           simd::MatrixView<Real> locals, Real* scratch,
           simd::Write write = simd::Write::overwrite) const {
    const int count = static_cast<int>(families.size());
    const simd::MatrixView<Real> in{scratch, stride_};
    const simd::MatrixView<Real> out = in.from(count, 0);
    for (int f = 0; f < count; ++f) {
      std::copy_n(locals.row(families[f].parent), coefficient_count(order), in.row(f));
    }
    for (int octant = 0; octant < 8; ++octant) {
      const auto child = [&](int f) {
        return locals.row(families[f].children + child_rows[octant]);
      };
      for (int f = 0; write == simd::Write::add && f < count; ++f) {
        std::copy_n(child(f), expansion_stride<Real>(order), out.row(f));
      }
      apply(Way::down, octant, order, count, in, out, write);
      for (int f = 0; f < count; ++f) {
        std::copy_n(out.row(f), coefficient_count(order), child(f));
      }
    }
  }

 private:
  template <class Kernel>
  [[nodiscard]] AlignedVector<Real> matrix(const Kernel& kernel) const {
    AlignedVector<Real> entries(coefficient_count(order_) * stride_);
    real_form(order_, kernel, [&](int from, int to, double value) {
      entries[from * stride_ + to] = static_cast<Real>(value);
    });
    return entries;
  }

  enum class Way : bool { up, down };

  /// A degree feeds only those from it upwards in M2M, and downwards in L2L, so each strip of the
  /// result needs only part of the sum.
  void apply(Way way, int octant, int order, int rows, simd::MatrixView<Real> in,
             simd::MatrixView<Real> out, simd::Write write) const {
    const simd::MatrixView<const Real> entries{(way == Way::up ? up_ : down_)[octant].data(),
                                               stride_};
    const auto degree = [](int index) { return static_cast<int>(std::sqrt(index)); };
    const int size = coefficient_count(order);
    constexpr int strip = 2 * simd::width<Real>;
    for (int first = 0; first < size; first += strip) {
      const int count = std::min(strip, size - first);
      const Range inner = way == Way::up ? Range{0, coefficient_count(degree(first + count - 1))}
                                         : Range{coefficient_count(degree(first) - 1), size};
      simd::multiply<Real>({rows, round_up(count, simd::width<Real>), inner.size()},
                           {in.data + inner.begin, in.stride}, entries.from(inner.begin, first),
                           out.from(0, first), write);
    }
  }

  int order_;
  int stride_;
  std::array<AlignedVector<Real>, 8> up_;
  std::array<AlignedVector<Real>, 8> down_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
