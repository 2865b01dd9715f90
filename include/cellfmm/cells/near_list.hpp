#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/box.hpp"

namespace cellfmm {

/// The offsets of the cells that are too close to a cell for expansions, the cell itself included.
/// The list is symmetric under inversion, and under reflections if the cell is rectangular. If two
/// cells are near, so are their parents.
class NearList {
 public:
  /// A cube has 27 near cells up to 2 / sqrt(3). The margin keeps it so for near-cubes.
  static constexpr double default_ratio = 1.07;

  NearList() = default;

  /// A cell is near if it is at most `separation` cells away along every axis, or if its centre is
  /// closer than `ratio` times the longest diagonal. The rows of `cell` are a cell's edges.
  NearList(const Mat3& cell, int separation, double ratio = default_ratio) {
    const double radius = ratio * longest_diagonal(cell);
    require(possible(cell, ratio), "cells are too flat or too skewed for the multipole method");
    Int3 bound{};
    for (int axis = 0; axis < 3; ++axis) {
      bound[axis] = std::max(separation, static_cast<int>(radius / face_distance(cell, axis)));
    }
    bounds_ = CellBox::around_origin(bound);
    is_near_.assign(bounds_.size(), false);
    bounds_.for_each([&](const Int3& d) {
      if (std::max({std::abs(d.x), std::abs(d.y), std::abs(d.z)}) <= separation ||
          norm(vec_cast<double>(d) * cell) < radius) {
        mark(d);
      }
    });
    bounds_.for_each([&](const Int3& d) {
      if (contains(d)) {
        offsets_.push_back(d);
        reach_ = {std::max(reach_.x, d.x), std::max(reach_.y, d.y), std::max(reach_.z, d.z)};
      }
    });
  }

  /// Whether the list would reach less than 16 cells along every axis.
  static bool possible(const Mat3& cell, double ratio) {
    return ratio * longest_diagonal(cell) <
           16 * std::min({face_distance(cell, 0), face_distance(cell, 1), face_distance(cell, 2)});
  }

  [[nodiscard]] bool contains(const Int3& offset) const {
    return bounds_.contains(offset) && is_near_[bounds_.index(offset)];
  }

  /// Sorted by z, then y, then x, so the offset 0 is in the middle.
  [[nodiscard]] std::span<const Int3> offsets() const { return offsets_; }
  [[nodiscard]] int size() const { return static_cast<int>(offsets_.size()); }

  /// The largest offset along each axis.
  [[nodiscard]] const Int3& reach() const { return reach_; }

  friend bool operator==(const NearList& a, const NearList& b) { return a.offsets_ == b.offsets_; }

 private:
  /// Marks an offset, and every offset that the parents of two such cells can have.
  void mark(const Int3& d) {
    if (contains(d)) {
      return;
    }
    is_near_[bounds_.index(d)] = true;
    CellBox{{0, 0, 0}, {2, 2, 2}}.for_each([&](const Int3& child) {
      const Int3 other = child + d;
      mark({floor_div(other.x, 2), floor_div(other.y, 2), floor_div(other.z, 2)});
    });
  }

  CellBox bounds_;
  std::vector<bool> is_near_;
  std::vector<Int3> offsets_;
  Int3 reach_{};
};

}  // namespace cellfmm
