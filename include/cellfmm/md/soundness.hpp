#pragma once

#include "cellfmm/md/domain.hpp"

namespace cellfmm {

/// Throws, on all ranks, any fault that has been recorded, or if the next step of `dt` ps would
/// show that the run has blown up. A state that passes is worth a checkpoint. Collective.
template <class Real>
void require_sound(Domain<Real>& domain, double dt) {
  const Atoms& atoms = domain.atoms();
  const double limit = detail::Motion{}.blow_up_limit() / dt;
  for (int i = 0; i < atoms.size(); ++i) {
    if (!(norm2(atoms.velocity[i]) < limit * limit)) {
      domain.fault(detail::blow_up(atoms.id[i], "is faster than a step can follow"));
      break;
    }
  }
  domain.check();
}

}  // namespace cellfmm
