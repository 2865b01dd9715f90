#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm::reference::detail {

/// A box, and how far the charges and points reach along its open axes.
struct Region {
  Box box;         ///< completed, so that open vectors are unit normals
  Mat3 inverted;   ///< takes a position to coordinates along the box vectors
  Vec3d lowest{};  ///< the least such coordinate; 0 on a periodic axis
  Vec3d extent{};  ///< their range; 0 on a periodic axis

  /// Neither span may be empty.
  Region(const Box& given, std::span<const Vec3d> positions, std::span<const Vec3d> points)
      : box(given.completed()), inverted(inverse(box.vectors)) {
    for (int axis = 0; axis < 3; ++axis) {
      if (box.is_periodic[axis]) {
        continue;
      }
      double low = std::numeric_limits<double>::infinity();
      double high = -low;
      for (const auto& set : {positions, points}) {
        for (const Vec3d& r : set) {
          const double coordinate = dot(r, box.vectors[axis]);
          low = std::min(low, coordinate);
          high = std::max(high, coordinate);
        }
      }
      lowest[axis] = low;
      extent[axis] = high - low;
    }
  }

  /// The image of a position inside the box, measured from the region's corner.
  [[nodiscard]] Vec3d wrapped(Vec3d r) const {
    Vec3d shift = r * inverted;
    for (int axis = 0; axis < 3; ++axis) {
      shift[axis] = box.is_periodic[axis] ? std::floor(shift[axis]) : lowest[axis];
    }
    return r - shift * box.vectors;
  }

  /// The distance between the region's two faces on an axis.
  [[nodiscard]] double width(int axis) const {
    return box.is_periodic[axis] ? face_distance(box.vectors, axis) : extent[axis];
  }

  /// Projects on the periodic directions.
  [[nodiscard]] Mat3 periodic_projector() const {
    Mat3 projector = Mat3::identity();
    for (int axis = 0; axis < 3; ++axis) {
      if (!box.is_periodic[axis]) {
        projector += outer(box.vectors[axis], -box.vectors[axis]);
      }
    }
    return projector;
  }
};

/// Ewald's split of 1/r into erfc(alpha r)/r, summed out to `cutoff`, and a smooth rest, summed
/// over wave vectors up to `wave_cutoff`.
struct Splitting {
  double cutoff;
  double alpha;
  double wave_cutoff;
  double reach;  ///< across open axes, no smeared charge is further than this from any point
  Mat3 period;   ///< the box, with open axes so long that no image comes within `reach`

  Splitting(const Region& region, double accuracy, double real_cutoff)
      : cutoff(real_cutoff),
        // Both tails fall as exp(-(alpha cutoff)^2); the tenth covers their prefactors.
        alpha(std::sqrt(-std::log(accuracy / 10)) / cutoff),
        wave_cutoff(2 * alpha * alpha * cutoff),
        reach(norm(region.extent) + cutoff),
        period(region.box.vectors) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!region.box.is_periodic[axis]) {
        period[axis] *= region.extent[axis] + cutoff + reach;
      }
    }
  }

  /// The largest index of a wave vector along an axis, before rounding down.
  [[nodiscard]] double highest_wave(int axis) const {
    return wave_cutoff * norm(period[axis]) / (2 * std::numbers::pi);
  }
};

/// The splitting with the least work for evenly spread charges.
inline Splitting cheapest_splitting(const Region& region, double accuracy, double charges,
                                    double points) {
  // Costs are in units of one wave at one charge.
  constexpr double pair_cost = 80;
  constexpr double wave_setup_cost = 200;
  constexpr double cube_per_radius = 1.612;  // the edge of a cube as large as the unit ball
  const auto cost = [&](const Splitting& splitting) {
    double pairs = charges * points;
    double waves = 0.5;
    for (int axis = 0; axis < 3; ++axis) {
      const double edge = cube_per_radius * splitting.cutoff;
      const double width = region.width(axis);
      pairs *= edge / (region.box.is_periodic[axis] ? width : std::max(width, edge));
      waves *= std::max(1.0, cube_per_radius * splitting.highest_wave(axis));
    }
    return pair_cost * pairs + waves * (charges + 2 * points + wave_setup_cost);
  };
  Splitting best(region, accuracy, 100 * (region.width(0) + region.width(1) + region.width(2)));
  for (Splitting trial = best; trial.cutoff > best.cutoff / 100;) {
    trial = Splitting(region, accuracy, trial.cutoff / 1.1);
    if (cost(trial) < cost(best)) {
      best = trial;
    }
  }
  return best;
}

}  // namespace cellfmm::reference::detail
