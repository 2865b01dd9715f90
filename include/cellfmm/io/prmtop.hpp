#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/units.hpp"
#include "cellfmm/io/elements.hpp"
#include "cellfmm/io/prmtop_contents.hpp"
#include "cellfmm/io/prmtop_extra_points.hpp"
#include "cellfmm/io/prmtop_sections.hpp"
#include "cellfmm/io/prmtop_terms.hpp"
#include "cellfmm/io/scaled_pairs.hpp"
#include "cellfmm/md/system.hpp"

namespace cellfmm {
namespace detail::prmtop {

/// Turns the sections of a prmtop file into a System.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : sections_(path), counts_(read_counts(sections_)) {
    refuse_unsupported(sections_, counts_);
  }

  /// Whether the topology was made for a periodic box.
  [[nodiscard]] bool periodic() const { return counts_.periodic; }

  [[nodiscard]] System read() const {
    System system;
    system.force_field.is_charmm = is_chamber(sections_);
    read_atoms(system);
    system.force_field.lj_types = static_cast<int>(counts_.lj_types);
    system.force_field.lj = read_lennard_jones("LENNARD_JONES_");
    read_bonds_and_angles(system);
    read_torsions(system);
    read_urey_bradleys(sections_, system);
    read_impropers(sections_, system);
    read_cmaps(sections_, system);
    add_extra_points(sections_, system);
    read_exclusions(system);
    require_complete(sections_, counts_);

    const auto names = sections_.read<std::string_view>("ATOM_NAME", counts_.atoms);
    const auto numbers = sections_.has("ATOMIC_NUMBER")
                             ? sections_.read<int>("ATOMIC_NUMBER", counts_.atoms)
                             : std::vector<int>{};
    system.elements = elements::symbols(system, names, numbers);
    return system;
  }

 private:
  /// A torsion that also stands for the 1-4 pair of its ends.
  struct EndPair {
    std::array<std::int64_t, 2> atoms{};
    int torsion_type = 0;
  };

  void read_atoms(System& system) const {
    // Charges are stored times the root of AMBER's or CHARMM's Coulomb constant.
    const double charge_scale = system.force_field.is_charmm ? std::sqrt(332.0716) : 18.2223;
    system.masses = sections_.read<double>("MASS", counts_.atoms);
    system.charges = sections_.read<double>("CHARGE", counts_.atoms);
    system.lj_types = sections_.read<int>("ATOM_TYPE_INDEX", counts_.atoms);
    for (std::int64_t i = 0; i < counts_.atoms; ++i) {
      if (system.masses[i] < 0) {
        sections_.fail("MASS", "atom ", i + 1, " has the negative mass ", system.masses[i]);
      }
      system.charges[i] /= charge_scale;
      system.lj_types[i] =
          sections_.index("ATOM_TYPE_INDEX", i, system.lj_types[i], counts_.lj_types);
    }
  }

  [[nodiscard]] std::vector<LjCoefficients> read_lennard_jones(const std::string& prefix) const {
    constexpr std::string_view section = "NONBONDED_PARM_INDEX";
    const std::int64_t n = counts_.lj_types;
    const auto index = sections_.read<std::int64_t>(section, n * n);
    const auto a = sections_.read<double>(prefix + "ACOEF", n * (n + 1) / 2);
    const auto b = sections_.read<double>(prefix + "BCOEF", n * (n + 1) / 2);
    const auto hbond_a = sections_.read<double>("HBOND_ACOEF", counts_.hbond_types);
    const auto hbond_b = sections_.read<double>("HBOND_BCOEF", counts_.hbond_types);

    const double length6 = std::pow(units::angstrom, 6);
    std::vector<LjCoefficients> table(n * n);
    for (std::int64_t k = 0; k < n * n; ++k) {
      if (index[k] != index[k % n * n + k / n]) {
        sections_.fail(section, "it is not symmetric in types ", k / n + 1, " and ", k % n + 1);
      }
      if (index[k] < 0 && index[k] >= -counts_.hbond_types) {
        // An entry of the 10-12 table, which old water models use with zero coefficients.
        require(hbond_a[-index[k] - 1] == 0 && hbond_b[-index[k] - 1] == 0, sections_.file(),
                ": not supported: non-zero 10-12 terms (HBOND_ACOEF, HBOND_BCOEF)");
      } else {
        const int entry = sections_.index(section, k, index[k], std::ssize(a));
        table[k] = {.c12 = a[entry] * units::kcal * length6 * length6,
                    .c6 = b[entry] * units::kcal * length6};
      }
    }
    return table;
  }

