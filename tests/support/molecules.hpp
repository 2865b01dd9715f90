#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

#include "cellfmm/core/random.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/md/water_box.hpp"

// Small seeded systems that have one of everything. The parameters are made up, but of the size of
// real ones, so the systems are stable under MD.
namespace cellfmm::test {

struct ChainOptions {
  int backbone = 8;   ///< Heavy atoms in line, 0.125 nm apart. From 7 on, every group occurs.
  double edge = 2.4;  ///< Of the box, in nm, to within a per cent or so: 100 atoms per nm^3.
  std::uint64_t seed = 1;
};

namespace chain_parts {

enum LjType { water_oxygen, polar_hydrogen, carbon, hydrogen, nitrogen, oxygen, anion, lj_types };
enum BondType { heavy_bond = 2, double_bond, carbon_hydrogen, polar_bond };
enum AngleType { heavy_angle, hydrogen_angle, planar_angle };
enum TorsionType { threefold, twofold, onefold, sixfold, null_torsion, improper };

inline ForceField force_field() {
  ForceField field = detail::tip3p_force_field();
  field.bonds.insert(field.bonds.end(),
                     {{2.6e5, 0.152}, {4.8e5, 0.123}, {2.8e5, 0.109}, {3.6e5, 0.1}});
  field.angles = {{420, 1.94}, {330, 1.91}, {620, 2.1}};
  field.torsions = {{0.65, 3, 0}, {1.1, 2, std::numbers::pi}, {0.8, 1, 0.7}, {0.1, 6, -1},
                    {0, 2, 0},    {44, 2, std::numbers::pi}};

  constexpr std::array<double, lj_types> sigma{0.315, 0, 0.34, 0.25, 0.325, 0.3, 0.44};
  constexpr std::array<double, lj_types> epsilon{0.636, 0, 0.45, 0.066, 0.71, 0.88, 0.42};
  field.lj_types = lj_types;
  field.lj.clear();
  for (int a = 0; a < lj_types; ++a) {
    for (int b = 0; b < lj_types; ++b) {
      const bool breaks_rule = std::min(a, b) == water_oxygen && std::max(a, b) == carbon;
      const double depth = 4 * std::sqrt(epsilon[a] * epsilon[b]) * (breaks_rule ? 1.4 : 1);
      const double s6 = std::pow((sigma[a] + sigma[b]) / 2, 6);
      field.lj.push_back({depth * s6 * s6, depth * s6});
    }
  }
  field.lj[0] = {tip3p::c12, tip3p::c6};
  return field;
}

inline int add_atom(System& system, LjType type, double charge, const Vec3d& position) {
  constexpr std::array<const char*, lj_types> elements{"O", "H", "C", "H", "N", "O", "Cl"};
  constexpr std::array<double, lj_types> masses{16, 1.008, 12.01, 1.008, 14.01, 16, 35.45};
  system.elements.emplace_back(elements[type]);
  system.masses.push_back(masses[type]);
  system.charges.push_back(charge);
  system.lj_types.push_back(type);
  system.positions.push_back(position);
  return static_cast<int>(system.size()) - 1;
}

inline bool is_hydrogen(const System& system, std::int64_t atom) { return system.masses[atom] < 2; }

/// The atoms and bonds, along the bonds of a diamond lattice.
inline void add_skeleton(System& system, int backbone) {
  const double s = 1 / std::sqrt(3.0);
  const std::array<Vec3d, 4> arms{{{s, s, s}, {s, -s, -s}, {-s, s, -s}, {-s, -s, s}}};
  const auto length = [&](BondType bond) { return system.force_field.bonds[bond].rest; };
  const auto attach = [&](int to, const Vec3d& arm, BondType bond, LjType type, double charge) {
    const int atom = add_atom(system, type, charge, system.positions[to] + length(bond) * arm);
    (is_hydrogen(system, atom) ? system.bonds_to_hydrogen : system.bonds)
        .push_back({{to, atom}, bond});
    return atom;
  };
  const auto add_hydrogens = [&](int to, double sign, std::initializer_list<int> which) {
    for (const int arm : which) {
      attach(to, sign * arms[arm], carbon_hydrogen, hydrogen, 0.06);
      system.charges[to] -= 0.06;
    }
  };

  // The ammonium's hydrogens come before their leader.
  for (int arm = 1; arm < 4; ++arm) {
    const int atom = add_atom(system, polar_hydrogen, 0.33, length(polar_bond) * arms[arm]);
    system.bonds_to_hydrogen.push_back({{atom, 3}, polar_bond});
  }
  int atom = add_atom(system, nitrogen, 0.01, {});
  for (int k = 1; k < backbone; ++k) {
    const double sign = k % 2 == 0 ? 1 : -1;
    atom = attach(atom, k % 2 == 0 ? -arms[1] : arms[0], heavy_bond, carbon, 0);
    if (k == backbone - 1) {
      add_hydrogens(atom, sign, {k % 2, 2, 3});
    } else if (k % 6 == 1) {  // The branch comes between this atom and its hydrogen.
      add_hydrogens(attach(atom, sign * arms[2], heavy_bond, carbon, 0), -sign, {0, 1, 3});
      add_hydrogens(atom, sign, {3});
    } else if (k % 6 == 3) {
      const int hydroxyl = attach(atom, sign * arms[3], heavy_bond, oxygen, -0.62);
      attach(hydroxyl, -sign * arms[2], polar_bond, polar_hydrogen, 0.42);
      system.charges[atom] += 0.2;
      add_hydrogens(atom, sign, {2});
    } else if (k % 6 == 5) {
      attach(atom, sign * (arms[2] + arms[3]) / (2 * s), double_bond, oxygen, -0.5);
      system.charges[atom] += 0.5;
    } else {
      add_hydrogens(atom, sign, {2, 3});
    }
  }
}

/// The torsions on four atoms in a row, and the 1-4 pair of its ends.
inline void add_torsion(System& system, std::int64_t a, std::int64_t b, std::int64_t c,
                        std::int64_t d) {
  const bool is_heavy = !is_hydrogen(system, a) && !is_hydrogen(system, d);
  const bool is_null = system.lj_types[a] == polar_hydrogen && is_hydrogen(system, d);
  system.torsions.push_back({{a, b, c, d}, is_null ? null_torsion : threefold});
  if (is_heavy) {
    system.torsions.push_back({{a, b, c, d}, twofold});
    system.torsions.push_back({{d, c, b, a}, onefold});
    system.torsions.push_back({{a, b, c, d}, sixfold});
  }
  ForceField& field = system.force_field;
  const auto [c12, c6] = field.lj[system.lj_types[a] * lj_types + system.lj_types[d]];
  const double scale = is_heavy ? 0.5 : 0.8;
  system.scaled_pairs.push_back({{a, d}, static_cast<int>(field.scaled_pairs.size())});
  field.scaled_pairs.push_back({is_heavy ? 1 / 1.2 : 1, {scale * c12, scale * c6}});
  system.exclusions.push_back({a, d});
}

/// The angles, torsions, 1-4 pairs and exclusions that follow from the bonds, which make no rings.
inline void add_terms(System& system) {
  std::vector<std::vector<std::int64_t>> bonded(system.size());
  for (const auto* list : {&system.bonds, &system.bonds_to_hydrogen}) {
    for (const auto& [atoms, type] : *list) {
      bonded[atoms[0]].push_back(atoms[1]);
      bonded[atoms[1]].push_back(atoms[0]);
      system.exclusions.push_back(atoms);
    }
  }
  for (std::int64_t b = 0; b < system.size(); ++b) {
    const bool is_planar = bonded[b].size() == 3;
    if (is_planar) {
      system.torsions.push_back({{bonded[b][0], bonded[b][2], b, bonded[b][1]}, improper});
    }
    for (const std::int64_t a : bonded[b]) {
      for (const std::int64_t c : bonded[b]) {
        if (a < c) {
          const bool is_heavy = !is_hydrogen(system, a) && !is_hydrogen(system, c);
          const AngleType bent = is_heavy ? heavy_angle : hydrogen_angle;
          system.angles.push_back({{a, b, c}, is_planar ? planar_angle : bent});
          system.exclusions.push_back({a, c});
        }
        for (const std::int64_t d : bonded[c]) {
          if (b < c && a != c && d != b) {
            add_torsion(system, a, b, c, d);
          }
        }
      }
    }
  }
}

}  // namespace chain_parts

/// A branched chain of charge +1 with no box, centred on the origin and along (1, 1, 1). It has
/// NH3, CH, CH2, CH3, OH and C=O groups, ids that are not in group order, torsions of one and of
/// several terms, an improper, 1-4 pairs of two scales, and a Lennard-Jones table that breaks the
/// mixing rule. Its atoms are a little off their rest positions, so constraints are not yet met.
inline System chain_in_vacuum(const ChainOptions& options = {}) {
  require(options.backbone >= 2, "a chain needs two backbone atoms");
  System system;
  system.force_field = chain_parts::force_field();
  chain_parts::add_skeleton(system, options.backbone);
  chain_parts::add_terms(system);

  const double r2 = std::sqrt(0.5), r3 = std::sqrt(1.0 / 3), r6 = r2 * r3;
  const Mat3 from{{{{0, r2, r2}, {1, 0, 0}, {0, r2, -r2}}}};
  const Mat3 to{{{{r3, r3, r3}, {r2, -r2, 0}, {r6, r6, -2 * r6}}}};
  const Vec3d centre = std::accumulate(system.positions.begin(), system.positions.end(), Vec3d{}) /
                       static_cast<double>(system.size());
  Random random({.seed = options.seed});
  for (Vec3d& position : system.positions) {
    position = (position - centre) * transpose(from) * to + 0.002 * random.normal_vector();
  }
  return system;
}

/// That chain, then an ion of charge -1, then water, in a periodic cube. The chain is whole and
/// lies across the corner of the box. There are no velocities.
inline System solvated_chain(const ChainOptions& options = {}) {
  require(options.edge >= 1.2 && 0.125 * options.backbone < 1.7 * options.edge - 0.8,
          "the chain does not fit in the box");
  System system = chain_in_vacuum(options);
  const System water = water_box(std::llround(99.3 * std::pow(options.edge, 3)), options.seed);
  system.box = water.box;

  const MinimumImage nearest(system.box);
  const auto clearance = [&](const Vec3d& point) {
    double least = options.edge;
    for (std::int64_t atom = 0; atom < system.size(); ++atom) {
      const double radius = chain_parts::is_hydrogen(system, atom) ? 0.23 : 0.3;
      least = std::min(least, norm(nearest(point - system.positions[atom])) - radius);
    }
    return least;
  };
  std::vector<double> room;
  for (std::int64_t o = 0; o < water.size(); o += 3) {
    room.push_back(clearance(water.positions[o]));
  }
  const Vec3d ion = water.positions[3 * (std::ranges::max_element(room) - room.begin())];
  chain_parts::add_atom(system, chain_parts::anion, -1, ion);
  for (std::int64_t o = 0; o < water.size(); o += 3) {
    const Vec3d* sites = &water.positions[o];
    if (room[o / 3] > 0 && norm(nearest(sites[0] - ion)) > 0.31) {
      detail::add_water(system, {sites[0], sites[1], sites[2]});
    }
  }
  return system;
}

}  // namespace cellfmm::test
