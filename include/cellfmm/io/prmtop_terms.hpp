#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "cellfmm/core/units.hpp"
#include "cellfmm/io/prmtop_sections.hpp"
#include "cellfmm/md/system.hpp"

// The terms that CHAMBER added to the format, of which ff19SB uses CMAP. Each kind has a section of
// counts, and lists that count atoms from 1.
namespace cellfmm::detail::prmtop {

inline bool is_chamber(const Sections& sections) {
  return sections.has("CTITLE") || sections.has("FORCE_FIELD_TYPE");
}

/// Whether the sections with `part` in their names must be there. A CHAMBER file has them all.
inline bool expects(const Sections& sections, std::string_view part) {
  return is_chamber(sections) || sections.any_name_contains(part);
}

/// AMBER's E = k (x - rest)^2 has no factor of a half. `unit` is that of x.
inline std::vector<Harmonic> read_harmonic(const Sections& sections, std::string_view constants,
                                           std::string_view rests, std::int64_t count,
                                           double unit) {
  const auto k = sections.read<double>(constants, count);
  const auto rest = sections.read<double>(rests, count);
  std::vector<Harmonic> table(count);
  for (std::int64_t t = 0; t < count; ++t) {
    table[t] = {.k = 2 * k[t] * units::kcal / (unit * unit), .rest = rest[t] * unit};
  }
  return table;
}

template <int N>
std::vector<Term<N>> read_list(const Sections& sections, std::string_view name, std::int64_t count,
                               std::int64_t atoms, std::int64_t types) {
  const auto values = sections.read<std::int64_t>(name, count * (N + 1));
  std::vector<Term<N>> terms(count);
  std::int64_t entry = 0;
  const auto next_index = [&](std::int64_t limit) {
    ++entry;
    return sections.index(name, entry - 1, values[entry - 1], limit);
  };
  for (Term<N>& term : terms) {
    std::ranges::generate(term.atoms, [&] { return next_index(atoms); });
    term.type = next_index(types);
  }
  return terms;
}

/// Their types follow the bonds'.
inline void read_urey_bradleys(const Sections& sections, System& system) {
  if (!expects(sections, "UREY_BRADLEY")) {
    return;
  }
  const auto counts = sections.read<int>("CHARMM_UREY_BRADLEY_COUNT", 2);
  const auto types = read_harmonic(sections, "CHARMM_UREY_BRADLEY_FORCE_CONSTANT",
                                   "CHARMM_UREY_BRADLEY_EQUIL_VALUE", counts[1], units::angstrom);
  system.urey_bradleys =
      read_list<2>(sections, "CHARMM_UREY_BRADLEY", counts[0], system.size(), counts[1]);
  std::vector<Harmonic>& table = system.force_field.bonds;
  for (Term<2>& term : system.urey_bradleys) {
    term.type += static_cast<int>(table.size());
  }
  table.insert(table.end(), types.begin(), types.end());
}

inline void read_impropers(const Sections& sections, System& system) {
  if (!expects(sections, "_IMPR")) {
    return;
  }
  const int count = sections.read<int>("CHARMM_NUM_IMPROPERS", 1)[0];
  const auto types =
      read_harmonic(sections, "CHARMM_IMPROPER_FORCE_CONSTANT", "CHARMM_IMPROPER_PHASE",
                    sections.read<int>("CHARMM_NUM_IMPR_TYPES", 1)[0], 1);
  system.impropers =
      read_list<4>(sections, "CHARMM_IMPROPERS", count, system.size(), std::ssize(types));
  // Writers differ in the unit, and their comments do not tell it. The rest angles in use are 0, 35
  // and 180 degrees, so the size does.
  const bool in_degrees = std::ranges::any_of(
      types, [](const Harmonic& type) { return std::abs(type.rest) > 2 * std::numbers::pi; });
  for (const auto& [k, rest] : types) {
    system.force_field.impropers.push_back({k, in_degrees ? rest * std::numbers::pi / 180 : rest});
  }
}

inline void read_cmaps(const Sections& sections, System& system) {
  if (!sections.any_name_contains("CMAP")) {
    return;
  }
  const auto name = [&](const auto&... parts) {
    std::string plain = message("CMAP_", parts...), prefixed = "CHARMM_" + plain;
    if (sections.has(plain) && sections.has(prefixed)) {
      sections.fail(plain, "it appears twice, also as ", prefixed);
    }
    return sections.has(prefixed) ? prefixed : plain;
  };
  const auto counts = sections.read<int>(name("COUNT"), 2);
  std::vector<Cmap>& table = system.force_field.cmaps;
  for (const int resolution : sections.read<int>(name("RESOLUTION"), counts[1])) {
    const std::size_t number = table.size() + 1;
    if (resolution < 1) {
      sections.fail(name("RESOLUTION"), "value ", number, " is ", resolution);
    }
    table.push_back(
        {resolution, sections.read<double>(name("PARAMETER_", number < 10 ? "0" : "", number),
                                           std::int64_t{resolution} * resolution)});
    for (double& energy : table.back().energies) {
      energy *= units::kcal;
    }
  }
  system.cmaps = read_list<5>(sections, name("INDEX"), counts[0], system.size(), counts[1]);
}

}  // namespace cellfmm::detail::prmtop
