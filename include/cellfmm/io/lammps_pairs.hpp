#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cellfmm/io/lammps_sections.hpp"
#include "cellfmm/io/lammps_settings.hpp"
#include "cellfmm/io/scaled_pairs.hpp"
#include "cellfmm/md/connectivity.hpp"
#include "cellfmm/md/system.hpp"

/// The pair forces of a LAMMPS data file: its tables, and the exclusions that follow from its
/// bonds.
namespace cellfmm::detail::lammps {

/// E = 4 epsilon ((sigma / r)^12 - (sigma / r)^6), in kJ/mol and nm.
struct Well {
  double epsilon = 0;
  double sigma = 0;

  [[nodiscard]] LjCoefficients coefficients() const {
    const double sigma6 = std::pow(sigma, 6);
    return {4 * epsilon * sigma6 * sigma6, 4 * epsilon * sigma6};
  }
};

/// For plain pairs, and for the ends of a CHARMM dihedral.
using Wells = std::array<Well, 2>;
using LjTables = std::array<std::vector<LjCoefficients>, 2>;

/// Throws if the rule is not known and would matter.
inline Well mixed(const Well& a, const Well& b, const std::string& rule, const std::string& file) {
  const double epsilon = std::sqrt(a.epsilon * b.epsilon);
  if (epsilon == 0 || a.sigma == b.sigma) {
    return {epsilon, a.sigma};
  }
  require(!rule.empty(), file,
          ": the file does not say how Pair Coeffs are mixed, so give pair_modify "
          "mix geometric (LAMMPS's default), arithmetic or sixthpower");
  if (rule == "sixthpower") {
    const double mean6 = (std::pow(a.sigma, 6) + std::pow(b.sigma, 6)) / 2;
    return {epsilon * std::pow(a.sigma * b.sigma, 3) / mean6, std::pow(mean6, 1.0 / 6)};
  }
  return {epsilon, rule == "arithmetic" ? (a.sigma + b.sigma) / 2 : std::sqrt(a.sigma * b.sigma)};
}

/// The coefficients that follow `first` columns of types. A cutoff among them becomes the
/// settings'.
inline Wells read_wells(const Row& row, int first, Settings& settings) {
  const bool is_charmm = settings.has_charmm_pairs();
  row.expect(first + 2,
             is_charmm ? "types epsilon sigma [epsilon14 sigma14]" : "types epsilon sigma [cutoff]",
             is_charmm ? 2 : 1);
  const auto well = [&](int column) {
    const Well w{row.number(column) * settings.energy_unit,
                 row.number(column + 1) * units::angstrom};
    row.require(w.epsilon >= 0 && w.sigma >= 0, "epsilon and sigma must not be negative");
    return w;
  };
  if (row.size() == first + 3) {
    const double cutoff = row.number(first + 2) * units::angstrom;
    row.require(cutoff > 0 && cutoff == settings.cutoff.value_or(cutoff),
                "not supported: a cutoff for some types that is not that of all");
    settings.cutoff = cutoff;
  }
  return {well(first), well(row.size() == first + 4 ? first + 2 : first)};
}

inline LjTables read_lj_tables(const DataFile& data, const Types& types, Settings& settings) {
  constexpr int most_types = 4096;  // The tables grow with the square.
  const std::int64_t n = types.count();
  require(n <= most_types, data.file(), ": ", n, " atom types are more than the limit of ",
          most_types);
  const bool is_complete = data.has("PairIJ Coeffs");
  require(!is_complete || !data.has("Pair Coeffs"), data.file(),
          ": there are both Pair Coeffs and PairIJ Coeffs; remove one");
  data.expect(is_complete ? "PairIJ Coeffs" : "Pair Coeffs", is_complete ? n * (n + 1) / 2 : n);

  LjTables tables;
  tables.fill(std::vector<LjCoefficients>(n * n));
  const auto set = [&](int a, int b, const Wells& wells) {
    for (int k = 0; k < 2; ++k) {
      tables[k][a * n + b] = tables[k][b * n + a] = wells[k].coefficients();
    }
  };
  if (is_complete) {
    std::vector<bool> seen(n * n);
    data.for_each_row("PairIJ Coeffs", n * (n + 1) / 2, [&](const Row& row) {
      const Wells wells = read_wells(row, 2, settings);
      const int a = types.at(row, 0), b = types.at(row, 1);
      row.require(!seen[a * n + b], "types ", a + 1, " and ", b + 1, " have a row already");
      seen[a * n + b] = seen[b * n + a] = true;
      set(a, b, wells);
    });
    return tables;
  }
  const auto own =
      types.table("Pair Coeffs", [&](const Row& row) { return read_wells(row, 1, settings); });
  for (int a = 0; a < n; ++a) {
    for (int b = 0; b <= a; ++b) {
      const auto mix = [&](int k) {
        return mixed(own[a][k], own[b][k], settings.mix, data.file());
      };
      set(a, b, {mix(0), mix(1)});
    }
  }
  return tables;
}

/// Calls `visit(a, b, bonds)` for each pair a < b that a path of at most three bonds joins, with
/// the length of the shortest.
template <class Visit>
void for_each_bonded_pair(const System& system, const std::string& file, const Visit& visit) {
  constexpr std::size_t most_bonds = 16;  // The pairs grow with the cube.
  const auto bonds = bonds_by_atom(system.size(), {&system.bonds});
  for (std::int64_t atom = 0; atom < system.size(); ++atom) {
    require(bonds[atom].size() <= most_bonds, file, ": atom ", atom + 1, " has ",
            bonds[atom].size(), " bonds, more than the limit of ", most_bonds);
  }
  std::vector<std::int64_t> reached_from(system.size(), -1), found;
  for (std::int64_t atom = 0; atom < system.size(); ++atom) {
    found.assign(1, atom);
    reached_from[atom] = atom;
    std::size_t next = 0;
    for (int length = 1; length <= 3; ++length) {
      for (const std::size_t end = found.size(); next < end; ++next) {
        for (const Term<2>* bond : bonds[found[next]]) {
          const std::int64_t other = other_end(*bond, found[next]);
          if (std::exchange(reached_from[other], atom) != atom) {
            found.push_back(other);
          }
        }
      }
      for (const std::int64_t other : std::span(found).subspan(next)) {
        if (other > atom) {
          visit(atom, other, length);
        }
      }
    }
  }
}

/// Adds the exclusions and the scaled pairs to a system that has all its bonds in `bonds`.
/// `weights` are those of the torsion types: each torsion adds that much of its ends' pair forces.
inline void add_special_pairs(System& system, const LjTables& tables,
                              std::span<const double> weights, const Settings& settings,
                              const std::string& file) {
  const bool is_weighted = std::ranges::any_of(weights, [](double weight) { return weight > 0; });
  const SpecialBonds special = settings.special_bonds.value_or(SpecialBonds{});
  require(!is_weighted || (special.lj[2] == 0 && special.coulomb[2] == 0), file,
          ": the dihedrals have 1-4 weights, so those of special_bonds must be 0");
  ScaledPairAdder pairs(system);
  for_each_bonded_pair(system, file, [&](std::int64_t a, std::int64_t b, int bonds) {
    require(bonds < 3 || is_weighted || settings.special_bonds.has_value(), file,
            ": the file does not say what acts between 1-4 pairs, so give special_bonds "
            "(LAMMPS's default is lj/coul 0 0 0)");
    const double lj = special.lj[bonds - 1], coulomb = special.coulomb[bonds - 1];
    if (lj < 1 || coulomb < 1) {
      system.exclusions.push_back({a, b});
      if (lj > 0 || coulomb > 0) {
        pairs.add({a, b}, coulomb, lj, tables[0]);
      }
    }
  });
  std::ranges::sort(system.exclusions);
  for (const auto& [atoms, type] : system.torsions) {
    if (weights[type] > 0) {
      const std::array ends{std::min(atoms[0], atoms[3]), std::max(atoms[0], atoms[3])};
      require(std::ranges::binary_search(system.exclusions, ends), file, ": atoms ", ends[0] + 1,
              " and ", ends[1] + 1,
              " end a dihedral with a 1-4 weight, but their bonds do not exclude them");
      pairs.add(ends, weights[type], weights[type], tables[1]);
    }
  }
}

}  // namespace cellfmm::detail::lammps
