#pragma once

#include <cstdint>
#include <vector>

#include "cellfmm/md/system.hpp"

namespace cellfmm {

/// What an atom is and what it is joined to, with ids given relative to its own. Atoms in the same
/// chemical surroundings share a kind (water has three), so an atom's id and kind carry its
/// topology wherever it migrates, and no rank needs a table of all atoms.
///
/// A group is a water, or a heavy atom with its hydrogens. It stays in one cell, on one rank.
struct AtomKind {
  double mass = 0;
  double charge = 0;
  int lj_type = 0;

  int group_size = 0;  ///< The atoms in the group that this atom leads; 0 if it leads none.

  /// How many of the atoms that directly follow this one in its group have no Coulomb force with
  /// it. The near field leaves those pairs out, so they need no correction.
  int skipped = 0;

  /// Whether any term or exclusion joins this atom to another group.
  bool linked = false;

  std::vector<std::int64_t> excluded;  ///< Every excluded partner, before and after; sorted.

  // Each term is listed by one of its atoms, its anchor.
  std::vector<Term<2>> bonds;
  std::vector<Term<3>> angles;
  std::vector<Term<4>> torsions;
  std::vector<Term<2>> corrections;  ///< Excluded and 1-4 pairs that `skipped` does not cover.
};

/// The same on every rank.
struct Topology {
  ForceField force_field;
  std::vector<AtomKind> kinds;

  std::int64_t atom_count = 0;
  std::int64_t constraint_count = 0;

  /// A bound on the distance in nm between two atoms of one term or excluded pair of different
  /// groups, thermal motion included; 0 if there are none.
  double reach = 0;
};

}  // namespace cellfmm
