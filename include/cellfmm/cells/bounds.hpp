#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "cellfmm/cells/cell_grid.hpp"

namespace cellfmm {

/// The extent of a set of points, in multiples of the vectors of a completed box.
class Bounds {
 public:
  explicit Bounds(const Box& box) : box_(box.completed()), inverse_(inverse(box_.vectors)) {
    limits_.fill(-std::numeric_limits<double>::infinity());
  }

  void include(const Vec3d& position) {
    const Vec3d f = position * inverse_;
    limits_ = {std::max(limits_[0], f.x),  std::max(limits_[1], f.y),  std::max(limits_[2], f.z),
               std::max(limits_[3], -f.x), std::max(limits_[4], -f.y), std::max(limits_[5], -f.z)};
  }

  /// For bounds in the same box.
  void include(const Bounds& other) {
    for (int k = 0; k < 6; ++k) {
      limits_[k] = std::max(limits_[k], other.limits_[k]);
    }
  }

  /// Includes the points of all ranks. Collective.
  template <class Communicator>
  void merge(const Communicator& comm) {
    comm.max(std::span<double>{limits_});
  }

  [[nodiscard]] const Box& box() const { return box_; }

  /// The length of a periodic vector, or what the points span along an open one.
  [[nodiscard]] double length(int axis) const {
    return box_.is_periodic[axis] ? norm(box_.vectors[axis])
                                  : std::max(0.0, limits_[axis] + limits_[axis + 3]);
  }

  /// The least edge of a cell with which `cells` cover the points along every open axis.
  [[nodiscard]] double least_open_edge(const Int3& cells) const {
    double edge = 0;
    for (int axis = 0; axis < 3; ++axis) {
      edge = box_.is_periodic[axis] ? edge : std::max(edge, length(axis) / cells[axis]);
    }
    return edge;
  }

  /// A grid that is centred on the points along open axes, with cells `open_edge` long there.
  [[nodiscard]] CellGrid grid(const Int3& cells, double open_edge) const {
    Box box = box_;
    Vec3d origin{};
    for (int axis = 0; axis < 3; ++axis) {
      if (!box.is_periodic[axis]) {
        const double middle =
            std::isfinite(limits_[axis]) ? (limits_[axis] - limits_[axis + 3]) / 2 : 0;
        origin += (middle - open_edge * cells[axis] / 2) * box.vectors[axis];
        box.vectors[axis] *= open_edge * cells[axis];
      }
    }
    return {box, cells, origin};
  }

 private:
  Box box_;
  Mat3 inverse_;
  std::array<double, 6> limits_{};  ///< The greatest coordinates, then those of the negatives.
};

}  // namespace cellfmm
