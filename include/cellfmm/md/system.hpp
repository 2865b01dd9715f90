#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// E = k/2 (x - rest)^2, for a length in nm or an angle in radians.
struct Harmonic {
  double k = 0;
  double rest = 0;
};

/// E = k (1 + cos(periodicity phi - phase)).
struct Torsion {
  double k = 0;
  int periodicity = 0;
  double phase = 0;
};

/// E = k/2 (phi - rest)^2, for a dihedral angle in radians. The difference is taken the short way
/// round.
struct Improper {
  double k = 0;
  double rest = 0;
  bool either_hand = false;  ///< Takes |phi| for phi, so that mirror images have one energy.
};

/// An energy of two dihedral angles in a row (CMAP, of MacKerell, Feig and Brooks 2004): the
/// periodic bicubic spline through a square grid. Each angle runs from -pi in equal steps.
struct Cmap {
  int resolution = 0;
  std::vector<double> energies;  ///< `resolution` squared; the second angle runs faster.
};

/// A massless site lies at a + first (b - a) + second (c - a), for its parents a, b and c.
struct SiteWeights {
  double first = 0;
  double second = 0;

  [[nodiscard]] Vec3d position(const Vec3d& a, const Vec3d& b, const Vec3d& c) const {
    return a + first * (b - a) + second * (c - a);
  }

  friend bool operator==(const SiteWeights&, const SiteWeights&) = default;
};

/// E = c12 / r^12 - c6 / r^6.
struct LjCoefficients {
  double c12 = 0;
  double c6 = 0;
};

/// What acts between a 1-4 pair in place of the plain pair forces, with no cutoff.
struct ScaledPair {
  double coulomb_scale = 1;
  LjCoefficients lj;  ///< Already scaled.
};

/// Parameters by type. Its size does not grow with the number of atoms.
struct ForceField {
  std::vector<Harmonic> bonds;
  std::vector<Harmonic> angles;
  std::vector<Torsion> torsions;
  std::vector<Improper> impropers;
  std::vector<Cmap> cmaps;
  std::vector<SiteWeights> sites;
  std::vector<ScaledPair> scaled_pairs;
  int lj_types = 0;
  std::vector<LjCoefficients> lj;  ///< `lj_types` squared, symmetric.
  bool is_charmm = false;          ///< Made for Lennard-Jones that is switched off, not cut off.
};

/// An interaction between N atoms, with an index into its table of parameters.
template <int N>
struct Term {
  std::array<std::int64_t, N> atoms{};
  int type = 0;

  friend auto operator<=>(const Term&, const Term&) = default;
};

/// A whole molecular system as a file describes it. An atom's id is its index here. It is needed
/// only at set-up.
struct System {
  ForceField force_field;
  Box box;

  std::vector<std::string> elements;  ///< Chemical symbols, or "X".
  std::vector<double> masses;
  std::vector<double> charges;
  std::vector<int> lj_types;
  std::vector<Vec3d> positions;
  std::vector<Vec3d> velocities;  ///< Empty if there are none.

  std::vector<Term<2>> bonds;              ///< Those without hydrogen.
  std::vector<Term<2>> bonds_to_hydrogen;  ///< Rigid water's H-H bond included.
  std::vector<Term<2>> urey_bradleys;      ///< Springs across angles; their types are bond types.
  std::vector<Term<3>> angles;
  std::vector<Term<4>> torsions;  ///< Proper and periodic improper. The same atoms may recur.
  std::vector<Term<4>> impropers;
  std::vector<Term<5>> cmaps;
  std::vector<Term<2>> scaled_pairs;

  /// Each atom of mass 0, then its three parents, which bonds to hydrogen must join.
  std::vector<Term<4>> sites;

  /// Pairs without plain Coulomb and Lennard-Jones forces, each once, the scaled pairs included.
  std::vector<std::array<std::int64_t, 2>> exclusions;

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(masses.size()); }
};

}  // namespace cellfmm
