#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/md/domain.hpp"
#include "cellfmm/md/plan_step.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The far field for a domain. The plan's order comes from a model of a liquid; unless the user has
/// fixed it, this measures its error on all atoms, against a higher order, and raises it if need
/// be. In a small system, one group across the corner of a cell can keep every order from the
/// accuracy; the domain then gets a wider near field, and is sorted. Collective.
template <class Real>
FmmTree<Real> make_tree(Domain<Real>& domain) {
  Particles<Real>& particles = domain.particles();
  FmmLayout layout = domain.plan().fmm;
  const auto tree_of_order = [&](int order) {
    FmmLayout changed = layout;
    changed.order = order;
    return FmmTree<Real>{domain.process_grid(), domain.decomposition(), particles.grid, changed};
  };
  const auto atoms = static_cast<double>(domain.topology().atom_count);
  const double allowed = domain.plan().force_error * detail::fresh_share(atoms);
  constexpr int margin = 3;
  for (bool enough = domain.plan().force_error == 0; !enough;) {
    if (layout.order + margin > max_order<Real> && layout.separation == 1 &&
        domain.plan().may_widen) {
      domain.widen_near_field();
      layout = domain.plan().fmm;
    }
    require(layout.order + margin <= max_order<Real>, "a force error of ",
            domain.plan().force_error,
            " kJ/mol/nm is out of reach for this system in this precision");
    FmmTree<Real> finer = tree_of_order(layout.order + margin);
    std::array<ForceSums<Real>, 2> forces;
    const auto evaluate = [&](int dropped, ForceSums<Real>& out) {
      out.reset(domain.slot_count());
      finer.across(particles, dropped);
      finer.downward(particles);
      finer.evaluate(particles, out.total());
    };
    finer.upward(particles);
    evaluate(0, forces[0]);
    for (int dropped = margin; dropped > 1 && !enough; --dropped) {
      evaluate(dropped, forces[1]);
      double sum = 0;
      for (const int slot : domain.owned_slots()) {
        sum += norm2(forces[0].total()[slot] - forces[1].total()[slot]);
      }
      // The finer tree's own error, about 0.6 of the last for each degree, is not seen.
      const double unseen = std::pow(0.6, 2 * dropped);
      enough = domain.comm().sum(sum) <= allowed * allowed * atoms * (1 - unseen);
      layout.order += enough ? 0 : 1;
    }
  }
  return tree_of_order(layout.order);
}

}  // namespace cellfmm::inline CELLFMM_ISA
