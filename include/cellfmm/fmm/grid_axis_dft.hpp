#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/fmm/line_view.hpp"
#include "cellfmm/simd/register_hints.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// `cells` values, padded with zeros to `length`, with phases measured from cell `origin`.
struct DftAxis {
  int cells;
  int length;
  int origin;

  /// The same axis in the transformed grid.
  [[nodiscard]] DftAxis waves() const { return {length, length, 0}; }

  /// The cell at a distance from the origin, or -1 in the padding.
  [[nodiscard]] int cell_at(int position) const {
    const int cell = floor_mod(origin + position, length);
    return cell < cells ? cell : -1;
  }

  /// How many positions share their cosines and sines, up to signs: r and -r, and in an even length
  /// also those half a period from them.
  [[nodiscard]] int images() const { return length % 2 == 0 && length >= 8 ? 4 : 2; }

  /// How many sets of 2 or 4 such positions hold cells.
  [[nodiscard]] int orbits(int set_size) const {
    return std::min(length / set_size, std::max(origin, cells - 1 - origin)) + 1;
  }
};

/// The complex side of a real transform has the wave numbers from 0 to half the length, and all
/// must be present as input. Going to real keeps the real part of the sum over them.
enum class DftKind { real_to_complex, complex_to_complex, complex_to_real };

/// y(s) = sum x(r) exp(sign 2 pi i r s / length), for all columns of a line of rows at once.
///
/// It is a dense product with cosines and sines, so any length will do. Folding x into its even and
/// odd parts gives the sums C and S, and y(+-s) = C +- i S; that halves the work. An even length
/// halves it again, by folding once more, one way for even s and another for odd s.
template <class Real, DftKind Kind>
class AxisDft {
 public:
  AxisDft(const DftAxis& from, const DftAxis& to, int sign) : classes_(from.images() / 2) {
    const int n = from.length;
    for (int r = 0; r < from.orbits(from.images()); ++r) {
      const std::array positions{r, -r, n / 2 - r, n / 2 + r};
      std::array cells{-1, -1, -1, -1};
      for (int i = 0; i < from.images(); ++i) {
        const int cell = from.cell_at(positions[i]);
        cells[i] = std::ranges::count(cells, cell) == 0 ? cell : -1;
      }
      sources_.push_back(cells);
    }
    for (int s = 0; s < to.orbits(2); ++s) {
      const bool has_mirror = Kind != DftKind::real_to_complex && 2 * s % n != 0;
      targets_.push_back({to.cell_at(s), has_mirror ? to.cell_at(-s) : -1});
    }
    for (int first = 0; first < classes_; ++first) {
      for (int r = 1; r < orbits(); ++r) {
        for (int i = 0; i < pairs(); ++i) {
          const auto turn = std::int64_t{r} * (first + i * classes_) % n;
          const double angle = 2 * std::numbers::pi * static_cast<double>(turn) / n;
          // Exact zeros, as rounding noise would breed denormals.
          const auto exact = [&](double x) { return 4 * turn % n == 0 ? std::round(x) : x; };
          matrix_.push_back(static_cast<Real>(exact(std::cos(angle))));
          matrix_.push_back(static_cast<Real>(exact(sign * std::sin(angle))));
        }
      }
    }
  }

  [[nodiscard]] int scratch_size() const { return (2 + 4 * classes_ * orbits()) * most_columns; }

  /// `columns` is a multiple of the SIMD width. `scratch` starts as zeros, and may be shared with
  /// other transforms.
  void operator()(LineView<const Real> from, LineView<Real> to, int columns, Real* scratch) const {
    Range wanted;
    for (int s = 0; s < pairs(); ++s) {
      if (to.present.contains(targets_[s][0]) || to.present.contains(targets_[s][1])) {
        wanted = hull(wanted, {s, s + 1});
      }
    }
    const int chunks = (columns + most_columns - 1) / most_columns;
    const int step = chunks == 1 ? columns : round_up((columns - 1) / chunks + 1, 2 * width);
    for (int first = 0; first < columns; first += step) {
      const Chunk chunk{std::min(step, columns - first), scratch, scratch + most_columns,
                        scratch + 2 * most_columns};
      multiply(fold(from.from_column(first), chunk), wanted, to.from_column(first), chunk);
    }
  }

