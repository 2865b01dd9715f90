#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/md/system.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {
namespace detail {

template <class... Numbers>
bool all_finite(Numbers... numbers) {
  return (std::isfinite(numbers) && ...);
}

inline void validate_force_field(const ForceField& field) {
  const auto check = [](const char* name, const auto& table, const auto& is_finite_entry) {
    for (std::size_t type = 0; type < table.size(); ++type) {
      require(is_finite_entry(table[type]), name, " type ", type + 1,
              " has a parameter that is not finite");
    }
  };
  const auto harmonic = [](const Harmonic& h) { return all_finite(h.k, h.rest); };
  const auto lj = [](const LjCoefficients& c) { return all_finite(c.c12, c.c6); };
  check("bond", field.bonds, harmonic);
  check("angle", field.angles, harmonic);
  check("torsion", field.torsions, [](const Torsion& t) { return all_finite(t.k, t.phase); });
  check("improper", field.impropers, [](const Improper& i) { return all_finite(i.k, i.rest); });
  check("CMAP", field.cmaps,
        [](const Cmap& c) { return std::ranges::all_of(c.energies, all_finite<double>); });
  check("site", field.sites, [](const SiteWeights& w) { return all_finite(w.first, w.second); });
  check("1-4 pair", field.scaled_pairs,
        [&](const ScaledPair& p) { return all_finite(p.coulomb_scale) && lj(p.lj); });
  check("Lennard-Jones pair", field.lj, lj);

  for (const auto& [resolution, energies] : field.cmaps) {
    require(resolution > 0 && std::ssize(energies) == std::int64_t{resolution} * resolution,
            "a CMAP of resolution ", resolution, " has ", energies.size(), " values");
  }
  require(
      field.lj_types >= 0 && std::ssize(field.lj) == std::int64_t{field.lj_types} * field.lj_types,
      "the Lennard-Jones table has ", field.lj.size(), " entries for ", field.lj_types, " types");
  const std::size_t types = field.lj_types;
  for (std::size_t a = 0; a < types; ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const LjCoefficients &ab = field.lj[a * types + b], &ba = field.lj[b * types + a];
      require(ab.c12 == ba.c12 && ab.c6 == ba.c6,
              "the Lennard-Jones table is not symmetric in types ", b + 1, " and ", a + 1);
    }
  }
}

inline void validate_atoms(const System& system) {
  const std::int64_t n = system.size();
  require(n <= std::numeric_limits<int>::max(), "a system of ", n,
          " atoms is too large; replicate a smaller one");
  const auto check_size = [&](const char* name, const auto& values) {
    require(std::ssize(values) == n, "the system has ", n, " atoms but ", values.size(), " ", name);
  };
  check_size("charges", system.charges);
  check_size("Lennard-Jones types", system.lj_types);
  check_size("positions", system.positions);
  if (!system.velocities.empty()) {
    check_size("velocities", system.velocities);
  }
  for (std::int64_t i = 0; i < n; ++i) {
    require(system.masses[i] >= 0 && std::isfinite(system.masses[i]), "the mass of atom ", i + 1,
            " is ", system.masses[i], ", not a positive number");
    require(std::isfinite(system.charges[i]), "the charge of atom ", i + 1, " is not finite");
    require(is_finite(system.positions[i]), "the position of atom ", i + 1, " is not finite");
    require(system.velocities.empty() || is_finite(system.velocities[i]), "the velocity of atom ",
            i + 1, " is not finite");
    require(system.lj_types[i] >= 0 && system.lj_types[i] < system.force_field.lj_types, "atom ",
            i + 1, " has Lennard-Jones type ", std::int64_t{system.lj_types[i]} + 1, " of ",
            system.force_field.lj_types);
  }
}

template <std::size_t N>
void validate_members(const char* name, std::size_t index, const std::array<std::int64_t, N>& atoms,
                      std::int64_t atom_count) {
  for (const std::int64_t atom : atoms) {
    require(atom >= 0 && atom < atom_count, name, " ", index + 1, " names atom ", atom + 1, " of ",
            atom_count);
    require(std::count(atoms.begin(), atoms.end(), atom) == 1, name, " ", index + 1, " names atom ",
            atom + 1, " twice");
  }
}

/// The sites' atoms must be in range.
inline void validate_sites(const System& system) {
  std::vector<bool> is_placed(system.size());
  for (const auto& [atoms, type] : system.sites) {
    require(system.masses[atoms[0]] == 0, "atom ", atoms[0] + 1, " is a site but has a mass");
    require(!is_placed[atoms[0]], "atom ", atoms[0] + 1, " is listed twice as a site");
    is_placed[atoms[0]] = true;
    for (int k = 1; k < 4; ++k) {
      require(system.masses[atoms[k]] > 0, "atom ", atoms[k] + 1,
              " has no mass, but carries the site ", atoms[0] + 1);
    }
  }
  for (std::int64_t i = 0; i < system.size(); ++i) {
    require(system.masses[i] > 0 || is_placed[i], "atom ", i + 1,
            " has no mass, and is not a site that other atoms carry");
  }
  for (const Term<2>& bond : system.bonds_to_hydrogen) {
    for (const std::int64_t atom : bond.atoms) {
      require(!is_placed[atom], "atom ", atom + 1, " has no mass, but has a bond to hydrogen");
    }
  }
}

}  // namespace detail

/// Throws unless every number is finite, every mass but a site's positive and every index in range.
/// Messages count atoms, terms and types from 1.
inline void validate(const System& system) {
  const ForceField& field = system.force_field;
  detail::validate_force_field(field);
  detail::validate_atoms(system);

  const auto check = [&](const char* name, const auto& terms, const auto& table) {
    for (std::size_t t = 0; t < terms.size(); ++t) {
      detail::validate_members(name, t, terms[t].atoms, system.size());
      require(terms[t].type >= 0 && terms[t].type < std::ssize(table), name, " ", t + 1,
              " has type ", std::int64_t{terms[t].type} + 1, " of ", table.size());
    }
  };
  check("bond", system.bonds, field.bonds);
  check("bond to hydrogen", system.bonds_to_hydrogen, field.bonds);
  check("Urey-Bradley term", system.urey_bradleys, field.bonds);
  check("angle", system.angles, field.angles);
  check("torsion", system.torsions, field.torsions);
  check("improper", system.impropers, field.impropers);
  check("CMAP term", system.cmaps, field.cmaps);
  check("1-4 pair", system.scaled_pairs, field.scaled_pairs);
  check("site", system.sites, field.sites);
  detail::validate_sites(system);
  for (std::size_t e = 0; e < system.exclusions.size(); ++e) {
    detail::validate_members("exclusion", e, system.exclusions[e], system.size());
  }

  constexpr int most = TorsionSeries::max_periodicity;
  for (const Term<4>& term : system.torsions) {
    const int periodicity = field.torsions[term.type].periodicity;
    require(periodicity >= -most && periodicity <= most, "torsion type ", term.type + 1,
            " has periodicity ", periodicity, "; the most supported is ", most);
  }
}

}  // namespace cellfmm
