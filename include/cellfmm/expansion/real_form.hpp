#pragma once

#include <complex>

#include "cellfmm/expansion/harmonics.hpp"

namespace cellfmm {

/// Writes the operator Y_j^l = sum of kernel(j, l, n, m) X_n^m as a real matrix that a row of
/// stored coefficients multiplies from the left: `put(from, to, value)` is called for every entry.
template <class Kernel, class Put>
void real_form(int order, const Kernel& kernel, const Put& put) {
  for (int n = 0; n <= order; ++n) {
    for (int m = 0; m <= n; ++m) {
      for (int j = 0; j <= order; ++j) {
        for (int l = 0; l <= j; ++l) {
          const auto put_both = [&](int from, double re, double im) {
            put(from, real_index(j, l), re);
            if (l > 0) {
              put(from, imag_index(j, l), im);
            }
          };
          const std::complex<double> plus = kernel(j, l, n, m);
          if (m == 0) {
            put_both(real_index(n, 0), plus.real(), plus.imag());
          } else {
            const std::complex<double> minus = kernel(j, l, n, -m) * static_cast<double>(parity(m));
            put_both(real_index(n, m), (plus + minus).real(), (plus + minus).imag());
            put_both(imag_index(n, m), -(plus - minus).imag(), (plus - minus).real());
          }
        }
      }
    }
  }
}

/// The sum of L conj R over the charges of a multipole: their energy in the local expansion, in
/// units of the scale.
template <class Real>
double interaction(const Real* local, const Real* multipole, int order) {
  double sum = 0;
  const auto term = [&](int k) { return static_cast<double>(local[k]) * multipole[k]; };
  for (int n = 0; n <= order; ++n) {
    sum += term(real_index(n, 0));
    for (int m = 1; m <= n; ++m) {
      sum += 2 * (term(real_index(n, m)) - term(imag_index(n, m)));
    }
  }
  return sum;
}

/// The sum over pairs of charges of q q' (b b')^n P_n(cos angle), from degree n of their multipole.
/// For uncorrelated charges that is about the sum of q^2 b^2n.
template <class Real>
double power_of_degree(const Real* multipole, int n) {
  double weight = 1;
  for (int k = 2; k <= n; ++k) {
    weight *= k * k;
  }
  double sum = weight * std::pow(multipole[real_index(n, 0)], 2);
  for (int m = 1; m <= n; ++m) {
    weight *= (n + m) / (n - m + 1.0);
    sum +=
        2 * weight *
        std::norm(std::complex<double>{multipole[real_index(n, m)], multipole[imag_index(n, m)]});
  }
  return sum;
}

/// The force of a local expansion on the charges of a multipole, in units of the scale.
template <class Real>
Vec3d force_on(const Real* local, const Real* multipole, int order) {
  const auto value = [](const Real* x, int n, int m) {
    const int a = std::abs(m);  // m is -1 at the least.
    const double re = x[real_index(n, a)];
    return std::complex<double>{m < 0 ? -re : re, m == 0 ? 0 : x[imag_index(n, a)]};
  };
  Vec3d force{};
  for (int n = 0; n < order; ++n) {
    for (int m = 0; m <= n; ++m) {
      const std::complex<double> moment = value(multipole, n, m) * (m == 0 ? 0.5 : 1.0);
      const std::complex<double> below = value(local, n + 1, m - 1) * moment;
      const std::complex<double> above = value(local, n + 1, m + 1) * moment;
      force -= {(below - above).real(), -(below + above).imag(),
                2 * (value(local, n + 1, m) * moment).real()};
    }
  }
  return force;
}

}  // namespace cellfmm
