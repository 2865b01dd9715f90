#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/simd/columns.hpp"
#include "cellfmm/simd/register_hints.hpp"

// M2L for a block of wave vectors, one in each SIMD lane.
//
// By inversion symmetry the transform of the table's degree N is (-i)^N T_N, with each stored
// number of T real. So with M'_n = (-i)^n M_n and L'_j = (-i)^j L_j,
//
//   L'_j^l = sum T_(n+j)^(m+l) M'_n^m
//
// holds for the real and the imaginary part of the transform apart: these are the two "sides".
// For given l and m the matrix depends on n + j alone, so degrees run fastest in memory.

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Numbers the pairs 0 <= m <= n <= order, with n fastest.
constexpr int pair_index(int order, int n, int m) { return m * (2 * order + 1 - m) / 2 + n; }
constexpr int pair_count(int order) { return (order + 1) * (order + 2) / 2; }

template <class Real>
class WaveProduct {
 public:
  using Batch = simd::Batch<Real>;
  static constexpr int width = simd::width<Real>;

  /// The values in a block's table: a batch of real parts and one of imaginary parts for each pair.
  static constexpr int table_size(int order) { return 2 * width * pair_count(2 * order); }

  /// The values in a block's expansions: for each pair, both parts of both sides.
  static constexpr int block_size(int order) { return 4 * width * pair_count(order); }

  /// The tables to come hold T_N scale^N.
  WaveProduct(int order, double scale) : order_(order) {
    double factor = 1;
    for (int n = 0; n <= order; ++n, factor /= scale) {
      for (int i = 0; i <= 2 * n; ++i) {
        const int part = i > 0 && i % 2 == 0 ? 1 : 0;
        const int at = 4 * pair_index(order, n, (i + 1) / 2) + 2 * part;
        places_[0].push_back(
            {(at + n % 2) * width, static_cast<Real>(parity((n + 1) / 2) * factor)});
        places_[1].push_back({(at + 1 - n % 2) * width, static_cast<Real>(parity(n / 2) * factor)});
      }
    }
  }

  /// Overwrites `block` with M', from each lane's row of real parts and, `imag` further on, of
  /// imaginary parts.
  void pack(int order, const Real* const* rows, int imag, Real* block) const {
    const int count = coefficient_count(order);
    for (int side = 0; side < 2; ++side) {
      const Place* places = places_[side].data();
      for (int c = 0; c < count; c += piece) {
        const auto columns = simd::load_columns(rows, side * imag + c);
        CELLFMM_UNROLL
        for (int i = 0; i < piece; ++i) {
          if (c + i < count) {
            simd::store(block + places[c + i].at, columns[i] * places[c + i].factor);
          }
        }
      }
    }
  }

  /// Overwrites such rows with L, and their padding with zeros.
  void unpack(int order, const Real* block, Real* const* rows, int imag) const {
    const int count = coefficient_count(order);
    for (int side = 0; side < 2; ++side) {
      const Place* places = places_[side].data();
      for (int c = 0; c < imag; c += piece) {
        simd::Columns<Real> columns;
        CELLFMM_UNROLL
        for (int i = 0; i < piece; ++i) {
          columns[i] = c + i < count ? simd::load(block + places[c + i].at) * places[c + i].factor
                                     : Batch(0);
        }
        simd::store_columns(rows, side * imag + c, columns);
      }
    }
  }

  /// Overwrites `out` with L'. Meanwhile fetches the table `next` into cache.
  void multiply(int order, const Real* table, int table_order, const Real* next, const Real* in,
                Real* out) const {
    const Operands operands{order, table, 2 * table_order, in, out};
    const Real* const next_end = next + table_size(table_order);
    for (int l = 0; l <= order; ++l) {
      for (int j = l; j <= order; j += 2) {
        for (int i = 0; i < 16 * width && next < next_end; i += line_size<Real>) {
          __builtin_prefetch(next, 0, 2);
          next += std::min<std::ptrdiff_t>(line_size<Real>, next_end - next);
        }
        if (l == 0) {
          j < order ? axial_tile<2>(operands, j) : axial_tile<1>(operands, j);
        } else {
          j < order ? tile<2>(operands, j, l) : tile<1>(operands, j, l);
        }
      }
    }
  }