  /// Appends the terms of a section, where an atom is three times its index. In a torsion, a minus
  /// sign on the third or fourth atom says that its ends are not a 1-4 pair.
  template <int N>
  void read_terms(std::string_view section, std::int64_t count, std::int64_t types,
                  std::vector<Term<N>>& terms, std::vector<EndPair>* end_pairs = nullptr) const {
    const auto values = sections_.read<std::int64_t>(section, count * (N + 1));
    terms.reserve(terms.size() + count);
    for (std::int64_t first = 0; first < std::ssize(values); first += N + 1) {
      Term<N> term{.type = sections_.index(section, first + N, values[first + N], types)};
      for (int k = 0; k < N; ++k) {
        const std::int64_t value = values[first + k];
        const std::int64_t atom = N == 4 && k >= 2 ? std::abs(value / 3) : value / 3;
        if (value % 3 != 0 || atom < 0 || atom >= counts_.atoms) [[unlikely]] {
          sections_.fail(section, "value ", first + k + 1, " is ", value,
                         ", not 3 times an atom index from 0 to ", counts_.atoms - 1);
        }
        if (std::count(term.atoms.begin(), term.atoms.begin() + k, atom) > 0) [[unlikely]] {
          sections_.fail(section, "term ", first / (N + 1) + 1, " names atom ", atom + 1, " twice");
        }
        term.atoms[k] = atom;
      }
      terms.push_back(term);
      if (end_pairs != nullptr && values[first + N - 2] >= 0 && values[first + N - 1] >= 0) {
        const auto [low, high] = std::minmax(term.atoms.front(), term.atoms.back());
        end_pairs->push_back({{low, high}, term.type});
      }
    }
  }

  void read_bonds_and_angles(System& system) const {
    const TermCounts& bonds = counts_.bonds;
    system.force_field.bonds = read_harmonic(sections_, "BOND_FORCE_CONSTANT", "BOND_EQUIL_VALUE",
                                             bonds.types, units::angstrom);
    read_terms("BONDS_INC_HYDROGEN", bonds.with_hydrogen, bonds.types, system.bonds_to_hydrogen);
    read_terms("BONDS_WITHOUT_HYDROGEN", bonds.without_hydrogen, bonds.types, system.bonds);

    const TermCounts& angles = counts_.angles;
    system.force_field.angles =
        read_harmonic(sections_, "ANGLE_FORCE_CONSTANT", "ANGLE_EQUIL_VALUE", angles.types, 1);
    read_terms("ANGLES_INC_HYDROGEN", angles.with_hydrogen, angles.types, system.angles);
    read_terms("ANGLES_WITHOUT_HYDROGEN", angles.without_hydrogen, angles.types, system.angles);
  }

  void read_torsions(System& system) const {
    const auto [with_hydrogen, without_hydrogen, types] = counts_.torsions;
    const auto k = sections_.read<double>("DIHEDRAL_FORCE_CONSTANT", types);
    const auto periodicity = sections_.read<double>("DIHEDRAL_PERIODICITY", types);
    const auto phase = sections_.read<double>("DIHEDRAL_PHASE", types);
    for (std::int64_t t = 0; t < types; ++t) {
      // A minus sign is left over from parameter files, where it means that more terms follow.
      const double n = std::round(std::abs(periodicity[t]));
      if (std::abs(n - std::abs(periodicity[t])) > 1e-4 || n > 1000) {
        sections_.fail("DIHEDRAL_PERIODICITY", "value ", t + 1, " is ", periodicity[t],
                       ", not a small whole number");
      }
      system.force_field.torsions.push_back({k[t] * units::kcal, static_cast<int>(n), phase[t]});
    }
    std::vector<EndPair> ends;
    read_terms("DIHEDRALS_INC_HYDROGEN", with_hydrogen, types, system.torsions, &ends);
    read_terms("DIHEDRALS_WITHOUT_HYDROGEN", without_hydrogen, types, system.torsions, &ends);
    add_scaled_pairs(ends, system);
  }

