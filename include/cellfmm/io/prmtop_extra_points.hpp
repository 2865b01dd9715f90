#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <vector>

#include "cellfmm/io/prmtop_sections.hpp"
#include "cellfmm/md/solvent.hpp"
#include "cellfmm/md/system.hpp"

namespace cellfmm::detail::prmtop {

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
  // An extra point's bond stays a term, but is never a constraint.
  const auto is_massless = [&](const Term<2>& bond) { return has_massless_atom(system, bond); };
  std::ranges::copy_if(system.bonds_to_hydrogen, std::back_inserter(system.bonds), is_massless);
  std::erase_if(system.bonds_to_hydrogen, is_massless);
  const auto bonds = bonds_by_atom(system.size(), {&system.bonds});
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
