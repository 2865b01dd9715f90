#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/core/threads.hpp"
#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/expansion/lattice_green.hpp"

namespace cellfmm::detail {

/// The six components of a symmetric tensor.
inline constexpr std::array<std::pair<int, int>, 6> strain_components{
    {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}};

/// What a lattice sum is taken of: I_n^m itself, or its six derivatives with respect to strain.
enum class Summand { value, strain };

constexpr int component_count(Summand summand) { return summand == Summand::value ? 1 : 6; }

/// A term of a lattice sum, in real or in reciprocal space: `factor` w_n(|r|) I_n^m(r).
struct LatticeTerm {
  static constexpr int most_degrees = 2 * max_order<double> + 1;

  Vec3d direction{0, 0, 1};
  double motion = 0;  ///< Strain moves r by this times strain times r.
  Strained factor{1};
  int degrees = 0;                           ///< Higher ones are negligible.
  std::array<double, most_degrees> weights;  ///< w_n / r^(n+1)
  std::array<double, most_degrees> slopes;   ///< r w_n' / r^(n+1)
};

/// Adds terms to rows that hold, for one component after another, a range of degrees.
class LatticeRow {
 public:
  LatticeRow(Summand summand, Range degrees)
      : summand_(summand), degrees_(degrees), harmonics_(coefficient_count(degrees.end)) {}

  [[nodiscard]] Range degrees() const { return degrees_; }
  [[nodiscard]] int components() const { return component_count(summand_); }
  [[nodiscard]] int size() const { return column(components(), first()); }

  /// `index` is a `real_index` or an `imag_index`.
  [[nodiscard]] int column(int component, int index) const {
    return component * (degrees_.end * degrees_.end - first()) + index - first();
  }

  void add(const LatticeTerm& term, double* row) {
    const int end = std::min(term.degrees, degrees_.end);
    if (end <= degrees_.begin) {
      return;
    }
    irregular_harmonics(term.direction, summand_ == Summand::value ? end - 1 : end, harmonics_);
    for (int n = degrees_.begin; n < end; ++n) {
      if (summand_ == Summand::value) {
        add_degree(n, term.factor.value * term.weights[n], row + column(0, n * n));
      } else {
        add_strained(term, n, row);
      }
    }
  }

 private:
  [[nodiscard]] int first() const { return degrees_.begin * degrees_.begin; }

  void add_degree(int n, double weight, double* to) const {
    const double* from = &harmonics_[n * n];
#pragma omp simd
    for (int i = 0; i <= 2 * n; ++i) {
      to[i] += weight * from[i];
    }
  }

  void add_strained(const LatticeTerm& term, int n, double* row) const {
    const Vec3d& r = term.direction;
    const double moving = term.motion * term.factor.value;
    for (int c = 0; c < 6; ++c) {
      const auto [a, b] = strain_components[c];
      add_degree(n,
                 term.factor.slope[a][b] * term.weights[n] + moving * term.slopes[n] * r[a] * r[b],
                 row + column(c, n * n));
    }
    const Vec3d lever = r * (moving * term.weights[n] / 2);
    for (int m = 0; m <= n; ++m) {
      const auto above = coefficient(harmonics_, n + 1, m + 1);
      const auto below = coefficient(harmonics_, n + 1, m - 1);
      const auto both = above + below;
      const std::array gradient{0.5 * (above - below),
                                0.5 * std::complex{both.imag(), -both.real()},
                                -coefficient(harmonics_, n + 1, m)};
      for (int c = 0; c < 6; ++c) {
        const auto [a, b] = strain_components[c];
        const auto change = lever[a] * gradient[b] + lever[b] * gradient[a];
        row[column(c, real_index(n, m))] += change.real();
        row[column(c, imag_index(n, m))] += m == 0 ? 0 : change.imag();
      }
    }
  }

  Summand summand_;
  Range degrees_;
  std::vector<double> harmonics_;
};

}  // namespace cellfmm::detail
