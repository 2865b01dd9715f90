#pragma once

#include <array>
#include <limits>

#include "cellfmm/core/vec.hpp"
#include "cellfmm/md/topology.hpp"
#include "cellfmm/simd/batch.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The constraints of any small group, one group to a lane. All its equations are solved at once by
/// Newton's method: M-SHAKE, of Kraeutler, van Gunsteren and Huenenberger (2001).
///
/// Like every constraint solver it takes positions and velocities relative to the leader's, so
/// their first entries are zero, and its corrections keep the group's momentum.
class Shake {
 public:
  using Batch = simd::Batch<double>;
  using Vector = Vec3<Batch>;
  using Vectors = std::array<Vector, ConstrainedGroup::max_atoms>;

  explicit Shake(const ConstrainedGroup& group)
      : atoms_(static_cast<int>(group.masses.size())),
        size_(static_cast<int>(group.constraints.size())) {
    for (int atom = 0; atom < atoms_; ++atom) {
      inverse_mass_[atom] = 1 / group.masses[atom];
    }
    for (int k = 0; k < size_; ++k) {
      const Constraint& bond = bonds_[k] = group.constraints[k];
      tolerance_[k] = relative_tolerance * bond.length * bond.length;
      for (int l = 0; l < size_; ++l) {
        const auto push = [&, other = group.constraints[l]](int atom) {
          return ((atom == other.second) - (atom == other.first)) * inverse_mass_[atom];
        };
        coupling_[k][l] = push(bond.second) - push(bond.first);
      }
    }
  }

  [[nodiscard]] int atoms() const { return atoms_; }

  /// Sets `shift` to what brings the positions `after` a step to the right distances, by forces
  /// along the bonds as they were `before` it. Lanes where there is no such thing get NaN.
  void correct_positions(const Vectors& before, const Vectors& after, Vectors& shift) const {
    Bonds old, now;
    Column impulse, error;
    for (int k = 0; k < size_; ++k) {
      old[k] = bond_vector(before, k);
      now[k] = bond_vector(after, k);
      impulse[k] = Batch(0);
    }
    for (int iteration = 0;; ++iteration) {
      simd::Mask<double> unmet(false);
      for (int k = 0; k < size_; ++k) {
        error[k] = (Batch(bonds_[k].length * bonds_[k].length) - norm2(now[k])) * 0.5;
        unmet = unmet | (simd::abs(error[k]) > Batch(tolerance_[k]));
      }
      if (!simd::any(unmet)) {
        break;
      }
      if (iteration == max_iterations) {
        impulse[0] += simd::keep_if<double>(unmet, Batch(std::numeric_limits<double>::quiet_NaN()));
        break;
      }
      solve(now, old, error);
      for (int l = 0; l < size_; ++l) {
        // A lane that is done stays as it is, so no group's result depends on its neighbours.
        const Batch step = simd::keep_if<double>(unmet, error[l]);
        impulse[l] += step;
        for (int k = 0; k < size_; ++k) {
          now[k] += old[l] * (step * coupling_[k][l]);
        }
      }
    }
    spread(old, impulse, shift);
  }

  /// Sets `change` to what stops the bonds from stretching, by impulses along them.
  void correct_velocities(const Vectors& position, const Vectors& velocity, Vectors& change) const {
    Bonds bond;
    Column impulse;
    for (int k = 0; k < size_; ++k) {
      bond[k] = bond_vector(position, k);
      impulse[k] = -dot(bond[k], bond_vector(velocity, k));
    }
    solve(bond, bond, impulse);
    spread(bond, impulse, change);
  }

 private:
  static constexpr int most = ConstrainedGroup::max_constraints;
  static constexpr double relative_tolerance = 1e-11;
  static constexpr int max_iterations = 20;  // An ordinary step takes three.

  using Bonds = std::array<Vector, most>;
  using Column = std::array<Batch, most>;

  [[nodiscard]] CELLFMM_INLINE Vector bond_vector(const Vectors& atom, int k) const {
    return atom[bonds_[k].second] - atom[bonds_[k].first];
  }

  /// Replaces `x` by the impulses along `pushed` that change bond k by x[k] along `measured[k]`.
  /// The matrix is symmetric and positive definite, or nearly, so elimination needs no pivoting.
  void solve(const Bonds& measured, const Bonds& pushed, Column& x) const {
    std::array<Column, most> a;
    for (int k = 0; k < size_; ++k) {
      for (int l = 0; l < size_; ++l) {
        a[k][l] = dot(measured[k], pushed[l]) * coupling_[k][l];
      }
      for (int above = 0; above < k; ++above) {
        const Batch factor = a[k][above] * a[above][above];
        for (int l = above + 1; l < size_; ++l) {
          a[k][l] -= factor * a[above][l];
        }
        x[k] -= factor * x[above];
      }
      a[k][k] = Batch(1) / a[k][k];
    }
    for (int k = size_ - 1; k >= 0; --k) {
      for (int l = k + 1; l < size_; ++l) {
        x[k] -= a[k][l] * x[l];
      }
      x[k] *= a[k][k];
    }
  }

  /// What impulses along the bonds do to each atom.
  void spread(const Bonds& bond, const Column& impulse, Vectors& effect) const {
    for (int atom = 0; atom < atoms_; ++atom) {
      effect[atom] = simd::broadcast(Vec3d{});
    }
    for (int k = 0; k < size_; ++k) {
      const int first = bonds_[k].first, second = bonds_[k].second;
      effect[first] -= bond[k] * (impulse[k] * inverse_mass_[first]);
      effect[second] += bond[k] * (impulse[k] * inverse_mass_[second]);
    }
  }

  int atoms_;
  int size_;
  std::array<double, ConstrainedGroup::max_atoms> inverse_mass_{};
  std::array<Constraint, most> bonds_{};
  std::array<double, most> tolerance_{};
  std::array<std::array<double, most>, most> coupling_{};  // Of bond k to an impulse along bond l.
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
