#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/md/assemble.hpp"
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

/// Where each molecule of a water box is: in copies of a small melted cube, less a few molecules.
class WaterTiles {
 public:
  WaterTiles(std::int64_t atoms, std::uint64_t seed)
      : count_(molecules_for(atoms)),
        edge_(std::cbrt(static_cast<double>(count_) *
                        (tip3p::masses[0] + tip3p::masses[1] + tip3p::masses[2]) / density)),
        side_(side_for(count_)),
        melt_(static_cast<int>((count_ - 1) / tiles() + 1), edge_ / side_, seed) {}

  [[nodiscard]] std::int64_t molecules() const { return count_; }

  [[nodiscard]] std::array<Vec3d, 3> molecule(std::int64_t index) const {
    const std::int64_t per_tile = std::ssize(melt_.molecules());
    // The inverse of `is_kept`, in a form that cannot overflow.
    const std::int64_t dropped = tiles() * per_tile - count_;
    const std::int64_t candidate = index + ((index + 1) * dropped + count_ - 1) / count_;
    const auto tile = static_cast<int>(candidate / per_tile);
    const Int3 place{tile / side_ / side_, tile / side_ % side_, tile % side_};
    const detail::WaterMelt::Molecule& water = melt_.molecules()[candidate % per_tile];
    const Vec3d o = water.oxygen + vec_cast<double>(place) * (edge_ / side_);
    return {o, o + water.sites[1], o + water.sites[2]};
  }

  /// The box with its first `count` molecules.
  [[nodiscard]] System system(std::int64_t count) const {
    System system;
    system.force_field = detail::tip3p_force_field();
    system.box = Box::periodic({edge_, edge_, edge_});
    [&](auto&... arrays) { (arrays.reserve(3 * count), ...); }(
        system.elements, system.masses, system.charges, system.lj_types, system.positions,
        system.bonds_to_hydrogen, system.exclusions);
    for (std::int64_t index = 0; index < count; ++index) {
      detail::add_water(system, molecule(index));
    }
    return system;
  }

  /// A rank's even share of the molecules, as `assemble` would give it.
  [[nodiscard]] Model model(const AssembleOptions& options, Worker rank) const {
    Model model = assemble(system(1), {.constrain_hydrogens = options.constrain_hydrogens});
    const Int3& copies = options.replicate;
    detail::validate_replication(system(1), copies, rank.count);
    const double all = 3.0 * static_cast<double>(count_) * copies.x * copies.y * copies.z;
    require(2 * all / rank.count <= std::numeric_limits<int>::max(), "a water box of ", all,
            " atoms is too large for ", rank.count, rank.count == 1 ? " rank" : " ranks");
    const std::int64_t total = count_ * product(copies);
    model.topology.atom_count *= total;
    model.topology.constraint_count *= total;
    model.box = Box::periodic(edge_ * vec_cast<double>(copies));

    const auto cut = [&](std::int64_t k) {
      return total / rank.count * k + total % rank.count * k / rank.count;
    };
    const std::int64_t begin = cut(rank.index), end = cut(rank.index + 1);
    Atoms& atoms = model.atoms;
    atoms.for_each_array([&](auto& array) {
      array.resize(3 * (end - begin));
      for (std::size_t i = 3; i < array.size(); ++i) {
        array[i] = array[i - 3];
      }
    });
    for (std::int64_t index = begin, i = 0; index < end; ++index) {
      const std::int64_t copy = index / count_;
      const Vec3<std::int64_t> place{copy / copies.z / copies.y, copy / copies.z % copies.y,
                                     copy % copies.z};
      for (const Vec3d& position : molecule(index % count_)) {
        atoms.id[i] = 3 * begin + i;
        atoms.position[i++] = position + edge_ * vec_cast<double>(place);
      }
    }
    return model;
  }

 private:
  static constexpr double density = 0.99 * 602.214076;  // In atomic mass units per nm^3.
  static constexpr std::int64_t most_atoms = 100'000'000'000;
  static constexpr std::int64_t most_per_tile = 1000;

  static std::int64_t molecules_for(std::int64_t atoms) {
    require(atoms >= 2, "a water box of ", atoms, " atoms would hold no molecule");
    require(atoms <= most_atoms, "a water box of ", atoms, " atoms is too large: the limit is ",
            most_atoms);
    return (atoms + 1) / 3;
  }

  static int side_for(std::int64_t count) {
    int side = 1;
    while (most_per_tile * side * side * side < count) {
      ++side;
    }
    return side;
  }

  [[nodiscard]] std::int64_t tiles() const { return product({side_, side_, side_}); }

  std::int64_t count_;
  double edge_;
  int side_;
  detail::WaterMelt melt_;
};

/// A periodic cube of TIP3P water at 0.99 g/cm^3, with the whole number of molecules nearest to
/// `atoms` and no velocities. It has about the structure and the energy of the liquid at 300 K, so
/// a run can start from it. Over 3,000 atoms it is made of copies of a smaller cube, less a few
/// molecules; the copies part ways within a picosecond of drawing velocities.
inline System water_box(std::int64_t atoms, std::uint64_t seed = 1) {
  require(atoms < std::numeric_limits<int>::max(), "a water box of ", atoms,
          " atoms is too large for one process");
  const WaterTiles tiles(atoms, seed);
  return tiles.system(tiles.molecules());
}

/// What `assemble(water_box(atoms, seed), options, rank)` gives, in time and memory that depend on
/// the rank's share alone. It sends no messages. Atom `id` is an oxygen if `id % 3` is 0.
inline Model water_model(std::int64_t atoms, std::uint64_t seed = 1,
                         const AssembleOptions& options = {}, Worker rank = {}) {
  return WaterTiles(atoms, seed).model(options, rank);
}

}  // namespace cellfmm
