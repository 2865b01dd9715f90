#pragma once

#include <array>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/md/bonded_laws.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/term_set.hpp"

namespace cellfmm {
namespace detail::inline CELLFMM_ISA {

/// Its parts are Coulomb and Lennard-Jones.
template <bool WithLj>
struct PairCorrectionLaw {
  template <class Real>
  using Geometry = Distance<Real>;
  static constexpr int parts = 2;

  static constexpr auto terms = &AtomKind::corrections;
  static const auto& types(const Topology& topology) { return topology.pair_corrections; }

  static std::array<double, 3> pack(const PairCorrection& type) {
    return {type.coulomb, WithLj ? type.c12 : 0, WithLj ? type.c6 : 0};
  }

  template <class Real, class Parameters>
  CELLFMM_INLINE static std::array<Response<Real>, parts> evaluate(const Distance<Real>& r,
                                                                   const Parameters& p) {
    using Batch = simd::Batch<Real>;
    const Batch coulomb = p(0) * r.inverse;
    // Each power is taken into its coefficient in turn, so that a coefficient of zero gives zero.
    const Batch cube = r.inverse * r.inverse * r.inverse;
    const Batch repulsion = p(1) * cube * cube * cube * cube, attraction = p(2) * cube * cube;
    return {{{coulomb, -coulomb * r.inverse},
             {repulsion - attraction, (attraction * Real(6) - repulsion * Real(12)) * r.inverse}}};
  }
};

}  // namespace detail::inline CELLFMM_ISA

inline namespace CELLFMM_ISA {

/// What exclusions change in the pair forces. The Coulomb sum takes every pair but those that
/// `AtomKind::skipped` covers, and the Lennard-Jones pass no excluded pair. So this takes Coulomb
/// off the other excluded pairs, and gives the 1-4 pairs their scaled Coulomb and Lennard-Jones
/// terms. An object serves the one domain that it was made for.
template <class Real, bool WithLj = true>
class PairCorrections {
 public:
  explicit PairCorrections(const Domain<Real>& domain) : terms_(domain.topology()) {}

  /// Adds the forces to the domain's, and this rank's share of the energies and virials to the
  /// tallies. It sends nothing. A molecule that has been torn apart is recorded as a fault.
  void add_forces(Domain<Real>& domain, Tally* coulomb = nullptr, Tally* lj = nullptr) {
    domain.timers().time("exclusions", [&] { terms_.add_forces(domain, {coulomb, lj}); });
  }

 private:
  detail::TermSet<Real, detail::PairCorrectionLaw<WithLj>> terms_;
};

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
