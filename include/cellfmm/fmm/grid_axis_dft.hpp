#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// `cells` values, padded with zeros to `length`, with phases measured from cell `origin`.
struct DftAxis {
  int cells;
  int length;
  int origin;

  /// Wave numbers from 0 up to but without this one determine the transform of real values.
  [[nodiscard]] int half() const { return length / 2 + 1; }

  /// How many cells share a column of the cosine and sine matrices, up to signs: those at r and
  /// -r, and in an even length also those half a period from them.
  [[nodiscard]] int images() const { return length % 2 == 0 && length >= 8 ? 4 : 2; }

  /// How many such sets of cells there are.
  [[nodiscard]] int orbits() const {
    return std::min(length / images(), std::max(origin, cells - 1 - origin)) + 1;
  }
};

/// The rows `present` of a line, starting at `data`. The others read as zero and are not written.
template <class T>
struct LineView {
  T* data;
  std::ptrdiff_t stride;
  Range present;
  std::ptrdiff_t imag = 0;  ///< From a row's real parts to its imaginary parts, if it has any.

  [[nodiscard]] T* row_or(int i, int part, T* absent) const {
    return present.contains(i) ? data + (i - present.begin) * stride + part * imag : absent;
  }
  [[nodiscard]] LineView from_column(int column) const {
    return {data + column, stride, present, imag};
  }
};

/// The DFT along one axis, of all columns of a line of rows at once: X(k) = sum x(r) e^(-i k r),
/// and its adjoint. It is a dense product with cosines and sines, so any length will do, after sums
/// and differences of mirror images have cut the work to a half or a quarter.
template <class Real>
class AxisDft {
 public:
  explicit AxisDft(const DftAxis& axis) : axis_(axis), step_(axis.images() / 2) {
    const int n = axis.length;
    for (int r = 0; r < axis.orbits(); ++r) {
      const std::array positions{r, -r, r + n / 2, n / 2 - r};
      std::array cells{-1, -1, -1, -1};
      for (int i = 0; i < axis.images(); ++i) {
        const int cell = floor_mod(positions[i] + axis.origin, n);
        if (cell < axis.cells && std::ranges::count(cells, cell) == 0) {
          cells[i] = cell;
        }
      }
      orbits_.push_back(cells);
    }
    matrices_.resize(2 * axis.half() * orbits_.size());
    adjoints_.resize(axis.images() * axis.half() * orbits_.size());
    for (int k = 0; k < axis.half(); ++k) {
      for (int r = 0; r < orbits(); ++r) {
        const int turn = static_cast<int>(std::int64_t{k} * r % n);
        const double angle = 2 * std::numbers::pi * turn / n;
        // Exact zeros, as rounding noise would breed denormals.
        const std::array values{4 * turn % n == 0 ? std::round(std::cos(angle)) : std::cos(angle),
                                2 * turn % n == 0 ? 0 : -std::sin(angle)};
        for (int sine = 0; sine < 2; ++sine) {
          const int kind = 2 * (k % step_) + sine;
          matrices_[(2 * k + sine) * orbits() + r] = static_cast<Real>(values[sine]);
          adjoints_[(kind * orbits() + r) * axis.half() + k / step_] =
              static_cast<Real>(values[sine]);
        }
      }
    }
  }

  [[nodiscard]] const DftAxis& axis() const { return axis_; }

  /// The `scratch` of the calls below has this size, and starts as zeros.
  [[nodiscard]] int scratch_size() const {
    return (1 + axis_.images() * orbits() + 2 * axis_.half()) * 2 * chunk;
  }

  /// Real cells to the wave numbers `waves.present`, within [0, half). Rows of `waves` all have
  /// the same distance, `imag`, to their imaginary parts. `columns` is a multiple of the width.
  void forward_real(LineView<const Real> cells, LineView<Real> waves, int columns,
                    Real* scratch) const {
    for_chunks(columns, scratch, [&](int first, const Scratch& s) {
      fold<1>(cells.from_column(first), s);
      to_waves(s.folded, s.columns, waves.from_column(first));
    });
  }

  /// The real part of the sum over all wave numbers in [0, half), for `cells.present`.
  void inverse_real(LineView<const Real> waves, LineView<Real> cells, int columns,
                    Real* scratch) const {
    const Range wanted = orbits_of(cells.present);
    for_chunks(columns, scratch, [&](int first, const Scratch& s) {
      to_orbits(waves.from_column(first), s.columns, wanted, s.folded);
      unfold<1>(s, wanted, cells.from_column(first));
    });
  }

