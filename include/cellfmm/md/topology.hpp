#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "cellfmm/md/system.hpp"

namespace cellfmm {

/// All the torsions on four atoms: E = sum over n of cosine[n] cos(n phi) + sine[n] sin(n phi).
struct TorsionSeries {
  static constexpr int max_periodicity = 6;

  std::array<double, max_periodicity + 1> cosine{};
  std::array<double, max_periodicity + 1> sine{};

  friend auto operator<=>(const TorsionSeries&, const TorsionSeries&) = default;
};

/// A CMAP on one square of its grid: E = sum of [4 i + j] u^i v^j, for u and v from 0 to 1.
using CmapPatch = std::array<double, 16>;

/// Where the squares of a CMAP lie in `Topology::cmap_patches`, in the order of its grid.
struct CmapSpline {
  int first_patch = 0;
  int resolution = 0;
};

/// A massless site and its parents, given by their places in their group.
struct GroupSite {
  int place = 0;
  std::array<int, 3> parents{};
  SiteWeights weights;

  friend bool operator==(const GroupSite&, const GroupSite&) = default;
};

/// What an excluded or 1-4 pair adds to the pair forces: E = coulomb / r + c12 / r^12 - c6 / r^6.
struct PairCorrection {
  double coulomb = 0;
  double c12 = 0;
  double c6 = 0;

  friend auto operator<=>(const PairCorrection&, const PairCorrection&) = default;
};

/// A fixed distance between two atoms of a group, given by their places in it; the leader's is 0.
struct Constraint {
  int first = 0;
  int second = 0;  ///< Greater than `first`.
  double length = 0;

  friend auto operator<=>(const Constraint&, const Constraint&) = default;
};

/// A type of group with constraints.
struct ConstrainedGroup {
  static constexpr int max_constraints = 6;
  static constexpr int max_atoms = max_constraints + 1;

  std::vector<double> masses;           ///< Without the massless sites.
  std::vector<Constraint> constraints;  ///< Sorted.

  friend auto operator<=>(const ConstrainedGroup&, const ConstrainedGroup&) = default;
};

/// What an atom is and what it is joined to, with ids given relative to its own. Atoms in the same
/// chemical surroundings share a kind (water has three), so an atom's id and kind carry its
/// topology wherever it migrates, and no rank needs a table of all atoms.
///
/// A group is a water, or a heavy atom with its hydrogens, followed by any massless sites that they
/// carry. It stays in one cell, on one rank.
struct AtomKind {
  double mass = 0;
  double charge = 0;
  int lj_type = 0;

  int group_size = 0;  ///< The atoms in the group that this atom leads; 0 if it leads none.

  /// The group that this atom leads, in `Topology::constrained_groups`; -1 if it is not there.
  int constrained_group = -1;

  /// How many of the atoms that directly follow this one in its group have no Coulomb force with
  /// it. The near field leaves those pairs out, so they need no correction.
  int skipped = 0;

  /// Whether any term or exclusion joins this atom to another group.
  bool linked = false;

  std::vector<std::int64_t> excluded;  ///< Every excluded partner, before and after; sorted.

  std::vector<GroupSite> sites;  ///< Those of the group that this atom leads.

  // Each term is listed by one of its atoms, its anchor. The types of bonds, angles and impropers
  // index the force field's tables, the others the topology's.
  std::vector<Term<2>> bonds;  ///< Urey-Bradley terms included.
  std::vector<Term<3>> angles;
  std::vector<Term<4>> torsions;
  std::vector<Term<4>> impropers;
  std::vector<Term<5>> cmaps;
  std::vector<Term<2>> corrections;  ///< Excluded and 1-4 pairs that `skipped` does not cover.

  friend bool operator==(const AtomKind&, const AtomKind&) = default;
};

/// The place of the anchor among the N atoms of a term. It is the centre of an angle and of an
/// AMBER improper, and on the axis of a torsion.
template <int N>
inline constexpr int anchor_place = N - 2;

/// The same on every rank.
struct Topology {
  ForceField force_field;
  std::vector<AtomKind> kinds;
  std::vector<TorsionSeries> torsion_series;
  std::vector<CmapSpline> cmap_splines;
  std::vector<CmapPatch> cmap_patches;
  std::vector<PairCorrection> pair_corrections;
  std::vector<ConstrainedGroup> constrained_groups;

  std::int64_t atom_count = 0;  ///< Massless sites included.
  std::int64_t site_count = 0;
  std::int64_t constraint_count = 0;

  /// A bound on the distance in nm between two atoms of one term or excluded pair of different
  /// groups, thermal motion included; 0 if there are none.
  double reach = 0;
};

}  // namespace cellfmm