  /// What the 1-4 pairs of each torsion type are divided by. Types with no such pair may have 0.
  [[nodiscard]] std::vector<double> read_divisors(std::string_view section, double standard,
                                                  const std::vector<EndPair>& ends) const {
    const std::int64_t types = counts_.torsions.types;
    auto divisors = sections_.has(section) ? sections_.read<double>(section, types)
                                           : std::vector<double>(types, standard);
    for (const auto& [atoms, type] : ends) {
      if (divisors[type] <= 0) {
        sections_.fail(section, "value ", type + 1, " is ", divisors[type],
                       ", but the 1-4 pair of atoms ", atoms[0] + 1, " and ", atoms[1] + 1,
                       " is to be divided by it");
      }
    }
    return divisors;
  }

  void add_scaled_pairs(const std::vector<EndPair>& ends, System& system) const {
    const ForceField& field = system.force_field;
    const auto scee = read_divisors("SCEE_SCALE_FACTOR", field.is_charmm ? 1 : 1.2, ends);
    const auto scnb = read_divisors("SCNB_SCALE_FACTOR", field.is_charmm ? 1 : 2.0, ends);
    const auto table =
        expects(sections_, "LENNARD_JONES_14") ? read_lennard_jones("LENNARD_JONES_14_") : field.lj;
    ScaledPairAdder adder(system);
    for (const auto& [atoms, t] : ends) {
      adder.add(atoms, 1 / scee[t], 1 / scnb[t], table);
    }
    std::vector<Term<2>>& pairs = system.scaled_pairs;
    std::sort(pairs.begin(), pairs.end());
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
    const auto clash =
        std::adjacent_find(pairs.begin(), pairs.end(),
                           [](const auto& a, const auto& b) { return a.atoms == b.atoms; });
    if (clash != pairs.end()) {
      fail(sections_.file(), ": two torsions give the 1-4 pair of atoms ", clash->atoms[0] + 1,
           " and ", clash->atoms[1] + 1,
           " different factors in SCEE_SCALE_FACTOR or SCNB_SCALE_FACTOR");
    }
  }

  void read_exclusions(System& system) const {
    constexpr std::string_view section = "EXCLUDED_ATOMS_LIST";
    const auto lengths = sections_.read<int>("NUMBER_EXCLUDED_ATOMS", counts_.atoms);
    const auto partners = sections_.read<int>(section, counts_.exclusions);
    const std::int64_t total = std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
    if (total != counts_.exclusions || *std::min_element(lengths.begin(), lengths.end()) < 0) {
      sections_.fail("NUMBER_EXCLUDED_ATOMS", "its values must not be negative and must add up to ",
                     counts_.exclusions, "; they add up to ", total);
    }
    std::vector<std::array<std::int64_t, 2>> pairs, scaled;
    pairs.reserve(total);
    for (std::int64_t atom = 0, entry = 0; atom < counts_.atoms; ++atom) {
      for (const std::int64_t end = entry + lengths[atom]; entry < end; ++entry) {
        if (partners[entry] == 0) {
          continue;  // The placeholder of an atom with no partners.
        }
        const std::int64_t other = sections_.index(section, entry, partners[entry], counts_.atoms);
        if (other == atom) {
          sections_.fail(section, "atom ", atom + 1, " excludes itself");
        }
        pairs.push_back({std::min(atom, other), std::max(atom, other)});
      }
    }
    for (const Term<2>& pair : system.scaled_pairs) {
      scaled.push_back(pair.atoms);
    }
    // Each list is in order as a rule, and then sorts much faster than the two joined would.
    std::sort(pairs.begin(), pairs.end());
    std::sort(scaled.begin(), scaled.end());
    auto& all = system.exclusions;
    all.resize(pairs.size() + scaled.size());
    std::merge(pairs.begin(), pairs.end(), scaled.begin(), scaled.end(), all.begin());
    all.erase(std::unique(all.begin(), all.end()), all.end());
  }

  Sections sections_;
  Counts counts_;
};

}  // namespace detail::prmtop

/// Reads an AMBER or CHAMBER topology, in nm, kJ/mol and e. The result has no positions, and its
/// box is open: `read_amber` adds both from a coordinate file. Scaled pairs and exclusions are
/// sorted, with the lower id first. Throws Error for a damaged file and for any term that the
/// library would leave out. Not collective.
inline System read_prmtop(const std::filesystem::path& path) {
  return detail::prmtop::Reader(path).read();
}

}  // namespace cellfmm
