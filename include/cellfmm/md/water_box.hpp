#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/md/water_melt.hpp"

namespace cellfmm {
namespace detail {

inline ForceField tip3p_force_field() {
  ForceField field;
  field.bonds = {{tip3p::bond_constant, tip3p::oh_length},
                 {tip3p::bond_constant, tip3p::hh_length}};
  field.lj_types = 2;
  field.lj = {{tip3p::c12, tip3p::c6}, {}, {}, {}};
  return field;
}

/// Appends a molecule to a system whose bond and Lennard-Jones types start with water's.
inline void add_water(System& system, const std::array<Vec3d, 3>& positions) {
  const std::int64_t o = system.size();
  for (int site = 0; site < 3; ++site) {
    system.elements.emplace_back(site == 0 ? "O" : "H");
    system.masses.push_back(tip3p::masses[site]);
    system.charges.push_back(tip3p::charges[site]);
    system.lj_types.push_back(site == 0 ? 0 : 1);
    system.positions.push_back(positions[site]);
  }
  for (const Term<2>& bond : {Term<2>{{o, o + 1}, 0}, {{o, o + 2}, 0}, {{o + 1, o + 2}, 1}}) {
    system.bonds_to_hydrogen.push_back(bond);
    system.exclusions.push_back(bond.atoms);
  }
}

}  // namespace detail

/// A periodic cube of TIP3P water at 0.99 g/cm^3, with the whole number of molecules nearest to
/// `atoms` and no velocities. It has about the structure and the energy of the liquid at 300 K, so
/// a run can start from it. Over 3,000 atoms it is made of copies of a smaller cube, less a few
/// molecules; the copies part ways within a picosecond of drawing velocities.
inline System water_box(std::int64_t atoms, std::uint64_t seed = 1) {
  require(atoms >= 2, "a water box of ", atoms, " atoms would hold no molecule");
  require(atoms < std::numeric_limits<int>::max(), "a water box of ", atoms,
          " atoms is too large; replicate a smaller one");
  constexpr double density = 0.99 * 602.214076;  // In atomic mass units per nm^3.
  constexpr std::int64_t most_per_tile = 1000;
  const std::int64_t count = (atoms + 1) / 3;
  const double edge = std::cbrt(static_cast<double>(count) *
                                (tip3p::masses[0] + tip3p::masses[1] + tip3p::masses[2]) / density);
  int side = 1;
  while (most_per_tile * side * side * side < count) {
    ++side;
  }
  const int tiles = side * side * side;
  const int per_tile = static_cast<int>((count + tiles - 1) / tiles);
  const detail::WaterMelt melt(per_tile, edge / side, seed);

  System system;
  system.force_field = detail::tip3p_force_field();
  system.box = Box::periodic({edge, edge, edge});
  [&](auto&... arrays) { (arrays.reserve(3 * count), ...); }(
      system.elements, system.masses, system.charges, system.lj_types, system.positions,
      system.bonds_to_hydrogen, system.exclusions);
  std::int64_t candidate = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    const Int3 place{tile / side / side, tile / side % side, tile % side};
    for (const auto& molecule : melt.molecules()) {
      if (detail::is_kept(candidate++, count, std::int64_t{tiles} * per_tile)) {
        const Vec3d o = molecule.oxygen + vec_cast<double>(place) * (edge / side);
        detail::add_water(system, {o, o + molecule.sites[1], o + molecule.sites[2]});
      }
    }
  }
  return system;
}

}  // namespace cellfmm