 private:
  using Batch = simd::Batch<Real>;
  static constexpr int width = simd::width<Real>;
  static constexpr int most_columns = 10 * line_size<Real>;
  static constexpr bool complex = Kind == DftKind::complex_to_complex;

  struct Chunk {
    int columns;
    const Real* zeros;
    Real* discard;
    Real* folded;
  };

  /// The even parts of the first class; each has its odd part, and then the next class, `odd` on.
  struct Folded {
    const Real* even;
    std::ptrdiff_t odd;
    std::ptrdiff_t stride;  ///< Between orbits.
  };

  [[nodiscard]] int orbits() const { return static_cast<int>(sources_.size()); }
  [[nodiscard]] int pairs() const { return static_cast<int>(targets_.size()); }

  CELLFMM_INLINE static void butterfly(const Real* a, const Real* b, Real* sum, Real* difference,
                                       int columns) {
    for (int c = 0; c < columns; c += width) {
      const Batch x = simd::load_once(a + c);
      const Batch y = simd::load_once(b + c);
      simd::store(sum + c, x + y);
      simd::store(difference + c, x - y);
    }
  }

  CELLFMM_INLINE static void butterfly(const std::array<const Real*, 4>& from, Real* to, int odd,
                                       int columns) {
    for (int c = 0; c < columns; c += width) {
      const Batch a = simd::load_once(from[0] + c);
      const Batch b = simd::load_once(from[1] + c);
      const Batch u = simd::load_once(from[2] + c);
      const Batch v = simd::load_once(from[3] + c);
      simd::store(to + c, (a + b) + (u + v));
      simd::store(to + odd + c, (a - b) - (u - v));
      simd::store(to + 2 * odd + c, (a + b) - (u + v));
      simd::store(to + 3 * odd + c, (a - b) + (u - v));
    }
  }

  /// Going to real needs only the even part's real parts and the odd part's imaginary parts.
  Folded fold(LineView<const Real> from, const Chunk& chunk) const {
    if (Kind == DftKind::complex_to_real && classes_ == 1 && from.places == nullptr) {
      return {from.data, from.imag, from.stride};
    }
    const int n = chunk.columns;
    const int odd = complex ? 2 * n : n;
    Real* to = chunk.folded;
    for (const auto& cells : sources_) {
      const auto row = [&](int image, int part) {
        return from.row_or(cells[image], part, chunk.zeros);
      };
      if constexpr (Kind == DftKind::complex_to_real) {
        butterfly(row(0, 0), row(2, 0), to, to + 2 * odd, n);
        butterfly(row(0, 1), row(2, 1), to + 3 * odd, to + odd, n);
      } else {
        for (int part = 0; part < (complex ? 2 : 1); ++part) {
          if (classes_ == 1) {
            butterfly(row(0, part), row(1, part), to + part * n, to + odd + part * n, n);
          } else {
            butterfly({row(0, part), row(1, part), row(2, part), row(3, part)}, to + part * n, odd,
                      n);
          }
        }
      }
      to += 2 * classes_ * odd;
    }
    return {chunk.folded, odd, 2 * classes_ * odd};
  }

  void multiply(const Folded& folded, Range wanted, LineView<Real> to, const Chunk& chunk) const {
    const int shift = classes_ - 1;
    for (int s = wanted.begin; s < std::min(wanted.begin + classes_, wanted.end); ++s) {
      const Folded own{folded.even + 2 * (s & shift) * folded.odd, folded.odd, folded.stride};
      for (int next = s; next < wanted.end;) {
        const int left = (wanted.end - next + shift) >> shift;
        const int count = left == 4 ? 2 : std::min(left, 3);  // A single pair would wait on itself.
        count == 3   ? band<3>(own, next, to, chunk)
        : count == 2 ? band<2>(own, next, to, chunk)
                     : band<1>(own, next, to, chunk);
        next += count * classes_;
      }
    }
  }

