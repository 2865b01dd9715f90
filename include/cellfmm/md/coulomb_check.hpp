#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/fmm/fmm_tree.hpp"
#include "cellfmm/pair/exclusions.hpp"
#include "cellfmm/pair/near_field.hpp"
#include "cellfmm/reference/ewald.hpp"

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
  struct Sample {
    Vec3d position;
    Vec3d force;
    double charge;
  };
  const double fraction =
      static_cast<double>(samples) / static_cast<double>(domain.topology().atom_count);
  std::vector<Sample> mine;
  for (int i = 0; i < atoms.size(); ++i) {
    if (Random({.seed = 0, .id = atoms.id[i]}).uniform() < fraction) {
      mine.push_back({atoms.position[i], forces[i] + skipped[i], charges[i]});
    }
  }
  std::vector<Sample> all = domain.comm().gather(std::span<const Sample>{mine});
  domain.comm().broadcast(all);
  std::vector<Vec3d> points(all.size());
  std::transform(all.begin(), all.end(), points.begin(),
                 [](const Sample& s) { return s.position; });
  const double accuracy = std::is_same_v<Real, float> ? 1e-8 : 1e-13;
  const std::vector<Vec3d> fields =
      reference::coulomb_at(domain.box(), atoms.position, charges, points, {.accuracy = accuracy})
          .fields;
  std::vector<double> total;
  for (const Vec3d& field : fields) {
    total.insert(total.end(), {field.x, field.y, field.z});
  }
  domain.comm().sum(std::span{total});
  double sum = 0;
  for (std::size_t k = 0; k < all.size(); ++k) {
    const Vec3d field{total[3 * k], total[3 * k + 1], total[3 * k + 2]};
    sum += norm2(all[k].force - field * (units::coulomb * all[k].charge));
  }
  return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(all.size(), 1)));
}

}  // namespace cellfmm::inline CELLFMM_ISA
