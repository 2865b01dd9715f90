#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cellfmm/io/prmtop_sections.hpp"
#include "cellfmm/md/solvent.hpp"
#include "cellfmm/md/system.hpp"

namespace cellfmm::detail::prmtop {

/// Takes the bonds of massless atoms out of a system, and their angles. Those only describe where
/// the atoms are. Returns the bonds.
inline std::vector<Term<2>> take_massless_bonds(System& system) {
  const auto has_masses = [&](const auto& term) {
    return std::ranges::all_of(term.atoms,
                               [&](std::int64_t atom) { return system.masses[atom] > 0; });
  };
  std::vector<Term<2>> taken;
  for (auto* list : {&system.bonds, &system.bonds_to_hydrogen}) {
    const auto first = std::stable_partition(list->begin(), list->end(), has_masses);
    taken.insert(taken.end(), first, list->end());
    list->erase(first, list->end());
  }
  std::erase_if(system.angles, [&](const Term<3>& angle) { return !has_masses(angle); });
  return taken;
}

/// Makes a site of the extra point of each 4-site water: on the bisector, at the length of its bond
/// from the oxygen when the molecule is at rest. Adds its exclusions. Throws for any other extra
/// point. They are told by their mass, as NUMEXTRA in POINTERS is often wrong.
inline void add_extra_points(const Sections& sections, System& system) {
  const auto check = [&](bool condition, std::int64_t atom, const char* reason) {
    require(condition, sections.file(),
            ": not supported: extra points other than that of 4-site water (atom ", atom + 1, " ",
            reason, ")");
  };
  if (sections.has("AMBER_ATOM_TYPE")) {
    const auto types = sections.read<std::string_view>("AMBER_ATOM_TYPE", system.size());
    for (std::int64_t i = 0; i < system.size(); ++i) {
      check(types[i] != "EP" || system.masses[i] == 0, i, "is of type EP, but has a mass");
    }
  }
  if (std::ranges::count(system.masses, 0.0) == 0) {
    return;
  }
  const std::vector<Term<2>> taken = take_massless_bonds(system);
  const auto bonds = bonds_by_atom(system.size(), {&taken});
  std::vector<SiteWeights>& table = system.force_field.sites;
  std::vector<bool> is_placed(system.size());
  for (const WaterMolecule& water : find_waters(system)) {
    if (bonds[water.oxygen].empty()) {
      continue;
    }
    const Term<2>& bond = *bonds[water.oxygen][0];
    const std::int64_t site = other_end(bond, water.oxygen);
    check(bonds[water.oxygen].size() == 1, site, "is one of several on a water, as in TIP5P");
    const auto [side, other_side] = water.oh_lengths;
    check(side == other_side && 0 < water.hh_length && water.hh_length < 2 * side, site,
          "is on a water whose bonds and angle make no symmetric triangle");
    const double height = std::sqrt(side * side - water.hh_length * water.hh_length / 4);
    const double weight = system.force_field.bonds[bond.type].rest / (2 * height);
    if (table.empty() || table.back().first != weight) {
      table.push_back({weight, weight});
    }
    const auto [h, g] = water.hydrogens;
    system.sites.push_back({{site, water.oxygen, h, g}, static_cast<int>(table.size()) - 1});
    for (const std::int64_t parent : {water.oxygen, h, g}) {
      system.exclusions.push_back({std::min(site, parent), std::max(site, parent)});
    }
    is_placed[site] = true;
  }
  for (std::int64_t i = 0; i < system.size(); ++i) {
    check(system.masses[i] > 0 || is_placed[i], i, "has no mass, and no bond to a water's oxygen");
  }
}

}  // namespace cellfmm::detail::prmtop
