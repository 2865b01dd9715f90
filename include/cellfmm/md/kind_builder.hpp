#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/connectivity.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm::detail {

/// Fills a table with distinct values.
template <class T, class Index = std::map<T, int>>
class Distinct {
 public:
  explicit Distinct(std::vector<T>& table) : table_(table) {}

  /// The value's place in the table, to which it is added if it is new.
  int operator()(const T& value) {
    const auto [entry, is_new] = index_.try_emplace(value, static_cast<int>(table_.size()));
    if (is_new) {
      table_.push_back(value);
    }
    return entry->second;
  }

 private:
  std::vector<T>& table_;
  Index index_;
};

struct KindHash {
  std::size_t operator()(const AtomKind& kind) const {
    auto hash = std::bit_cast<std::uint64_t>(kind.charge + 0.0);  // -0 equals 0.
    const auto mix = [&](std::uint64_t value) {
      hash = (std::rotl(hash, 23) ^ value) * 0x9E3779B97F4A7C15;
    };
    const auto mix_types = [&](const auto& terms) {
      for (const auto& term : terms) {
        mix(term.type);
      }
    };
    mix(std::bit_cast<std::uint64_t>(kind.mass));
    mix(kind.lj_type);
    mix(kind.constrained_group);
    std::ranges::for_each(kind.excluded, mix);
    mix_types(kind.bonds);
    mix_types(kind.angles);
    mix_types(kind.torsions);
    mix_types(kind.impropers);
    mix_types(kind.cmaps);
    mix_types(kind.corrections);
    return hash;
  }
};

template <int N>
PerAtom<const Term<N>*> by_anchor(const System& system, const std::vector<Term<N>>& terms,
                                  int place = anchor_place<N>) {
  return {system.size(), [&](const auto& add) {
            for (const Term<N>& term : terms) {
              add(term.atoms[place], &term);
            }
          }};
}

/// Whether two terms have the same atoms, forwards or backwards.
template <int N>
bool same_atoms(const Term<N>& a, const Term<N>& b) {
  return a.atoms == b.atoms || std::equal(a.atoms.begin(), a.atoms.end(), b.atoms.rbegin());
}

/// Finds each atom's kind, and fills the topology's tables as it goes. Its arguments must outlive
/// it.
class KindBuilder {
 public:
  KindBuilder(const System& system, const Groups& groups, const PerAtom<int>& partners,
              bool constrain, Topology& topology)
      : system_(system),
        groups_(groups),
        partners_(partners),
        constrain_(constrain),
        topology_(topology),
        bonds_(by_anchor(system, system.bonds)),
        bonds_to_hydrogen_(by_anchor(system, system.bonds_to_hydrogen)),
        urey_bradleys_(by_anchor(system, system.urey_bradleys)),
        angles_(by_anchor(system, system.angles)),
        torsions_(by_anchor(system, system.torsions)),
        impropers_(by_anchor(system, system.impropers)),
        cmaps_(by_anchor(system, system.cmaps)),
        sites_(by_anchor(system, system.sites, 0)),
        excluded_(system.size(),
                  [&](const auto& add) {
                    for (const auto& [a, b] : system.exclusions) {
                      add(a, {static_cast<int>(b), unscaled});
                      add(b, {static_cast<int>(a), unscaled});
                    }
                    for (const auto& [atoms, type] : system.scaled_pairs) {
                      add(atoms[0], {static_cast<int>(atoms[1]), type});
                      add(atoms[1], {static_cast<int>(atoms[0]), type});
                    }
                  }),
        kinds_(topology.kinds),
        series_(topology.torsion_series),
        corrections_(topology.pair_corrections),
        constrained_groups_(topology.constrained_groups) {}

  /// The index of each atom's kind. Counts the constraints too.
  std::vector<std::int32_t> build() {
    std::vector<std::int32_t> kinds(system_.size());
    for (int g = 0; g < groups_.size(); ++g) {
      const std::span<const int> members = groups_.members(g);
      find_constraints(members);
      topology_.constraint_count += std::ssize(group_.constraints);
      for (const int atom : members) {
        const bool leads = atom == members[0];
        kind_.mass = system_.masses[atom];
        kind_.charge = system_.charges[atom];
        kind_.lj_type = system_.lj_types[atom];
        kind_.group_size = leads ? static_cast<int>(members.size()) : 0;
        kind_.constrained_group =
            leads && !group_.constraints.empty() ? constrained_groups_(group_) : -1;
        kind_.linked = groups_.any_outside(atom, partners_[atom]);
        kind_.skipped = skipped(atom);
        list_sites(members.first(kind_.group_size));
        list_bonds(atom);
        list_angles(atom);
        list_torsions(atom);
        list_all(impropers_[atom], kind_.impropers);
        list_all(cmaps_[atom], kind_.cmaps);
        list_exclusions(atom);
        kinds[atom] = kinds_(kind_);
      }
    }
    return kinds;
  }

