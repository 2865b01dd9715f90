#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/core/instances.hpp"
#include "cellfmm/pair/exclusions.hpp"
#include "cellfmm/pair/lennard_jones.hpp"
#include "cellfmm/pair/near_field.hpp"
#include "cellfmm/pair/short_range.hpp"

namespace cellfmm {

/// Both include the 1-4 pairs.
struct PairTallies {
  Tally coulomb;
  Tally lj;
};

inline namespace CELLFMM_ISA {

/// All of a force field's pair forces but the far field: the Coulomb near field, Lennard-Jones, and
/// the corrections for excluded and 1-4 pairs. Each of the three can also be used alone.
template <class Real>
class PairForces {
 public:
  /// Collective.
  CELLFMM_ENTRY explicit PairForces(const Domain<Real>& domain, const LjOptions& options = {})
      : PairForces(domain, {domain.topology().force_field, domain.plan().cutoff, options},
                   options.dispersion_correction) {}

  /// Adds to the domain's forces, and this rank's share to `tallies`. Sends nothing. The work can
  /// be done in parts, with a call for each in turn, and gives the same to the bit.
  CELLFMM_ENTRY void add_forces(Domain<Real>& domain, PairTallies* tallies = nullptr,
                                Worker part = {}) {
    Tally* coulomb = tallies != nullptr ? &tallies->coulomb : nullptr;
    Tally* lj = tallies != nullptr ? &tallies->lj : nullptr;
    domain.timers().time("near field", [&] {
      near_.add_forces(domain.particles(), domain.near_list(), domain.cross_rank(), coulomb, part);
    });
    if (!part.is_last()) {
      return;
    }
    lj_.add_forces(domain, lj);
    corrections_.add_forces(domain, coulomb, lj);
    if (lj != nullptr && domain.comm().rank() == 0) {
      const double volume = domain.box().volume();
      *lj += {dispersion_.energy / volume, dispersion_.virial * (1 / volume)};
    }
  }

 private:
  PairForces(const Domain<Real>& domain, const LennardJones& law, bool dispersion_correction)
      : lj_(domain, law), corrections_(domain) {
    if (dispersion_correction && domain.box().periodic_axes() == 3) {
      std::vector<std::int64_t> counts(domain.topology().force_field.lj_types);
      for (const int kind : domain.atoms().kind) {
        ++counts[domain.topology().kinds[kind].lj_type];
      }
      domain.comm().sum(std::span{counts});
      dispersion_ = law.dispersion_correction(counts, 1);
    }
  }

  NearField<Real> near_;
  ShortRangeForces<Real, LennardJones> lj_;
  PairCorrections<Real> corrections_;
  Tally dispersion_;  ///< For a volume of 1.
};

CELLFMM_INSTANCES(PairForces);

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