  /// Complex cells to the wave numbers `waves.present`, within [0, length).
  void forward(LineView<const Real> cells, LineView<Real> waves, int columns, Real* scratch) const {
    for_chunks(columns, scratch, [&](int first, const Scratch& s) {
      fold<2>(cells.from_column(first), s);
      to_waves(s.folded, 2 * s.columns, sums<Real>(s));
      sums_to_waves(s, waves.from_column(first));
    });
  }

  /// The adjoint of `forward`.
  void inverse(LineView<const Real> waves, LineView<Real> cells, int columns, Real* scratch) const {
    const Range wanted = orbits_of(cells.present);
    for_chunks(columns, scratch, [&](int first, const Scratch& s) {
      waves_to_sums(waves.from_column(first), s);
      to_orbits(sums<const Real>(s), 2 * s.columns, wanted, s.folded);
      unfold<2>(s, wanted, cells.from_column(first));
    });
  }

 private:
  using Batch = simd::Batch<Real>;
  static constexpr int width = simd::width<Real>;
  static constexpr int chunk = 8 * line_size<Real>;

  struct Scratch {
    int columns;
    const Real* zeros;
    Real* discard;
    Real* folded;  ///< For each orbit, a row of each kind: cosine and sine, for even and odd k.
    Real* sums;    ///< For each k in [0, half), the cosine sum and the sine sum.
  };

  [[nodiscard]] int orbits() const { return static_cast<int>(orbits_.size()); }
  [[nodiscard]] int opposite(int k) const {
    return 2 * k % axis_.length == 0 ? -1 : axis_.length - k;
  }

  [[nodiscard]] Range orbits_of(Range cells) const {
    Range range;
    for (int r = 0; r < orbits(); ++r) {
      if (std::ranges::any_of(orbits_[r], [&](int cell) { return cells.contains(cell); })) {
        range = hull(range, {r, r + 1});
      }
    }
    return range;
  }

  template <class Body>
  void for_chunks(int columns, Real* scratch, const Body& body) const {
    Real* folded = scratch + 2 * chunk;
    for (int first = 0; first < columns; first += chunk) {
      body(first, Scratch{std::min(chunk, columns - first), scratch, scratch + chunk, folded,
                          folded + axis_.images() * orbits() * 2 * chunk});
    }
  }

  template <class T>
  [[nodiscard]] LineView<T> sums(const Scratch& s) const {
    return {s.sums, 4 * s.columns, {0, axis_.half()}, 2 * s.columns};
  }

  /// Between an orbit's cells and its kinds. The matrix is symmetric, so it serves both ways.
  template <int Images>
  CELLFMM_INLINE static void butterfly(const std::array<const Real*, 4>& from,
                                       const std::array<Real*, 4>& to, int columns) {
    for (int c = 0; c < columns; c += width) {
      const Batch a = simd::load(from[0] + c);
      const Batch b = simd::load(from[1] + c);
      if constexpr (Images == 2) {
        simd::store(to[0] + c, a + b);
        simd::store(to[1] + c, a - b);
      } else {
        const Batch u = simd::load(from[2] + c);
        const Batch v = simd::load(from[3] + c);
        simd::store(to[0] + c, (a + b) + (u + v));
        simd::store(to[1] + c, (a - b) + (u - v));
        simd::store(to[2] + c, (a + b) - (u + v));
        simd::store(to[3] + c, (a - b) - (u - v));
      }
    }
  }

  template <int Parts>
  void fold(LineView<const Real> cells, const Scratch& s) const {
    for (int r = 0; r < orbits(); ++r) {
      for (int part = 0; part < Parts; ++part) {
        std::array<const Real*, 4> from{};
        std::array<Real*, 4> to{};
        for (int i = 0; i < 2 * step_; ++i) {
          from[i] = cells.row_or(orbits_[r][i], part, s.zeros);
          to[i] = s.folded + ((2 * step_ * r + i) * Parts + part) * s.columns;
        }
        step_ == 1 ? butterfly<2>(from, to, s.columns) : butterfly<4>(from, to, s.columns);
      }
    }
  }