 private:
  static constexpr int unscaled = -1;
  struct Exclusion {
    int atom;
    int scaled_type;
  };

  template <int N>
  static Term<N> relative(Term<N> term) {
    const std::int64_t anchor = term.atoms[anchor_place<N>];
    for (std::int64_t& atom : term.atoms) {
      atom -= anchor;
    }
    return term;
  }

  template <int N>
  static void list_all(std::span<const Term<N>* const> terms, std::vector<Term<N>>& list) {
    list.clear();
    for (const Term<N>* term : terms) {
      list.push_back(relative(*term));
    }
    std::ranges::sort(list);
  }

  void list_sites(std::span<const int> members) {
    kind_.sites.clear();
    for (const int atom : members) {
      for (const Term<4>* site : sites_[atom]) {
        const auto place = [&](int k) { return groups_.place_of(site->atoms[k]); };
        kind_.sites.push_back(
            {place(0), {place(1), place(2), place(3)}, system_.force_field.sites[site->type]});
      }
    }
  }

  void find_constraints(std::span<const int> members) {
    auto& [masses, constraints] = group_;
    masses.clear();
    constraints.clear();
    if (!constrain_) {
      return;
    }
    for (const int atom : members) {
      if (system_.masses[atom] > 0) {
        masses.push_back(system_.masses[atom]);
      }
      for (const Term<2>* bond : bonds_to_hydrogen_[atom]) {
        const int a = groups_.place_of(atom), b = groups_.place_of(bond->atoms[1]);
        constraints.push_back(
            {std::min(a, b), std::max(a, b), system_.force_field.bonds[bond->type].rest});
      }
    }
    std::ranges::sort(constraints);
    constraints.erase(std::unique(constraints.begin(), constraints.end()), constraints.end());
    check_constraints(members[0]);
  }

  void check_constraints(int leader) const {
    const auto check = [&](bool condition, const auto&... reason) {
      require(condition, "cannot constrain the bonds to hydrogen around atom ", leader + 1, ": ",
              reason...);
    };
    const auto& c = group_.constraints;
    const std::ptrdiff_t atoms = std::ssize(group_.masses);
    check(std::ssize(c) <= ConstrainedGroup::max_constraints, "there are ", c.size(),
          ", and the most supported in one group is ", ConstrainedGroup::max_constraints);
    for (std::size_t k = 0; k < c.size(); ++k) {
      check(c[k].length > 0, "one has a length of ", c[k].length);
      check(k == 0 || c[k].first != c[k - 1].first || c[k].second != c[k - 1].second,
            "one is given twice, with different lengths");
    }
    if (atoms == 3 && c.size() == 3) {
      const double longest = std::max({c[0].length, c[1].length, c[2].length});
      check(c[0].length + c[1].length + c[2].length > 2.001 * longest,
            "their lengths make no triangle");
    }
  }

  /// Whether the constraints of the group in hand fix a distance. A rigid triangle holds its sites.
  [[nodiscard]] bool is_constrained(std::int64_t a, std::int64_t b) const {
    const int i = groups_.place_of(a), j = groups_.place_of(b);
    const auto joins_them = [&](const Constraint& c) {
      return c.first == std::min(i, j) && c.second == std::max(i, j);
    };
    const bool is_triangle = group_.masses.size() == 3 && group_.constraints.size() == 3;
    return groups_.group_of(a) == groups_.group_of(b) &&
           (is_triangle || std::ranges::any_of(group_.constraints, joins_them));
  }

  [[nodiscard]] int skipped(int atom) const {
    const auto has_no_coulomb = [&](int other) {
      bool listed = false, scaled = false;
      for (const Exclusion& e : excluded_[atom]) {
        listed |= e.atom == other;
        scaled |= e.atom == other && e.scaled_type != unscaled;
      }
      return listed && !scaled;
    };
    const auto after = groups_.members(groups_.group_of(atom)).subspan(groups_.place_of(atom) + 1);
    return static_cast<int>(std::ranges::find_if_not(after, has_no_coulomb) - after.begin());
  }

  [[nodiscard]] bool is_skipped(int a, int b) const {
    const int gap = groups_.place_of(b) - groups_.place_of(a);
    return groups_.group_of(a) == groups_.group_of(b) &&
           (gap > 0 ? gap <= kind_.skipped : -gap <= skipped(b));
  }

