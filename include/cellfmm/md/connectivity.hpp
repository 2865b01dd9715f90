#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/md/system.hpp"

// The graph of a system: its groups, its molecules and how far its terms reach. Everything here
// takes a valid system, and time linear in its size.
namespace cellfmm::detail {

/// A list of values for each atom, in two flat arrays.
template <class T>
class PerAtom {
 public:
  /// `list(add)` calls `add(atom, value)` for each entry. It is run twice, first to count.
  template <class List>
  PerAtom(std::int64_t atoms, const List& list) : begin_(atoms + 2) {
    list([&](std::int64_t atom, const T& /*value*/) { ++begin_[atom + 2]; });
    std::partial_sum(begin_.begin(), begin_.end(), begin_.begin());
    values_.resize(begin_.back());
    list([&](std::int64_t atom, const T& value) { values_[begin_[atom + 1]++] = value; });
  }

  std::span<const T> operator[](std::int64_t atom) const {
    return {values_.data() + begin_[atom], values_.data() + begin_[atom + 1]};
  }

 private:
  std::vector<std::size_t> begin_;
  std::vector<T> values_;
};

/// For each atom, the bonds of some lists that it is in.
inline PerAtom<const Term<2>*> bonds_by_atom(
    std::int64_t atoms, std::initializer_list<const std::vector<Term<2>>*> lists) {
  return {atoms, [&](const auto& add) {
            for (const auto* list : lists) {
              for (const Term<2>& bond : *list) {
                add(bond.atoms[0], &bond);
                add(bond.atoms[1], &bond);
              }
            }
          }};
}

inline std::int64_t other_end(const Term<2>& bond, std::int64_t atom) {
  return bond.atoms[bond.atoms[0] == atom ? 1 : 0];
}

/// For each atom, those that share a term or an exclusion with it; some more than once.
inline PerAtom<int> find_partners(const System& system) {
  return {system.size(), [&](const auto& add) {
            const auto join = [&](const auto& atoms) {
              for (const std::int64_t a : atoms) {
                for (const std::int64_t b : atoms) {
                  if (a != b) {
                    add(a, static_cast<int>(b));
                  }
                }
              }
            };
            const auto join_each = [&](const auto& terms) {
              for (const auto& term : terms) {
                join(term.atoms);
              }
            };
            join_each(system.bonds);
            join_each(system.bonds_to_hydrogen);
            join_each(system.urey_bradleys);
            join_each(system.angles);
            join_each(system.torsions);
            join_each(system.impropers);
            join_each(system.cmaps);
            join_each(system.sites);
            join_each(system.scaled_pairs);
            std::ranges::for_each(system.exclusions, join);
          }};
}

/// The sets of atoms that bonds to hydrogen join, with the massless sites that they carry.
class Groups {
 public:
  explicit Groups(const System& system) : group_(system.size()), place_(system.size()) {
    const int n = static_cast<int>(system.size());
    const auto bonded = bonds_by_atom(n, {&system.bonds_to_hydrogen});
    const PerAtom<int> carried(n, [&](const auto& add) {
      for (const Term<4>& site : system.sites) {
        add(site.atoms[1], static_cast<int>(site.atoms[0]));
      }
    });
    // Mass alone would not tell the heavy atom, as it may have been moved to the hydrogens.
    const auto weight = [&](int atom) {
      return std::pair{bonded[atom].size(), system.masses[atom]};
    };

    std::ranges::fill(group_, -1);
    members_.reserve(n);
    for (int seed = 0; seed < n; ++seed) {
      if (group_[seed] >= 0 || system.masses[seed] == 0) {
        continue;
      }
      const auto admit = [&](int atom) {
        if (group_[atom] < 0) {
          group_[atom] = size();
          members_.push_back(atom);
        }
      };
      admit(seed);
      for (std::size_t next = begin_.back(); next < members_.size(); ++next) {
        const int atom = members_[next];
        for (const Term<2>* bond : bonded[atom]) {
          admit(static_cast<int>(other_end(*bond, atom)));
        }
        std::ranges::for_each(carried[atom], admit);
      }
      const std::span found = std::span(members_).subspan(begin_.back());
      std::ranges::sort(found, {}, [&](int atom) {
        return std::pair{system.masses[atom] == 0, atom};
      });
      const auto leader = std::ranges::max_element(found, {}, weight);
      std::rotate(found.begin(), leader, leader + 1);
      for (int place = 0; place < std::ssize(found); ++place) {
        place_[found[place]] = place;
      }
      begin_.push_back(static_cast<int>(members_.size()));
    }
    for (const auto& [atoms, type] : system.sites) {
      require(group_[atoms[2]] == group_[atoms[0]] && group_[atoms[3]] == group_[atoms[0]],
              "the atoms that carry the site ", atoms[0] + 1,
              " are not joined by bonds to hydrogen");
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(begin_.size()) - 1; }
  [[nodiscard]] int group_of(std::int64_t atom) const { return group_[atom]; }
  [[nodiscard]] int place_of(std::int64_t atom) const { return place_[atom]; }
  [[nodiscard]] int atoms_before(std::int64_t group) const { return begin_[group]; }

  /// The leader, then the other atoms by id, then the sites by id.
  [[nodiscard]] std::span<const int> members(std::int64_t group) const {
    return {members_.data() + begin_[group], members_.data() + begin_[group + 1]};
  }

  /// Whether one of `atoms` lies outside the group of `atom`.
  [[nodiscard]] bool any_outside(int atom, std::span<const int> atoms) const {
    return std::ranges::any_of(atoms, [&](int other) { return group_[other] != group_[atom]; });
  }

 private:
  std::vector<int> group_;
  std::vector<int> place_;
  std::vector<int> members_;
  std::vector<int> begin_{0};
};

/// The positions, with atoms moved by box vectors so that each molecule is whole. A molecule that
/// is whole already does not move. Throws if partners are then over half the box apart.
inline std::vector<Vec3d> whole_positions(const System& system, const PerAtom<int>& partners) {
  std::vector<Vec3d> position = system.positions;
  const Box box = system.box.completed();
  double limit = std::numeric_limits<double>::infinity();
  for (int axis = 0; axis < 3; ++axis) {
    if (box.is_periodic[axis]) {
      limit = std::min(limit, face_distance(box.vectors, axis) / 2);
    }
  }
  const MinimumImage nearest(box);
  std::vector<char> placed(position.size());
  std::vector<int> molecule;
  for (int seed = 0; seed < system.size(); ++seed) {
    if (std::exchange(placed[seed], 1)) {
      continue;
    }
    molecule.assign(1, seed);
    for (std::size_t next = 0; next < molecule.size(); ++next) {
      const int a = molecule[next];
      for (const int b : partners[a]) {
        const auto too_far = [&] { return norm2(position[b] - position[a]) > limit * limit; };
        if (!std::exchange(placed[b], 1)) {
          molecule.push_back(b);
          if (too_far()) {
            position[b] = position[a] + nearest(position[b] - position[a]);
          }
        }
        if (too_far()) {
          fail("atoms ", std::min(a, b) + 1, " and ", std::max(a, b) + 1,
               " share a bonded term or an exclusion but are ", norm(position[b] - position[a]),
               " nm apart, more than half the box (", limit,
               " nm): the coordinates may be another system's, or a molecule joins its own image");
        }
      }
    }
  }
  return position;
}

/// See `Topology::reach`. Two atoms cannot be further apart than the chain of bonds between them
/// is long when pulled straight, whatever its angles do. Each bond counts with its rest length, or
/// its length at the start if that is more, and the chain with a margin for thermal stretching.
inline double find_reach(const System& system, const Groups& groups, const PerAtom<int>& partners,
                         std::span<const Vec3d> position) {
  constexpr double thermal_energy = units::boltzmann * 400;
  constexpr double deviations = 6;
  constexpr int most_bonds = 6;
  constexpr double unbonded_margin = 0.1;  // No chain bounds such a pair: this is a guess.

  const auto bonds = bonds_by_atom(system.size(), {&system.bonds, &system.bonds_to_hydrogen});
  struct Chain {
    std::int64_t end;
    double length;
    double variance;
  };
  std::vector<Chain> chains;
  std::vector<int> chain_to(system.size(), -1);
  const auto extend = [&](const Chain chain) {
    for (const Term<2>* bond : bonds[chain.end]) {
      const std::int64_t end = other_end(*bond, chain.end);
      const Harmonic& spring = system.force_field.bonds[bond->type];
      if (chain_to[end] < 0 && spring.k > 0) {
        const double length = std::max(spring.rest, norm(position[end] - position[chain.end]));
        chain_to[end] = static_cast<int>(chains.size());
        chains.push_back({end, chain.length + length, chain.variance + thermal_energy / spring.k});
      }
    }
  };

  double reach = 0;
  for (int atom = 0; atom < system.size(); ++atom) {
    if (!groups.any_outside(atom, partners[atom])) {
      continue;
    }
    chains.assign(1, {atom, 0, 0});
    chain_to[atom] = 0;
    const auto is_reached = [&](int other) { return chain_to[other] >= 0; };
    std::size_t next = 0;
    for (int n = 0; n < most_bonds && !std::ranges::all_of(partners[atom], is_reached); ++n) {
      for (const std::size_t end = chains.size(); next < end; ++next) {
        extend(chains[next]);
      }
    }
    for (const int other : partners[atom]) {
      if (groups.group_of(other) == groups.group_of(atom)) {
        continue;
      }
      if (is_reached(other)) {
        const Chain& chain = chains[chain_to[other]];
        reach = std::max(reach, chain.length + deviations * std::sqrt(chain.variance));
      } else {
        reach = std::max(reach, norm(position[other] - position[atom]) + unbonded_margin);
      }
    }
    for (const Chain& chain : chains) {
      chain_to[chain.end] = -1;
    }
  }
  return reach;
}

}  // namespace cellfmm::detail
