#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "cellfmm/md/system.hpp"
#include "support/amber_files.hpp"
#include "support/molecules.hpp"

// Systems and files with what plain AMBER force fields lack. They share no code or constant with
// the readers.
namespace cellfmm::test {

/// Smooth and periodic, and with no symmetry that would hide swapped or mirrored angles.
inline double test_surface(double phi, double psi) {
  return 3 * std::sin(phi + 0.4) + 2 * std::cos(psi - 1) + 4 * std::sin(phi - psi + 0.2);
}

inline Cmap sampled_surface(int resolution, double scale = 1) {
  Cmap cmap{resolution, {}};
  const auto angle = [&](int k) { return std::numbers::pi * (2.0 * k / resolution - 1); };
  for (int k = 0; k < resolution * resolution; ++k) {
    cmap.energies.push_back(scale * test_surface(angle(k / resolution), angle(k % resolution)));
  }
  return cmap;
}

/// Gives the chain of a system Urey-Bradley terms, impropers, and CMAP terms of two grids.
inline void add_charmm_terms(System& system, std::array<int, 2> resolutions) {
  ForceField& field = system.force_field;
  field.is_charmm = true;
  field.bonds.push_back({2e4, 0.22});
  for (const auto& [a, type] : system.angles) {
    if (type == chain_parts::hydrogen_angle) {
      system.urey_bradleys.push_back({{a[0], a[2]}, static_cast<int>(field.bonds.size()) - 1});
    }
  }
  field.impropers = {{40, 0.6}, {30, std::numbers::pi}};
  field.cmaps = {sampled_surface(resolutions[0]), sampled_surface(resolutions[1], -0.5)};
  for (const auto& [a, type] : system.torsions) {
    if (type == chain_parts::improper) {
      system.impropers.push_back({a, 0});
      system.impropers.push_back({a, 1});
    }
    for (const auto& [b, other_type] : system.torsions) {
      if (type == chain_parts::twofold && other_type == type && a[1] == b[0] && a[2] == b[1] &&
          a[3] == b[2]) {
        system.cmaps.push_back(
            {{a[0], a[1], a[2], a[3], b[3]}, static_cast<int>(system.cmaps.size() % 2)});
      }
    }
  }
}

inline constexpr double site_distance = 0.015;  ///< From the oxygen, in nm.

/// Moves the charge of each water's oxygen to a site, as in TIP4P. The sites follow all other
/// atoms.
inline void add_water_sites(System& system) {
  const double height =
      std::sqrt(std::pow(tip3p::oh_length, 2) - std::pow(tip3p::hh_length / 2, 2));
  const double weight = site_distance / (2 * height);
  system.force_field.sites = {{weight, weight}};
  for (std::int64_t o = 0, atoms = system.size(); o < atoms; ++o) {
    if (system.lj_types[o] != chain_parts::water_oxygen) {
      continue;
    }
    const std::int64_t site = system.size();
    system.elements.emplace_back("X");
    system.masses.push_back(0);
    system.charges.push_back(-1.04);
    system.lj_types.push_back(chain_parts::polar_hydrogen);
    system.positions.push_back(Vec3d{0.001, 0, 0} + system.positions[o]);  // Not yet in its place.
    system.charges[o] = 0;
    system.charges[o + 1] = system.charges[o + 2] = 0.52;
    system.sites.push_back({{site, o, o + 1, o + 2}, 0});
    system.exclusions.insert(system.exclusions.end(), {{o, site}, {o + 1, site}, {o + 2, site}});
  }
}

/// `prmtop_text` with extra points and CMAP terms and, for CHARMM, as CHAMBER writes it. The 1-4
/// table is the plain one.
inline std::string full_prmtop_text(System system) {
  using namespace amber_parts;
  ForceField& field = system.force_field;
  field.bonds.push_back({4e5, site_distance});
  for (const auto& [a, type] : system.sites) {
    system.bonds.push_back({{a[0], a[1]}, static_cast<int>(field.bonds.size()) - 1});
  }
  std::string text = prmtop_text(system);
  const auto set = [&](const std::string& name, const auto& values) {
    text = with_section(text, name, body(values));
  };
  const auto list = [](const auto& terms) {
    Integers values;
    for (const auto& [atoms, type] : terms) {
      std::ranges::for_each(atoms, [&](std::int64_t atom) { values.push_back(atom + 1); });
      values.push_back(type + 1);
    }
    return values;
  };
  if (field.is_charmm) {
    text.replace(text.find("TITLE"), 5, "CTITLE");
    text = with_section(text, "FORCE_FIELD_TYPE", "%FORMAT(i2,a78)\n 1 >>>> CHARMM36\n");
    set("CHARGE", column(system.charges, [](double q) { return q * 18.222831832621406; }));
    set("LENNARD_JONES_14_ACOEF", LennardJones(field).a);
    set("LENNARD_JONES_14_BCOEF", LennardJones(field).b);
    set("CHARMM_UREY_BRADLEY_COUNT",
        Integers{std::ssize(system.urey_bradleys), std::ssize(field.bonds)});
    set("CHARMM_UREY_BRADLEY", list(system.urey_bradleys));
    set("CHARMM_UREY_BRADLEY_FORCE_CONSTANT",
        column(field.bonds, [](auto& h) { return h.k / 836.8; }));
    set("CHARMM_UREY_BRADLEY_EQUIL_VALUE",
        column(field.bonds, [](auto& h) { return h.rest * 10; }));
    set("CHARMM_NUM_IMPROPERS", Integers{std::ssize(system.impropers)});
    set("CHARMM_IMPROPERS", list(system.impropers));
    set("CHARMM_NUM_IMPR_TYPES", Integers{std::ssize(field.impropers)});
    set("CHARMM_IMPROPER_FORCE_CONSTANT",
        column(field.impropers, [](auto& i) { return i.k / 8.368; }));
    set("CHARMM_IMPROPER_PHASE", column(field.impropers, [](auto& i) { return i.rest; }));
  }
  if (!field.cmaps.empty()) {
    const std::string cmap = field.is_charmm ? "CHARMM_CMAP_" : "CMAP_";
    Integers resolutions;
    for (const auto& [resolution, energies] : field.cmaps) {
      resolutions.push_back(resolution);
      set(message(cmap, "PARAMETER_0", resolutions.size()),
          column(energies, [](double e) { return e / 4.184; }));
    }
    set(cmap + "COUNT", Integers{std::ssize(system.cmaps), std::ssize(field.cmaps)});
    set(cmap + "RESOLUTION", resolutions);
    set(cmap + "INDEX", list(system.cmaps));
  }
  return text;
}

/// Hydrogen peroxide and a water in the CHARMM styles, with the hints of LAMMPS's write_data.
inline constexpr const char* lammps_charmm_text =
    R"(LAMMPS data file via write_data, timestep = 0, units = real

7 atoms
3 atom types
5 bonds
3 bond types
3 angles
2 angle types
2 dihedrals
2 dihedral types
1 impropers
1 improper types

-5 15 xlo xhi
0 21 ylo yhi
10 32 zlo zhi

Masses

1 1.008
2 15.999
3 16

Pair Coeffs # lj/charmm/coul/long

1 0.04 0.5 0.01 1
2 0.16 3 0.09 2
3 0.25 3.5 0.25 3.5

Bond Coeffs # harmonic

1 500 0.96
2 300 1.45
3 450 1

Angle Coeffs # charmm

1 50 100 20 1.9
2 55 90 0 0

Dihedral Coeffs # charmm

1 1.5 2 180 0.5
2 0.5 3 0 0.25

Improper Coeffs # harmonic

1 10 35

Atoms # full

1 1 1 0.4 14.8 1.9 12 0 0 0
2 1 2 -0.4 -4.99 1 12 1 0 0
3 1 2 -0.4 -3.54 1 12 1 0 0
4 1 1 0.4 -3.3 1.2 12.9 1 0 0
5 2 3 -0.8 5 5 20 0 0 -2
6 2 1 0.4 6 5 20 0 0 -2
7 2 1 0.4 5 6 20 0 0 -2

Velocities

1 0.01 0 0
2 0 0.002 0
3 0 0 0.003
4 0 0 0
5 -0.001 0 0
6 0 0 0
7 0 0 0.02

Bonds

1 1 1 2
2 2 2 3
3 1 3 4
4 3 5 6
5 3 5 7

Angles

1 1 1 2 3
2 1 2 3 4
3 2 6 5 7

Dihedrals

1 1 1 2 3 4
2 2 1 2 3 4

Impropers

1 1 1 2 3 4
)";