  void list_bonds(int atom) {
    kind_.bonds.clear();
    for (const auto* list : {&bonds_, &bonds_to_hydrogen_, &urey_bradleys_}) {
      for (const Term<2>* bond : (*list)[atom]) {
        if (!is_constrained(bond->atoms[0], bond->atoms[1]) &&
            system_.force_field.bonds[bond->type].k != 0) {
          kind_.bonds.push_back(relative(*bond));
        }
      }
    }
    std::ranges::sort(kind_.bonds);
  }

  void list_angles(int atom) {
    kind_.angles.clear();
    for (const Term<3>* angle : angles_[atom]) {
      const auto [a, b, c] = angle->atoms;
      const bool is_rigid = is_constrained(a, b) && is_constrained(b, c) && is_constrained(a, c);
      if (!is_rigid && system_.force_field.angles[angle->type].k != 0) {
        kind_.angles.push_back(relative(*angle));
      }
    }
    std::ranges::sort(kind_.angles);
  }

  /// The first torsion in the system on the same atoms. Written backwards it has another anchor.
  [[nodiscard]] const Term<4>* first_like(const Term<4>* torsion) const {
    for (const std::int64_t anchor : {torsion->atoms[1], torsion->atoms[2]}) {
      for (const Term<4>* other : torsions_[anchor]) {
        torsion = same_atoms(*other, *torsion) ? std::min(torsion, other) : torsion;
      }
    }
    return torsion;
  }

  void list_torsions(int atom) {
    kind_.torsions.clear();
    for (const Term<4>* torsion : torsions_[atom]) {
      if (first_like(torsion) != torsion) {
        continue;
      }
      TorsionSeries series;
      for (const std::int64_t anchor : {torsion->atoms[1], torsion->atoms[2]}) {
        for (const Term<4>* other : torsions_[anchor]) {
          if (same_atoms(*other, *torsion)) {
            const auto [k, n, phase] = system_.force_field.torsions[other->type];
            series.cosine[0] += k;
            series.cosine[std::abs(n)] += k * std::cos(phase);
            series.sine[std::abs(n)] += n == 0 ? 0 : k * std::sin(n < 0 ? -phase : phase);
          }
        }
      }
      if (series != TorsionSeries{}) {
        kind_.torsions.push_back(relative<4>({torsion->atoms, series_(series)}));
      }
    }
    std::ranges::sort(kind_.torsions);
  }

  void list_exclusions(int atom) {
    std::vector<std::int64_t>& excluded = kind_.excluded;
    excluded.clear();
    for (const Exclusion& e : excluded_[atom]) {
      excluded.push_back(e.atom - atom);
    }
    std::ranges::sort(excluded);
    excluded.erase(std::unique(excluded.begin(), excluded.end()), excluded.end());

    kind_.corrections.clear();
    for (const std::int64_t offset : excluded) {
      const int other = static_cast<int>(atom + offset);
      if (offset < 0 || is_skipped(atom, other)) {
        continue;
      }
      PairCorrection correction{.coulomb = -1};
      for (const Exclusion& e : excluded_[atom]) {
        if (e.atom == other && e.scaled_type != unscaled) {
          const ScaledPair& pair = system_.force_field.scaled_pairs[e.scaled_type];
          correction.coulomb += pair.coulomb_scale;
          correction.c12 += pair.lj.c12;
          correction.c6 += pair.lj.c6;
        }
      }
      correction.coulomb *= units::coulomb * system_.charges[atom] * system_.charges[other];
      if (correction != PairCorrection{}) {
        kind_.corrections.push_back({{0, offset}, corrections_(correction)});
      }
    }
  }

  const System& system_;
  const Groups& groups_;
  const PerAtom<int>& partners_;
  bool constrain_;
  Topology& topology_;

  PerAtom<const Term<2>*> bonds_;
  PerAtom<const Term<2>*> bonds_to_hydrogen_;
  PerAtom<const Term<2>*> urey_bradleys_;
  PerAtom<const Term<3>*> angles_;
  PerAtom<const Term<4>*> torsions_;
  PerAtom<const Term<4>*> impropers_;
  PerAtom<const Term<5>*> cmaps_;
  PerAtom<const Term<4>*> sites_;
  PerAtom<Exclusion> excluded_;

  Distinct<AtomKind, std::unordered_map<AtomKind, int, KindHash>> kinds_;
  Distinct<TorsionSeries> series_;
  Distinct<PairCorrection> corrections_;
  Distinct<ConstrainedGroup> constrained_groups_;

  // The group and the atom in hand, kept for their memory.
  ConstrainedGroup group_;
  AtomKind kind_;
};

}  // namespace cellfmm::detail
