#pragma once

#include <cmath>

#include "cellfmm/core/box.hpp"

namespace cellfmm::test {

inline Mat3 of_unit_volume(const Mat3& edges) {
  return edges * (1 / std::cbrt(determinant(edges)));
}

inline const Mat3 cube = Mat3::identity();
inline const Mat3 brick = of_unit_volume(Mat3::diagonal({1, 1.2, 0.75}));
/// The cell of a truncated octahedron.
inline const Mat3 skewed =
    of_unit_volume(Box::from_angles({1, 1, 1}, {109.4712206, 109.4712206, 109.4712206}).vectors);

}  // namespace cellfmm::test
