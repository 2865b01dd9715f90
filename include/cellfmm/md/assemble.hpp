#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/cmap_spline.hpp"
#include "cellfmm/md/connectivity.hpp"
#include "cellfmm/md/kind_builder.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/md/validate.hpp"

namespace cellfmm {

struct AssembleOptions {
  bool constrain_hydrogens = true;  ///< Holds each bond to hydrogen at its rest length.
  Int3 replicate{1, 1, 1};          ///< Copies of the system along each box vector.
};

/// A system in the form that a run needs.
struct Model {
  Topology topology;
  Box box;
  Atoms atoms;  ///< This rank's share, in no relation to where the rank lies in space.
};

namespace detail {

inline void validate_replication(const System& system, const Int3& copies, int ranks) {
  double atoms = static_cast<double>(std::max<std::int64_t>(system.size(), 1));
  for (int axis = 0; axis < 3; ++axis) {
    require(copies[axis] >= 1, "cannot replicate by ", copies, ": each count must be at least 1");
    require(copies[axis] == 1 || system.box.is_periodic[axis], "cannot replicate along ",
            "xyz"[axis], ": the system is not periodic in that direction");
    atoms *= copies[axis];
  }
  // A rank's indices are 32-bit, and must leave room for its halo.
  require(2 * atoms / ranks <= std::numeric_limits<int>::max(), atoms, " atoms are too many for ",
          ranks, ranks == 1 ? " rank" : " ranks");
}

/// A rank's even share of the groups of the tiled system.
inline Atoms share_of_tiles(const System& system, const Groups& groups,
                            const std::vector<std::int32_t>& kinds,
                            const std::vector<Vec3d>& positions, const Int3& copies, Worker rank) {
  Atoms atoms;
  const std::int64_t per_tile = groups.size();
  if (per_tile == 0) {
    return atoms;
  }
  const std::int64_t total = per_tile * product(copies);
  const auto cut = [&](std::int64_t k) {
    return total / rank.count * k + total % rank.count * k / rank.count;
  };
  const auto atoms_before = [&](std::int64_t g) {
    return g / per_tile * system.size() + groups.atoms_before(g % per_tile);
  };
  const std::int64_t begin = cut(rank.index), end = cut(rank.index + 1);
  atoms.for_each_array([&](auto& array) { array.resize(atoms_before(end) - atoms_before(begin)); });

  int i = 0;
  for (std::int64_t g = begin; g < end; ++g) {
    const std::int64_t tile = g / per_tile;
    const Vec3<std::int64_t> place{tile / copies.z / copies.y, tile / copies.z % copies.y,
                                   tile % copies.z};
    Vec3d shift{};
    for (int axis = 0; axis < 3; ++axis) {
      if (place[axis] > 0) {  // The vector of an open axis may hold anything.
        shift += static_cast<double>(place[axis]) * system.box.vectors[axis];
      }
    }
    for (const int atom : groups.members(g % per_tile)) {
      atoms.id[i] = tile * system.size() + atom;
      atoms.kind[i] = kinds[atom];
      const bool is_site = system.masses[atom] == 0;
      atoms.inverse_mass[i] = is_site ? 0 : 1 / system.masses[atom];
      atoms.position[i] = positions[atom] + shift;
      atoms.velocity[i] = is_site || system.velocities.empty() ? Vec3d{} : system.velocities[atom];
      ++i;
    }
  }
  return atoms;
}

}  // namespace detail

/// Checks a system, finds its groups and kinds, makes its molecules whole and tiles it. It sends no
/// messages: ranks that pass the same system get the same topology and box, or the same error.
///
/// The copy at (x, y, z) is tile (x * replicate.y + y) * replicate.z + z, and an atom's id is
/// tile * system.size() + its index. Forces are zero, and so are velocities if the system has none.
/// Terms that can do nothing are left out: constrained bonds, the angles that they make rigid, and
/// those with no force constant. Positions are not constrained: see `Constraints::enforce`.
/// Massless sites are put where their parents have them.
inline Model assemble(const System& system, const AssembleOptions& options = {}, Worker rank = {}) {
  validate(system);
  detail::validate_replication(system, options.replicate, rank.count);
  const detail::Groups groups(system);
  const detail::PerAtom<int> partners = detail::find_partners(system);
  std::vector<Vec3d> positions = detail::whole_positions(system, partners);
  for (const auto& [atoms, type] : system.sites) {
    positions[atoms[0]] = system.force_field.sites[type].position(
        positions[atoms[1]], positions[atoms[2]], positions[atoms[3]]);
  }

  Model model;
  Topology& topology = model.topology;
  topology.force_field = system.force_field;
  for (const Cmap& cmap : system.force_field.cmaps) {
    topology.cmap_splines.push_back(detail::add_cmap_patches(cmap, topology.cmap_patches));
  }
  topology.reach = detail::find_reach(system, groups, partners, positions);
  const std::vector<std::int32_t> kinds =
      detail::KindBuilder(system, groups, partners, options.constrain_hydrogens, topology).build();
  topology.atom_count = system.size() * product(options.replicate);
  topology.site_count = std::ssize(system.sites) * product(options.replicate);
  topology.constraint_count *= product(options.replicate);

  model.box = system.box;
  for (int axis = 0; axis < 3; ++axis) {
    model.box.vectors[axis] *= options.replicate[axis];
  }
  model.atoms = detail::share_of_tiles(system, groups, kinds, positions, options.replicate, rank);
  return model;
}

}  // namespace cellfmm
