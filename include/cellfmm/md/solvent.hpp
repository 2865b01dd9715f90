#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "cellfmm/md/connectivity.hpp"
#include "cellfmm/md/system.hpp"

// Tells water and ions from the rest by bonds and masses, since names differ from file to file.
// The indices in a system's terms must be in range.
namespace cellfmm {

template <int N>
bool has_massless_atom(const System& system, const Term<N>& term) {
  return std::ranges::any_of(term.atoms,
                             [&](std::int64_t atom) { return system.masses[atom] == 0; });
}

struct WaterMolecule {
  std::int64_t oxygen = 0;
  std::array<std::int64_t, 2> hydrogens{};
  std::array<double, 2> oh_lengths{};  ///< At rest.
  double hh_length = 0;  ///< At rest, from an H-H bond or else the angle; 0 if there is neither.
  bool has_hh_bond = false;
};

/// The molecules of three atoms that bonds to hydrogen join and that weigh what water does, heavy
/// water included, with or without massless sites. They are in the order of their oxygens.
inline std::vector<WaterMolecule> find_waters(const System& system) {
  const ForceField& field = system.force_field;
  const auto light = detail::bonds_by_atom(system.size(), {&system.bonds_to_hydrogen});
  const auto heavy = detail::bonds_by_atom(system.size(), {&system.bonds});
  std::vector<const Term<3>*> angle_at(system.size());
  for (const Term<3>& angle : system.angles) {
    if (!has_massless_atom(system, angle)) {
      angle_at[angle.atoms[1]] = &angle;
    }
  }
  const auto has_no_other_bond = [&](std::int64_t atom) {
    return std::ranges::all_of(
        heavy[atom], [&](const Term<2>* bond) { return has_massless_atom(system, *bond); });
  };

  std::vector<WaterMolecule> waters;
  for (std::int64_t o = 0; o < system.size(); ++o) {
    if (light[o].size() != 2) {
      continue;
    }
    const std::int64_t h = detail::other_end(*light[o][0], o),
                       g = detail::other_end(*light[o][1], o);
    const auto joins_hydrogens = [&](const Term<2>* bond) {
      return bond->atoms == std::array{h, g} || bond->atoms == std::array{g, h};
    };
    const auto hh_bond = std::ranges::find_if(light[h], joins_hydrogens);
    const bool has_hh_bond = hh_bond != light[h].end();
    const auto ends_there = [&](std::int64_t atom) {
      return light[atom].size() == (has_hh_bond ? 2 : 1) && has_no_other_bond(atom) &&
             system.masses[atom] < system.masses[o];
    };
    const double mass = system.masses[o] + system.masses[h] + system.masses[g];
    if (!has_no_other_bond(o) || !ends_there(h) || !ends_there(g) || mass < 17.5 || mass > 22.5) {
      continue;
    }
    const double a = field.bonds[light[o][0]->type].rest, b = field.bonds[light[o][1]->type].rest;
    double across = 0;
    if (has_hh_bond) {
      across = field.bonds[(*hh_bond)->type].rest;
    } else if (angle_at[o] != nullptr) {
      const double angle = field.angles[angle_at[o]->type].rest;
      across = std::hypot(a - b * std::cos(angle), b * std::sin(angle));
    }
    waters.push_back({o, {h, g}, {a, b}, across, has_hh_bond});
  }
  return waters;
}

/// The atoms that are neither water, nor single ions, nor massless; rising.
inline std::vector<std::int64_t> solute_atoms(const System& system) {
  std::vector<bool> is_solute(system.size());
  for (const auto* list : {&system.bonds, &system.bonds_to_hydrogen}) {
    for (const auto& [atoms, type] : *list) {
      is_solute[atoms[0]] = is_solute[atoms[1]] = true;
    }
  }
  for (const WaterMolecule& water : find_waters(system)) {
    is_solute[water.oxygen] = is_solute[water.hydrogens[0]] = is_solute[water.hydrogens[1]] = false;
  }
  std::vector<std::int64_t> atoms;
  for (std::int64_t i = 0; i < system.size(); ++i) {
    if (is_solute[i] && system.masses[i] > 0) {
      atoms.push_back(i);
    }
  }
  return atoms;
}

}  // namespace cellfmm