  /// Each lane's sum of L M over all n and m, negative m included.
  [[nodiscard]] Batch contract(int order, const Real* in, const Real* out) const {
    Batch total(0);
    for (int m = order; m >= 0; --m) {
      for (int side = 0; side < 2; ++side) {
        Batch sum(0);
        for (int n = order; n >= m; --n) {
          const int re = (4 * pair_index(order_, n, m) + side) * width;
          const int im = re + 2 * width;
          sum = simd::fma(simd::load(in + re), simd::load(out + re), sum);
          sum = m == 0 ? sum : simd::fnma(simd::load(in + im), simd::load(out + im), sum);
        }
        total += m == 0 ? sum : sum + sum;
      }
    }
    return total;
  }

 private:
  static constexpr int piece = simd::piece_size<Real>;

  /// Where a coefficient goes in a block, and its sign and scale.
  struct Place {
    int at;
    Real factor;
  };

  struct Operands {
    int order;
    const Real* table;
    int degree;
    const Real* in;
    Real* out;

    [[nodiscard]] const Real* entry(int n, int m) const {
      return table + 2 * width * pair_index(degree, n, m);
    }
  };

  /// Real parts of both sides, then imaginary parts.
  using Sum = std::array<Batch, 4>;

  /// What the real and the imaginary part of M_n^m add to those of L_j^l. It acts through
  /// a = T^(l+m), and as M_n^-m through b = T^|l-m|, whose parts then have these signs.
  template <int SignRe, int SignIm>
  struct Entry {
    Batch re_re, im_re, re_im, im_im;

    CELLFMM_INLINE Entry(const Real* a, const Real* b) {
      const Batch a_re = simd::load_once(a);
      const Batch b_re = simd::load_once(b);
      re_re = SignRe > 0 ? a_re + b_re : a_re - b_re;
      im_im = SignRe > 0 ? a_re - b_re : a_re + b_re;
      const Batch a_im = simd::load_once(a + width);
      const Batch b_im = simd::load_once(b + width);
      im_re = SignIm > 0 ? a_im + b_im : a_im - b_im;
      re_im = SignIm > 0 ? a_im - b_im : a_im + b_im;
    }

    CELLFMM_INLINE void add(const Real* in, Sum& sum) const {
      CELLFMM_UNROLL
      for (int side = 0; side < 2; ++side) {
        const Batch re = simd::load_once(in + side * width);
        const Batch im = simd::load_once(in + (2 + side) * width);
        sum[side] = simd::fnma(re_im, im, simd::fma(re_re, re, sum[side]));
        sum[2 + side] = simd::fma(im_im, im, simd::fma(im_re, re, sum[2 + side]));
      }
    }
  };

  /// Adds all n of one m > 0. An entry serves degree n for the first row, and n - 1 for the second.
  template <int SignRe, int SignIm, std::size_t Rows>
  CELLFMM_INLINE static void add_run(const Real* a, const Real* b, const Real* in, int count,
                                     std::array<Sum, Rows>& sums) {
    Entry<SignRe, SignIm>(a, b).add(in, sums[0]);
    for (const Real* last = in + 4 * width * (count - 1); in != last;) {
      const Entry<SignRe, SignIm> entry(a += 2 * width, b += 2 * width);
      if constexpr (Rows == 2) {
        simd::forget_loads(in);
        entry.add(in, sums[1]);
      }
      entry.add(in += 4 * width, sums[0]);
    }
    if constexpr (Rows == 2) {
      simd::forget_loads(in);
      Entry<SignRe, SignIm>(a + 2 * width, b + 2 * width).add(in, sums[1]);
    }
  }

