#pragma once

#include <type_traits>

namespace cellfmm::test {

/// The bound on an error that goes with the precision.
template <class Real>
constexpr double bound(double for_float, double for_double) {
  return std::is_same_v<Real, float> ? for_float : for_double;
}

}  // namespace cellfmm::test
