#pragma once

#include "cellfmm/core/instances.hpp"
#include "cellfmm/core/tally.hpp"
#include "cellfmm/md/bonded_laws.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/term_set.hpp"

namespace cellfmm {

struct BondedTallies {
  Tally bond;  ///< Urey-Bradley terms included.
  Tally angle;
  Tally dihedral;  ///< Proper and periodic improper torsions.
  Tally improper;  ///< Harmonic impropers.
  Tally cmap;
};

inline namespace CELLFMM_ISA {

/// Bonds, angles, torsions, impropers and CMAP. An object serves the one domain that it was made
/// for.
template <class Real>
class BondedForces {
 public:
  explicit BondedForces(const Domain<Real>& domain) : terms_(domain.topology()) {}

  /// Adds the forces to the domain's, and this rank's share of the energies and virials to the
  /// tallies. It sends nothing. A molecule that has been torn apart is recorded as a fault.
  CELLFMM_ENTRY void add_forces(Domain<Real>& domain, BondedTallies* tallies = nullptr) {
    using Tallies = typename Terms::Tallies;
    domain.timers().time("bonded", [&] {
      terms_.add_forces(domain, tallies
                                    ? Tallies{&tallies->bond, &tallies->angle, &tallies->dihedral,
                                              &tallies->improper, &tallies->cmap}
                                    : Tallies{});
    });
  }

 private:
  using Terms =
      detail::TermSet<Real, detail::HarmonicBondLaw, detail::HarmonicAngleLaw,
                      detail::TorsionSeriesLaw, detail::HarmonicImproperLaw, detail::CmapLaw>;
  Terms terms_;
};

CELLFMM_INSTANCES(BondedForces);

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
