#pragma once

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "cellfmm/md/bonded_geometry.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/simd/batch.hpp"
#include "cellfmm/simd/lanes.hpp"

// A law gives the energy of a term as a function of the coordinate that its `Geometry` measures:
//   terms                  the member of `AtomKind` that lists its terms
//   types(topology)        the table that their types index
//   pack(type)             an entry of that table as an array of numbers; zeros must give no force
//   evaluate(geometry, p)  from those numbers, a `Response` for each of `parts` separate tallies
// `p(k)` is number k of each lane's term, and `p.topology` has the tables that are too large to
// pack.
namespace cellfmm::detail::inline CELLFMM_ISA {

template <class Real, class Slope = simd::Batch<Real>>
struct Response {
  simd::Batch<Real> energy;
  Slope slope;  ///< The derivative of the energy by the coordinate.
};

template <template <class> class Measure>
struct HarmonicLaw {
  template <class Real>
  using Geometry = Measure<Real>;
  static constexpr int parts = 1;

  static std::array<double, 2> pack(const Harmonic& type) { return {type.k, type.rest}; }

  template <class Real, class Parameters>
  CELLFMM_INLINE static std::array<Response<Real>, parts> evaluate(const Measure<Real>& geometry,
                                                                   const Parameters& p) {
    const simd::Batch<Real> strain = geometry.value - p(1), slope = p(0) * strain;
    return {{{slope * strain * Real(0.5), slope}}};
  }
};

struct HarmonicBondLaw : HarmonicLaw<Distance> {
  static constexpr auto terms = &AtomKind::bonds;
  static const auto& types(const Topology& topology) { return topology.force_field.bonds; }
};

struct HarmonicAngleLaw : HarmonicLaw<Angle> {
  static constexpr auto terms = &AtomKind::angles;
  static const auto& types(const Topology& topology) { return topology.force_field.angles; }
};

struct TorsionSeriesLaw {
  template <class Real>
  using Geometry = Dihedral<Real>;
  static constexpr int parts = 1;
  static constexpr int degree = TorsionSeries::max_periodicity;

  static constexpr auto terms = &AtomKind::torsions;
  static const auto& types(const Topology& topology) { return topology.torsion_series; }

  static std::array<double, 2 * degree + 1> pack(const TorsionSeries& type) {
    std::array<double, 2 * degree + 1> p{type.cosine[0]};
    for (int n = 1; n <= degree; ++n) {
      p[2 * n - 1] = type.cosine[n];
      p[2 * n] = type.sine[n];
    }
    return p;
  }

  template <class Real, class Parameters>
  CELLFMM_INLINE static std::array<Response<Real>, parts> evaluate(const Dihedral<Real>& phi,
                                                                   const Parameters& p) {
    using Batch = simd::Batch<Real>;
    Batch energy = p(0), slope(0), cos = phi.cos, sin = phi.sin;
    CELLFMM_UNROLL
    for (int n = 1; n <= degree; ++n) {
      energy += p(2 * n - 1) * cos + p(2 * n) * sin;
      slope += (p(2 * n) * cos - p(2 * n - 1) * sin) * Real(n);
      const Batch next_cos = cos * phi.cos - sin * phi.sin;
      sin = sin * phi.cos + cos * phi.sin;
      cos = next_cos;
    }
    return {{{energy, slope}}};
  }
};

struct HarmonicImproperLaw {
  template <class Real>
  using Geometry = Dihedral<Real>;
  static constexpr int parts = 1;

  static constexpr auto terms = &AtomKind::impropers;
  static const auto& types(const Topology& topology) { return topology.force_field.impropers; }

  /// The last number is what a negative angle is multiplied by.
  static std::array<double, 3> pack(const Improper& type) {
    return {type.k, std::remainder(type.rest, 2 * std::numbers::pi), type.either_hand ? -1.0 : 1.0};
  }

  template <class Real, class Parameters>
  CELLFMM_INLINE static std::array<Response<Real>, parts> evaluate(const Dihedral<Real>& phi,
                                                                   const Parameters& p) {
    using Batch = simd::Batch<Real>;
    const Batch pi(std::numbers::pi_v<Real>), angle = phi.angle();
    const Batch hand = simd::select(angle < Batch(0), p(2), Batch(1));
    Batch strain = angle * hand - p(1);
    strain +=
        simd::keep_if<Real>(strain < -pi, pi + pi) - simd::keep_if<Real>(strain > pi, pi + pi);
    return {{{p(0) * strain * strain * Real(0.5), p(0) * strain * hand}}};
  }
};

struct CmapLaw {
  template <class Real>
  using Geometry = DihedralPair<Real>;
  static constexpr int parts = 1;

  static constexpr auto terms = &AtomKind::cmaps;
  static const auto& types(const Topology& topology) { return topology.cmap_splines; }

  static std::array<double, 2> pack(const CmapSpline& type) {
    return {static_cast<double>(type.first_patch), static_cast<double>(type.resolution)};
  }

  template <class Real, class Parameters>
  CELLFMM_INLINE static auto evaluate(const DihedralPair<Real>& angles, const Parameters& p) {
    using Batch = simd::Batch<Real>;
    constexpr Real pi = std::numbers::pi_v<Real>;
    const Batch steps_per_radian = p(1) * (1 / (2 * pi));
    Batch u = (angles.phi.angle() + pi) * steps_per_radian;
    Batch v = (angles.psi.angle() + pi) * steps_per_radian;
    const Batch row = take_square<Real>(u, p(1)), column = take_square<Real>(v, p(1));
    std::array<Real, simd::width<Real>> patch;
    simd::store(patch.data(), p(0) + row * p(1) + column);

    // Horner's rule in u, on cubics in v.
    const CmapPatch* patches = p.topology.cmap_patches.data();
    Batch energy(0), by_u(0), by_v(0);
    for (int i = 3; i >= 0; --i) {
      Batch cubic(0), slope(0);
      for (int j = 3; j >= 0; --j) {
        slope = slope * v + cubic;
        cubic = cubic * v + simd::from_lanes<Real>([&](int lane) {
                  return static_cast<Real>(patches[static_cast<int>(patch[lane])][4 * i + j]);
                });
      }
      by_u = by_u * u + energy;
      by_v = by_v * u + slope;
      energy = energy * u + cubic;
    }
    using Result = Response<Real, typename DihedralPair<Real>::Slope>;
    return std::array{Result{energy, {by_u * steps_per_radian, by_v * steps_per_radian}}};
  }

 private:
  /// Takes the whole steps off `steps` and returns them. They lie on the grid even for a NaN.
  template <class Real>
  static simd::Batch<Real> take_square(simd::Batch<Real>& steps,
                                       const simd::Batch<Real>& resolution) {
    using Batch = simd::Batch<Real>;
    std::array<Real, simd::width<Real>> inside;
    const Batch last = resolution - Real(1);
    const Batch bounded = simd::select(steps < last, steps, last);
    simd::store(inside.data(), simd::keep_if<Real>(bounded > Batch(0), bounded));
    const Batch whole = simd::from_lanes<Real>([&](int lane) { return std::trunc(inside[lane]); });
    steps -= whole;
    return whole;
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
