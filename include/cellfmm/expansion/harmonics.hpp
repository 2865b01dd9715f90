#pragma once

#include <array>
#include <complex>
#include <cstdlib>
#include <span>
#include <type_traits>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"

// Solid harmonics, with the Condon-Shortley phase:
//
//   R_n^m = r^n P_n^m e^(i m phi) / (n+m)!      I_n^m = (n-m)! P_n^m e^(i m phi) / r^(n+1)
//
// With u a position relative to its cell's centre, in units of the cell's scale h:
//
//   M = sum q conj R(u)                         potential = (1/h) sum L conj R(u)
//   L_j^l(target) = (-1)^j sum I_(n+j)^(m+l)(target - source) M_n^m(source)
//
// All four obey X_n^-m = (-1)^m conj X_n^m, so degree n is stored as 2n+1 real numbers, and an
// expansion of lower order is a prefix of one of higher order.

namespace cellfmm {

/// The highest order whose operators stay within the range of `Real`.
template <class Real>
inline constexpr int max_order = std::is_same_v<Real, float> ? 16 : 32;

/// The highest degree of I that M2L and its derivatives need.
inline constexpr int most_degree = 2 * max_order<double> + 1;

constexpr int coefficient_count(int order) { return (order + 1) * (order + 1); }

/// The distance between the rows of an array of expansions.
template <class Real>
constexpr int expansion_stride(int order) {
  return round_up(coefficient_count(order), line_size<Real>);
}

/// Where the real part of X_n^m is stored, for 0 <= m <= n.
constexpr int real_index(int n, int m) { return n * n + (m == 0 ? 0 : 2 * m - 1); }

/// Where the imaginary part of X_n^m is stored, for 0 < m <= n.
constexpr int imag_index(int n, int m) { return n * n + 2 * m; }

/// (-1)^n
constexpr int parity(int n) { return n % 2 == 0 ? 1 : -1; }

/// What a reflection does to the i-th stored number of degree n. `s` has 1 or -1 for each axis.
constexpr int reflection_sign(const Int3& s, int n, int i) {
  const int m = (i + 1) / 2;
  return (m % 2 == 0 ? 1 : s.x) * ((n + m) % 2 == 0 ? 1 : s.z) *
         (i > 0 && i % 2 == 0 ? s.x * s.y : 1);
}

/// X_n^m for any m, and zero where |m| > n.
inline std::complex<double> coefficient(std::span<const double> x, int n, int m) {
  const int a = std::abs(m);
  if (a > n) {
    return 0;
  }
  const std::complex<double> value{x[real_index(n, a)], a == 0 ? 0 : x[imag_index(n, a)]};
  return m >= 0 ? value : std::conj(value) * static_cast<double>(parity(a));
}

/// Overwrites `out` with R(r) up to degree `order`.
inline void regular_harmonics(const Vec3d& r, int order, std::span<double> out) {
  const double r2 = norm2(r);
  std::complex<double> diagonal = 1;
  for (int m = 0; m <= order; ++m) {
    double previous = 0;
    double current = 1;
    for (int n = m; n <= order; ++n) {
      out[imag_index(n, m)] = current * diagonal.imag();  // Overwritten next where m is 0.
      out[real_index(n, m)] = current * diagonal.real();
      const double next =
          ((2 * n + 1) * r.z * current - r2 * previous) / ((n + 1 + m) * (n + 1 - m));
      previous = current;
      current = next;
    }
    diagonal *= std::complex<double>{r.x, r.y} * (-0.5 / (m + 1));
  }
}

/// Overwrites degrees `first` to `order` of `out` with I(r).
inline void irregular_harmonics(const Vec3d& r, int order, std::span<double> out, int first = 0) {
  require(order <= most_degree, "harmonics go up to degree ", most_degree);
  const double inverse_r2 = 1 / norm2(r);
  // By m: I_m^m, and over it I_n^m and I_(n-1)^m. The m do not wait for each other.
  std::array<double, most_degree + 1> re;
  std::array<double, most_degree + 1> im;
  std::array<double, most_degree + 1> current;
  std::array<double, most_degree + 1> previous;
  re[0] = std::sqrt(inverse_r2);
  im[0] = 0;
  for (int m = 0; m < order; ++m) {
    const double factor = -(2 * m + 1) * inverse_r2;
    re[m + 1] = re[m] * (r.x * factor) - im[m] * (r.y * factor);
    im[m + 1] = re[m] * (r.y * factor) + im[m] * (r.x * factor);
  }
  for (int n = 0; n <= order; ++n) {
    current[n] = 1;
    previous[n] = 0;
    if (n >= first) {
      double* degree = &out[n * n];
      degree[0] = current[0] * re[0];
      for (int m = 1; m <= n; ++m) {
        degree[2 * m - 1] = current[m] * re[m];
        degree[2 * m] = current[m] * im[m];
      }
    }
    const double along = (2 * n + 1) * r.z;
#pragma omp simd
    for (int m = 0; m <= n; ++m) {
      const double next = (along * current[m] - (n * n - m * m) * previous[m]) * inverse_r2;
      previous[m] = current[m];
      current[m] = next;
    }
  }
}

}  // namespace cellfmm