  /// Adds one part of T, for each row, times one part of M, for each side, from sum `first` on.
  template <int Rows>
  CELLFMM_INLINE static void add_outer(const Real* a, const Real* in, int first,
                                       std::array<Sum, Rows>& sums) {
    const std::array sides{simd::load_once(in), simd::load_once(in + width)};
    CELLFMM_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const Batch entry = simd::load_once(a + 2 * width * row);
      sums[row][first] = simd::fma(entry, sides[0], sums[row][first]);
      sums[row][first + 1] = simd::fma(entry, sides[1], sums[row][first + 1]);
    }
  }

  template <int Rows>
  CELLFMM_INLINE static std::array<Sum, Rows> zeros() {
    std::array<Sum, Rows> sums;
    CELLFMM_UNROLL
    for (int i = 0; i < 4 * Rows; ++i) {
      sums[i / 4][i % 4] = Batch(0);
    }
    return sums;
  }

  template <int Rows>
  CELLFMM_INLINE void store(const std::array<Sum, Rows>& sums, int j, int l, Real* out) const {
    out += 4 * width * pair_index(order_, j, l);
    CELLFMM_UNROLL
    for (int i = 0; i < 4 * Rows; ++i) {
      simd::store(out + i * width, sums[i / 4][i % 4]);
    }
  }

  /// L_j^l for l > 0, and the next degree too if there are two rows.
  template <int Rows>
  void tile(const Operands& x, int j, int l) const {
    auto sums = zeros<Rows>();
    const Real* a = x.entry(j, l);
    const Real* b = a;
    const Real* in = x.in;
    for (int n = 0; n <= x.order; ++n) {
      add_outer<Rows>(a + 2 * width * n, in + 4 * width * n, 0, sums);
      add_outer<Rows>(a + 2 * width * n + width, in + 4 * width * n, 2, sums);
    }
    // Steps from one m to the next cost less than `pair_index`.
    for (int m = 1; m <= x.order; ++m) {
      a += 2 * width * (x.degree + 2 - l - m);
      in += 4 * width * (order_ + 2 - m);
      const int count = x.order + 1 - m;
      if (m <= l) {
        b -= 2 * width * (x.degree - 1 - l + m);
        m % 2 == 0 ? add_run<1, 1>(a, b, in, count, sums) : add_run<-1, -1>(a, b, in, count, sums);
      } else {
        b += 2 * width * (x.degree + 2 + l - m);
        l % 2 == 0 ? add_run<1, -1>(a, b, in, count, sums) : add_run<-1, 1>(a, b, in, count, sums);
      }
    }
    store<Rows>(sums, j, l, x.out);
  }

  /// L_j^0, which is real: m and -m add the same.
  template <int Rows>
  void axial_tile(const Operands& x, int j) const {
    auto sums = zeros<Rows>();
    for (int m = 1; m <= x.order; ++m) {
      const Real* a = x.entry(j + m, m);
      const Real* in = x.in + 4 * width * pair_index(order_, m, m);
      for (int n = m; n <= x.order; ++n, a += 2 * width, in += 4 * width) {
        add_outer<Rows>(a, in, 0, sums);
        add_outer<Rows>(a + width, in + 2 * width, 2, sums);
      }
    }
    CELLFMM_UNROLL
    for (int i = 0; i < 2 * Rows; ++i) {
      Sum& sum = sums[i / 2];
      sum[i % 2] = (sum[i % 2] - sum[2 + i % 2]) * Real{2};
    }
    for (int n = 0; n <= x.order; ++n) {
      add_outer<Rows>(x.entry(j + n, 0), x.in + 4 * width * n, 0, sums);
    }
    store<Rows>(sums, j, 0, x.out);
  }

  int order_;
  std::array<std::vector<Place>, 2> places_;  ///< For the real and the imaginary parts of a row.
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