/// A chain of four in the plain harmonic styles, written with all the freedom that LAMMPS allows.
inline constexpr const char* lammps_harmonic_text = R"(4 atoms in line; units = metal
# counts
1 dihedrals  # one
1 dihedral types
2 atom types
4	atoms
3 bonds
1 bond types
1 angles
1 angle types
0 impropers
2 extra bond per atom
1.5 -2 3 xy xz yz
0 22 zlo zhi
0 21 ylo yhi
0 2e1 xlo xhi

Bonds
3 C-C 700 41
1 1 9 12  # 5 6
2 C-C 41 12

Atoms # molecular

700 1 end 4 2.2 0.5
# 8 1 end 0 0 0
12 1 mid 1.5 0 0
9 1 1 0 0 0
41 1 2 2.5 1.1 0
Angles
5 1 9 12 41
Dihedrals
1 1 9 12 41 700
Atom Type Labels
2 mid
1 end
Bond Type Labels
1 C-C
Masses
mid 14.027
1 15.035
PairIJ Coeffs # lj/cut/omp
mid mid 0.003 3.5 9
2 1 0.002 3 9
1 1 0.001 4 9
Bond Coeffs # harmonic
C-C 10 1.5
Angle Coeffs # harmonic
1 2 120
Dihedral Coeffs # harmonic
1 0.05 -1 3
)";

}  // namespace cellfmm::test