  /// The results at +-s, for `Pairs` values of s in one class. A tile has two batches of each sum:
  /// the real and the imaginary parts, or else neighbours.
  template <int Pairs>
  void band(const Folded& x, int s, LineView<Real> to, const Chunk& chunk) const {
    std::array<std::array<Real*, 4>, Pairs> rows;
    CELLFMM_UNROLL
    for (int i = 0; i < 4 * Pairs; ++i) {
      rows[i / 4][i % 4] =
          to.row_or(targets_[s + i / 4 * classes_][i / 2 % 2], i % 2, chunk.discard);
    }
    const int shift = classes_ - 1;
    const std::ptrdiff_t matrix_stride = 2 * pairs();
    const std::ptrdiff_t first = (s & shift) * (orbits() - 1) * matrix_stride + 2 * (s >> shift);
    const Real* const matrix = matrix_.data();
    const int terms = orbits() - 1;
    const int n = chunk.columns;
    const auto [evens, odd, stride] = x;
    for (int c = 0; c < n; c += complex ? width : 2 * width) {
      const int second = complex ? n : std::min(width, n - width - c);
      const Real* even = evens + c;
      std::array<std::array<Batch, 4>, Pairs> sums;
      const std::array start{simd::load(even), simd::load(even + second), Batch(0), Batch(0)};
      CELLFMM_UNROLL
      for (int i = 0; i < 4 * Pairs; ++i) {
        sums[i / 4][i % 4] = start[i % 4];
      }
      for (int r = 0; r < terms; ++r) {
        even += stride;
        CELLFMM_UNROLL
        for (int sine = 0; sine < 2; ++sine) {
          const Batch a = simd::load_once(even + sine * odd);
          const Batch b = simd::load_once(even + sine * odd + second);
          CELLFMM_UNROLL
          for (int i = 0; i < Pairs; ++i) {
            const Batch factor(matrix[first + r * matrix_stride + 2 * i + sine]);
            sums[i][2 * sine] = simd::fma(factor, a, sums[i][2 * sine]);
            sums[i][2 * sine + 1] = simd::fma(factor, b, sums[i][2 * sine + 1]);
          }
        }
      }
      CELLFMM_UNROLL
      for (int i = 0; i < Pairs; ++i) {
        store(sums[i], rows[i], c, second);
      }
    }
  }

  /// `rows` are the real and the imaginary parts at s, and then at -s.
  CELLFMM_INLINE static void store(const std::array<Batch, 4>& sums,
                                   const std::array<Real*, 4>& rows, int c, int second) {
    const auto& [cos_a, cos_b, sin_a, sin_b] = sums;
    if constexpr (complex) {
      simd::store(rows[0] + c, cos_a - sin_b);
      simd::store(rows[1] + c, cos_b + sin_a);
      simd::store(rows[2] + c, cos_a + sin_b);
      simd::store(rows[3] + c, cos_b - sin_a);
    } else if constexpr (Kind == DftKind::real_to_complex) {
      simd::store(rows[0] + c, cos_a);
      simd::store(rows[0] + c + second, cos_b);
      simd::store(rows[1] + c, sin_a);
      simd::store(rows[1] + c + second, sin_b);
    } else {
      simd::store(rows[0] + c, cos_a - sin_a);
      simd::store(rows[0] + c + second, cos_b - sin_b);
      simd::store(rows[2] + c, cos_a + sin_a);
      simd::store(rows[2] + c + second, cos_b + sin_b);
    }
  }

  int classes_;                              ///< 2 if even and odd s fold differently, or else 1.
  std::vector<std::array<int, 4>> sources_;  ///< Each orbit's rows, with -1 for none or a repeat.
  std::vector<std::array<int, 2>> targets_;  ///< The rows at s and -s, likewise.
  std::vector<Real> matrix_;                 ///< Cosine and sine, by class, r > 0 and s.
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
