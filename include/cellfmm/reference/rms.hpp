#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm::reference {
namespace detail {

inline double square(double a) { return a * a; }
inline double square(const Vec3d& a) { return norm2(a); }

template <class Term>
double root_mean_square(std::size_t count, const Term& term) {
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    sum += square(term(i));
  }
  return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(count, 1)));
}

template <class T>
double rms_difference(std::span<const T> a, std::span<const T> b) {
  require(a.size() == b.size(), "cannot compare ", a.size(), " values with ", b.size());
  return root_mean_square(a.size(), [&](std::size_t i) { return a[i] - b[i]; });
}

}  // namespace detail

/// The root mean square of numbers, or of the lengths of vectors; 0 if there are none.
inline double rms(std::span<const double> a) {
  return detail::root_mean_square(a.size(), [&](std::size_t i) { return a[i]; });
}
inline double rms(std::span<const Vec3d> a) {
  return detail::root_mean_square(a.size(), [&](std::size_t i) { return a[i]; });
}

/// The `rms` of a - b. Throws if the sizes differ.
inline double rms_difference(std::span<const double> a, std::span<const double> b) {
  return detail::rms_difference(a, b);
}
inline double rms_difference(std::span<const Vec3d> a, std::span<const Vec3d> b) {
  return detail::rms_difference(a, b);
}

}  // namespace cellfmm::reference
