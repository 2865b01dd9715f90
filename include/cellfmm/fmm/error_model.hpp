#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/expansion/harmonics.hpp"

namespace cellfmm {

/// The force error that cutting the series leaves among uncorrelated charges, spread evenly.
///
/// For a charge at b from its cell's centre and another at R from that centre, the term of degree k
/// has a mean square, over directions, of k b^(2k-2) / R^(2k+2) in the local expansion and of
/// (k+1) b^2k / R^(2k+4) in the multipole. The model integrates b over the cell and R over all
/// space that is not near, and sums the degrees that are left out.
class ErrorModel {
 public:
  /// `cell` has the edges of a cell in units of its scale. Charges may lie `overhang` of those
  /// units outside their cell.
  ErrorModel(const Mat3& cell, const NearList& near, double overhang = 0) {
    std::array<double, degrees + 2> inner{};  // The integrals of b^2k and of R^-(2k+4).
    std::array<double, degrees + 2> outer{};
    const Mat3 to_cells = inverse(cell);
    double farthest = 0;
    double nearest = std::numeric_limits<double>::infinity();
    for (int ray = 0; ray < rays; ++ray) {
      const Vec3d step = direction(ray) * to_cells;
      const double b = 0.5 / std::max({std::abs(step.x), std::abs(step.y), std::abs(step.z)});
      const double r = std::max(exit_distance(step, near) - overhang, 1e-3);
      double b_power = b * b * b;
      double r_power = 1 / r;
      for (int k = 0; k <= degrees + 1; ++k) {
        inner[k] += b_power;
        outer[k] += r_power;
        b_power *= (b + overhang) * (b + overhang);
        r_power *= 1 / (r * r);
      }
      farthest = std::max(farthest, b + overhang);
      nearest = std::min(nearest, r);
    }
    for (int k = 0; k <= degrees + 1; ++k) {
      inner[k] *= 4 * std::numbers::pi / rays / (2 * k + 3);
      outer[k] *= 4 * std::numbers::pi / rays / (2 * k + 1);
    }
    convergence_ = farthest / nearest;
    moments_ = inner;
    double tail = 0;
    for (int k = degrees; k > 0; --k) {
      tail += k * inner[k - 1] * outer[k - 1] + (k + 1) * inner[k] * outer[k];
      errors_[k - 1] = std::sqrt(tail);
    }
  }

  /// The RMS error in units of q^2 sqrt(n) / h^2, for n charges in a cell of scale h.
  [[nodiscard]] double error(int order) const { return errors_[order]; }

  /// The least order from 2 up whose error is within `allowed`, or 0 if none up to `highest` is.
  [[nodiscard]] int order_for(double allowed, int highest) const {
    for (int order = 2; order <= highest; ++order) {
      if (error(order) <= allowed) {
        return order;
      }
    }
    return 0;
  }

  /// A sum can check itself against the same sum with this many degrees fewer. One would not do, as
  /// symmetry can make every other degree vanish.
  static constexpr int checked_degrees = 2;
  static constexpr int least_checked_order = 5;

  /// A bound on the error of a sum over what its last `checked_degrees` contributed: the rest of a
  /// geometric series for the worst pair, with a margin that grows as fewer charges average out.
  [[nodiscard]] double tail(double charges) const {
    const double ratio = std::pow(std::min(convergence_, 0.95), checked_degrees);
    return ratio / (1 - ratio) * (1 + 30 / std::sqrt(charges + 1));
  }

  /// The mean of b^2n for charges spread evenly.
  [[nodiscard]] double even_moment(int n) const { return moments_[n]; }

  /// The mean of b to this power shows how many charges lie in the corners of their cells.
  static constexpr int corner_power = 24;

  /// A further margin for charges with this mean, if they crowd the corners more than even ones do.
  /// A crystal can, and its symmetry may then hide the error from the check.
  [[nodiscard]] double corner_margin(double moment) const {
    return std::clamp(std::sqrt(moment / even_moment(corner_power / 2)), 1.0, 8.0);
  }

  /// As `order_for`, for a sum that must pass that check. Measured errors are below 0.8 of the
  /// model's, which ignores that the corners of a cell face no far cell.
  [[nodiscard]] int checked_order_for(double allowed, double charges, int highest) const {
    const int order = order_for(allowed / (0.8 * tail(charges)), highest - checked_degrees);
    return order > 0 ? std::max(order + checked_degrees, least_checked_order) : 0;
  }

  /// The factor by which a term shrinks from one degree to the next, for the worst pair.
  [[nodiscard]] double convergence() const { return convergence_; }

 private:
  static constexpr int degrees = max_order<double> + 8;
  static constexpr int rays = 200;

  /// A Fibonacci spiral over half the sphere; the other half is its image.
  static Vec3d direction(int ray) {
    static const std::array<Vec3d, rays> table = [] {
      std::array<Vec3d, rays> points{};
      for (int k = 0; k < rays; ++k) {
        const double z = (k + 0.5) / rays;
        const double angle = 2 * std::numbers::pi * std::numbers::phi * k;
        points[k] = {std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle),
                     z};
      }
      return points;
    }();
    return table[ray];
  }

  /// How far a ray from the centre, that advances `step` cells a unit, runs through near cells.
  static double exit_distance(const Vec3d& step, const NearList& near) {
    double distance = 0;
    for (Int3 cell{}; near.contains(cell);) {
      int through = 0;
      distance = std::numeric_limits<double>::infinity();
      for (int axis = 0; axis < 3; ++axis) {
        if (const double t = (std::abs(cell[axis]) + 0.5) / std::abs(step[axis]); t < distance) {
          distance = t;
          through = axis;
        }
      }
      cell[through] += step[through] > 0 ? 1 : -1;
    }
    return distance;
  }

  std::array<double, degrees> errors_{};
  double convergence_ = 0;
  std::array<double, degrees + 2> moments_{};
};

}  // namespace cellfmm
