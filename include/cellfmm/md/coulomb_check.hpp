#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/fmm/sampled_error.hpp"
#include "cellfmm/pair/exclusions.hpp"
#include "cellfmm/pair/near_field.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The forces of the terms that `add()` adds, on `domain.atoms()`, with the cells and lists of the
/// last step. The atoms' own forces stay as they are. Collective.
template <class Real, class Add>
std::vector<Vec3d> forces_of(Domain<Real>& domain, const Add& add) {
  std::vector<Vec3d> forces = domain.atoms().force;
  domain.repeat(add);
  std::swap(forces, domain.atoms().force);
  return forces;
}

/// The Coulomb part of the last step's forces, with exclusions and 1-4 scaling. Collective.
template <class Real>
std::vector<Vec3d> coulomb_forces(Domain<Real>& domain, FmmTree<Real>& fmm) {
  return forces_of(domain, [&] {
    NearField<Real>{}.add_forces(domain.particles(), domain.near_list(), domain.cross_rank());
    fmm.add_forces(domain);
    PairCorrections<Real, false>{domain}.add_forces(domain);
  });
}

/// The RMS error in kJ/mol/nm of the last step's Coulomb forces, against a plain Ewald sum on
/// `samples` atoms, or all if there are fewer. It takes time in proportion to the atoms times the
/// samples. Collective.
template <class Real>
double measure_force_error(Domain<Real>& domain, FmmTree<Real>& fmm, std::int64_t samples) {
  const std::vector<Vec3d> forces = forces_of(domain, [&] {
    NearField<Real>{}.add_forces(domain.particles(), domain.near_list(), domain.cross_rank());
    fmm.add_forces(domain);
  });
  const Atoms& atoms = domain.atoms();
  const auto kind = [&](int i) -> const AtomKind& {
    return domain.topology().kinds[atoms.kind[i]];
  };
  std::vector<double> charges(atoms.size());
  std::vector<Vec3d> skipped(atoms.size());
  for (int i = 0; i < atoms.size(); ++i) {
    charges[i] = kind(i).charge;
    for (int j = i + 1; j <= i + kind(i).skipped; ++j) {
      const Vec3d d = atoms.position[i] - atoms.position[j];
      const Vec3d force = d * (units::coulomb * charges[i] * kind(j).charge / std::pow(norm(d), 3));
      skipped[i] += force;
      skipped[j] -= force;
    }
  }
  return units::coulomb * sampled_force_error(
                              domain.comm(), domain.box(), atoms.position, charges, samples,
                              {.accuracy = std::is_same_v<Real, float> ? 1e-8 : 1e-13},
                              [&](int i) { return atoms.id[i]; },
                              [&](int i) { return (forces[i] + skipped[i]) / units::coulomb; });
}

}  // namespace cellfmm::inline CELLFMM_ISA
