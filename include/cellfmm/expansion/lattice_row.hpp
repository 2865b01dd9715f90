#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "cellfmm/core/threads.hpp"
#include "cellfmm/expansion/lattice_terms.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Adds terms to rows that hold, for one component after another, a range of degrees.
class LatticeRow {
 public:
  LatticeRow(Summand summand, Range degrees)
      : summand_(summand),
        degrees_(degrees),
        stride_(padded(degrees.end)),
        harmonics_(coefficient_count(degrees.end)),
        parts_(summand == Summand::strain ? part_count * stride_ : 0) {}

  [[nodiscard]] Range degrees() const { return degrees_; }
  [[nodiscard]] int components() const { return component_count(summand_); }

  /// A multiple of the SIMD width.
  [[nodiscard]] int size() const { return components() * stride_; }

  /// `index` is a `real_index` or an `imag_index`.
  [[nodiscard]] int column(int component, int index) const {
    return component * stride_ + index - degrees_.begin * degrees_.begin;
  }

  /// The factors that take a row to that of its terms' mirror images. `s` has 1 or -1 for each
  /// axis.
  [[nodiscard]] std::vector<double> mirror_signs(const Int3& s) const {
    std::vector<double> signs(size());
    for (int c = 0; c < components(); ++c) {
      const auto [a, b] = strain_components[c];
      for (int n = degrees_.begin; n < degrees_.end; ++n) {
        for (int i = 0; i <= 2 * n; ++i) {
          signs[column(c, n * n + i)] = s[a] * s[b] * reflection_sign(s, n, i);
        }
      }
    }
    return signs;
  }

  void add(const LatticeTerm& term, double* row) {
    const Range degrees{degrees_.begin, std::min(term.degrees, degrees_.end)};
    if (!degrees.empty()) {
      summand_ == Summand::value ? add_value(term, degrees, row) : add_strained(term, degrees, row);
    }
  }

 private:
  /// w I, r w' I, and w times the three components of the gradient of I.
  static constexpr int part_count = 5;

  /// The columns of one component, for the degrees below `end`.
  [[nodiscard]] int padded(int end) const {
    return round_up(end * end - degrees_.begin * degrees_.begin, simd::width<double>);
  }

  void add_value(const LatticeTerm& term, Range degrees, double* row) {
    irregular_harmonics(term.direction, degrees.end - 1, harmonics_, degrees.begin);
    for (int n = degrees.begin; n < degrees.end; ++n) {
      const double weight = term.factor.value * term.weights[n];
      const double* from = &harmonics_[n * n];
      double* to = row + column(0, n * n);
#pragma omp simd
      for (int i = 0; i <= 2 * n; ++i) {
        to[i] += weight * from[i];
      }
    }
  }

  /// Each component is a sum of the same parts, with factors that do not depend on the degree.
  void add_strained(const LatticeTerm& term, Range degrees, double* row) {
    irregular_harmonics(term.direction, degrees.end, harmonics_, degrees.begin);
    for (int n = degrees.begin; n < degrees.end; ++n) {
      write_parts(n, term.weights[n], term.slopes[n]);
    }
    const Vec3d& r = term.direction;
    const double moving = term.motion * term.factor.value;
    std::array<double, 6 * part_count> factors{};
    for (int c = 0; c < 6; ++c) {
      const auto [a, b] = strain_components[c];
      double* of_parts = &factors[c * part_count];
      of_parts[0] = term.factor.slope[a][b];
      of_parts[1] = moving * r[a] * r[b];
      of_parts[2 + a] += moving * r[b] / 2;
      of_parts[2 + b] += moving * r[a] / 2;
    }
    const int columns = padded(degrees.end);
    for (int i = column(0, degrees.end * degrees.end); i < columns; ++i) {
      for (int part = 0; part < part_count; ++part) {
        parts_[part * stride_ + i] = 0;
      }
    }
    simd::multiply<double>({6, columns, part_count}, {factors.data(), part_count},
                           {parts_.data(), stride_}, {row, stride_}, simd::Write::add);
  }

  /// The gradient of I_n^m has I_(n+1)^(m+1) and I_(n+1)^(m-1) across z, and I_(n+1)^m along it.
  void write_parts(int n, double weight, double slope) {
    const double* own = &harmonics_[n * n];
    const double* next = own + 2 * n + 1;
    const auto part = [&](int k) { return &parts_[column(k, n * n)]; };
    const auto [value, radial, x, y, z] = std::array{part(0), part(1), part(2), part(3), part(4)};
    for (int i = 0; i <= 2 * n; ++i) {
      value[i] = weight * own[i];
      radial[i] = slope * own[i];
      z[i] = -weight * next[i];
    }
    x[0] = weight * next[1];
    y[0] = weight * next[2];
    const double half = weight / 2;
    for (int re = 1; re < 2 * n; re += 2) {
      const double below_re = re == 1 ? next[0] : next[re - 2];
      const double below_im = re == 1 ? 0 : next[re - 1];
      x[re] = half * (next[re + 2] - below_re);
      x[re + 1] = half * (next[re + 3] - below_im);
      y[re] = half * (next[re + 3] + below_im);
      y[re + 1] = -half * (next[re + 2] + below_re);
    }
  }

  Summand summand_;
  Range degrees_;
  int stride_;  ///< Between components.
  std::vector<double> harmonics_;
  AlignedVector<double> parts_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
