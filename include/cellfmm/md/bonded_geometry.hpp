#pragma once

#include <array>

#include "cellfmm/core/vec.hpp"
#include "cellfmm/simd/batch.hpp"

// A geometry measures a coordinate of a row of atoms, from the links between them: link k runs
// from atom k to atom k + 1. `gradient(slope)` turns the derivative of an energy by that coordinate
// into its derivatives by the links. Each lane holds one row. Where a coordinate has no direction
// of change (a straight angle, a torsion about one), the gradient is zero.
namespace cellfmm::detail::inline CELLFMM_ISA {

template <class Real, int Atoms>
using Links = std::array<Vec3<simd::Batch<Real>>, Atoms - 1>;

/// 1 / |v|, held back from infinity. The bound is far from any length or area in a molecule.
template <class Real>
CELLFMM_INLINE simd::Batch<Real> inverse_norm(const Vec3<simd::Batch<Real>>& v) {
  return simd::rsqrt(norm2(v) + Real(1e-20));
}

template <class Real>
struct Distance {
  static constexpr int atoms = 2;
  using Batch = simd::Batch<Real>;

  Vec3<Batch> link;
  Batch inverse;
  Batch value;

  CELLFMM_INLINE explicit Distance(const Links<Real, 2>& links)
      : link(links[0]), inverse(inverse_norm<Real>(link)), value(norm2(link) * inverse) {}

  [[nodiscard]] CELLFMM_INLINE Links<Real, 2> gradient(const Batch& slope) const {
    return {link * (slope * inverse)};
  }
};

/// The angle at the middle atom, from 0 to pi.
template <class Real>
struct Angle {
  static constexpr int atoms = 3;
  using Batch = simd::Batch<Real>;

  Vec3<Batch> in, out, normal;
  Batch inverse_area;
  Batch value;  // By its tangent: the cosine alone would lose half the digits near pi.

  CELLFMM_INLINE explicit Angle(const Links<Real, 3>& links)
      : in(links[0]),
        out(links[1]),
        normal(cross(in, out)),
        inverse_area(inverse_norm<Real>(normal)),
        value(simd::atan2(norm2(normal) * inverse_area, -dot(in, out))) {}

  [[nodiscard]] CELLFMM_INLINE Links<Real, 3> gradient(const Batch& slope) const {
    const Batch in2 = norm2(in), out2 = norm2(out);
    const Batch common = slope * inverse_area / (in2 * out2 + Real(1e-20));
    return {cross(normal, in) * (common * out2), cross(out, normal) * (common * in2)};
  }
};

/// The angle of twist about the middle link: 0 for cis, and positive clockwise (IUPAC). The
/// gradient is that of Blondel and Karplus (1996), which has no singularity at 0 or pi.
template <class Real>
struct Dihedral {
  static constexpr int atoms = 4;
  using Batch = simd::Batch<Real>;

  Links<Real, 4> link;
  Vec3<Batch> near_normal, far_normal;
  Batch inverse_near, inverse_far, inverse_axis, axis;
  Batch cos, sin;

  CELLFMM_INLINE explicit Dihedral(const Links<Real, 4>& links)
      : link(links),
        near_normal(cross(link[0], link[1])),
        far_normal(cross(link[1], link[2])),
        inverse_near(inverse_norm<Real>(near_normal)),
        inverse_far(inverse_norm<Real>(far_normal)),
        inverse_axis(inverse_norm<Real>(link[1])),
        axis(norm2(link[1]) * inverse_axis),
        cos(dot(near_normal, far_normal) * inverse_near * inverse_far),
        sin(axis * dot(link[0], far_normal) * inverse_near * inverse_far) {}

  /// From -pi to pi. Where there is no twist to speak of, 0.
  [[nodiscard]] Batch angle() const { return simd::atan2(sin, cos + Real(1e-30)); }

  [[nodiscard]] CELLFMM_INLINE Links<Real, 4> gradient(const Batch& slope) const {
    // Three atoms that are in line to within rounding leave no twist to speak of.
    const auto is_defined = simd::max(inverse_near, inverse_far) < Batch(Real(1e7));
    const Batch torque = simd::keep_if<Real>(is_defined, slope * axis);
    const Vec3<Batch> first = near_normal * (torque * inverse_near * inverse_near);
    const Vec3<Batch> last = far_normal * (torque * inverse_far * inverse_far);
    const Batch along = -inverse_axis * inverse_axis;
    return {first, first * (dot(link[0], link[1]) * along) + last * (dot(link[2], link[1]) * along),
            last};
  }
};

/// The twists about the second and the third link. Its slope has a part for each.
template <class Real>
struct DihedralPair {
  static constexpr int atoms = 5;
  using Slope = std::array<simd::Batch<Real>, 2>;

  Dihedral<Real> phi, psi;

  CELLFMM_INLINE explicit DihedralPair(const Links<Real, 5>& links)
      : phi({links[0], links[1], links[2]}), psi({links[1], links[2], links[3]}) {}

  [[nodiscard]] CELLFMM_INLINE Links<Real, 5> gradient(const Slope& slope) const {
    const Links<Real, 4> a = phi.gradient(slope[0]), b = psi.gradient(slope[1]);
    return {a[0], a[1] + b[0], a[2] + b[1], b[2]};
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