  template <int Parts>
  void unfold(const Scratch& s, Range wanted, LineView<Real> cells) const {
    for (int r = wanted.begin; r < wanted.end; ++r) {
      for (int part = 0; part < Parts; ++part) {
        std::array<const Real*, 4> from{};
        std::array<Real*, 4> to{};
        for (int i = 0; i < 2 * step_; ++i) {
          from[i] = s.folded + ((2 * step_ * r + i) * Parts + part) * s.columns;
          to[i] = cells.row_or(orbits_[r][i], part, s.discard);
        }
        step_ == 1 ? butterfly<2>(from, to, s.columns) : butterfly<4>(from, to, s.columns);
      }
    }
  }

  /// Cosine sums go to the real parts of `waves`, and minus the sine sums to the imaginary parts.
  void to_waves(const Real* folded, int columns, LineView<Real> waves) const {
    const auto [begin, end] = waves.present;
    for (int k = begin; k < std::min(begin + step_, end); ++k) {
      for (int sine = 0; sine < 2; ++sine) {
        simd::multiply<Real>({(end - k + step_ - 1) / step_, columns, orbits()},
                             {&matrices_[(2 * k + sine) * orbits()], 2 * step_ * orbits()},
                             {folded + (2 * (k % step_) + sine) * columns, 2 * step_ * columns},
                             {waves.row_or(k, sine, nullptr), step_ * waves.stride},
                             simd::Write::overwrite);
      }
    }
  }

  void to_orbits(LineView<const Real> waves, int columns, Range wanted, Real* folded) const {
    const int half = axis_.half();
    for (int kind = 0; kind < 2 * step_; ++kind) {
      const int k = kind / 2;
      simd::multiply<Real>(
          {wanted.size(), columns, (half - k + step_ - 1) / step_},
          {&adjoints_[(kind * orbits() + wanted.begin) * half], half},
          {waves.row_or(k, kind % 2, nullptr), step_ * waves.stride},
          {folded + (2 * step_ * wanted.begin + kind) * columns, 2 * step_ * columns},
          simd::Write::overwrite);
    }
  }

  /// X(+-k) = C +- i S.
  void sums_to_waves(const Scratch& s, LineView<Real> waves) const {
    const int n = s.columns;
    for (int k = 0; k < axis_.half(); ++k) {
      const Real* from = s.sums + 4 * k * n;
      const std::array to{waves.row_or(k, 0, s.discard), waves.row_or(k, 1, s.discard),
                          waves.row_or(opposite(k), 0, s.discard),
                          waves.row_or(opposite(k), 1, s.discard)};
      for (int c = 0; c < n; c += width) {
        const Batch cos_re = simd::load(from + c);
        const Batch cos_im = simd::load(from + n + c);
        const Batch sin_re = simd::load(from + 2 * n + c);
        const Batch sin_im = simd::load(from + 3 * n + c);
        simd::store(to[0] + c, cos_re - sin_im);
        simd::store(to[1] + c, cos_im + sin_re);
        simd::store(to[2] + c, cos_re + sin_im);
        simd::store(to[3] + c, cos_im - sin_re);
      }
    }
  }

  /// C = X(k) + X(-k) and S = -i (X(k) - X(-k)).
  void waves_to_sums(LineView<const Real> waves, const Scratch& s) const {
    const int n = s.columns;
    for (int k = 0; k < axis_.half(); ++k) {
      const std::array from{waves.row_or(k, 0, s.zeros), waves.row_or(k, 1, s.zeros),
                            waves.row_or(opposite(k), 0, s.zeros),
                            waves.row_or(opposite(k), 1, s.zeros)};
      Real* to = s.sums + 4 * k * n;
      for (int c = 0; c < n; c += width) {
        const Batch plus_re = simd::load(from[0] + c);
        const Batch plus_im = simd::load(from[1] + c);
        const Batch minus_re = simd::load(from[2] + c);
        const Batch minus_im = simd::load(from[3] + c);
        simd::store(to + c, plus_re + minus_re);
        simd::store(to + n + c, plus_im + minus_im);
        simd::store(to + 2 * n + c, plus_im - minus_im);
        simd::store(to + 3 * n + c, minus_re - plus_re);
      }
    }
  }

  DftAxis axis_;
  int step_;  ///< Between wave numbers that read the same folded rows.
  std::vector<std::array<int, 4>> orbits_;  ///< The cells of each, and -1 for none or a repeat.
  std::vector<Real> matrices_;              ///< By k, cosine or sine, and orbit.
  std::vector<Real> adjoints_;              ///< By kind, orbit and k / step.
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
