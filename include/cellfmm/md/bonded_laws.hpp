#pragma once

#include <array>
#include <vector>

#include "cellfmm/md/bonded_geometry.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/simd/batch.hpp"

// A law gives the energy of a term as a function of the coordinate that its `Geometry` measures:
//   terms                  the member of `AtomKind` that lists its terms
//   types(topology)        the table that their types index
//   pack(type)             an entry of that table as an array of numbers; zeros must give no force
//   evaluate(geometry, p)  from those numbers, a `Response` for each of `parts` separate tallies
namespace cellfmm::detail::inline CELLFMM_ISA {

template <class Real>
struct Response {
  simd::Batch<Real> energy;
  simd::Batch<Real> slope;  ///< The derivative of the energy by the coordinate.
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

}  // namespace cellfmm::detail::inline CELLFMM_ISA
