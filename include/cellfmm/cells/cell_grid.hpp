#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/box.hpp"

namespace cellfmm {

/// A box cut into equal cells.
class CellGrid {
 public:
  /// The most cells that a grid may have.
  static constexpr std::int64_t max_cells = std::int64_t{1} << 28;

  /// Where a position falls.
  struct Place {
    Int3 cell;     ///< Inside the grid.
    Vec3d centre;  ///< Of the periodic image of that cell that holds the position.
  };

  CellGrid() = default;

  /// Cuts the box that starts at `origin`; along an open axis too, its vector gives the length.
  CellGrid(const Box& box, const Int3& shape, const Vec3d& origin = {})
      : shape_(shape), periodic_(box.is_periodic), origin_(origin) {
    require_valid(shape);
    for (int axis = 0; axis < 3; ++axis) {
      edges_[axis] = box.vectors[axis] / shape[axis];
    }
    inverse_ = inverse(edges_);
    scale_ = std::cbrt(std::abs(determinant(edges_)));
  }

  static void require_valid(const Int3& shape) {
    require(std::min({shape.x, shape.y, shape.z}) > 0 &&
                static_cast<double>(shape.x) * shape.y * shape.z <= max_cells,
            "cannot make a grid of ", shape,
            " cells: each axis needs one or more, and the limit is ", max_cells, " in all");
  }

  [[nodiscard]] const Int3& shape() const { return shape_; }
  [[nodiscard]] const Periodicity& periodic() const { return periodic_; }

  /// The rows are a cell's edges.
  [[nodiscard]] const Mat3& edges() const { return edges_; }

  /// The edge of a cube with a cell's volume.
  [[nodiscard]] double scale() const { return scale_; }

  /// A cell's edges in units of the scale: all that the operators of a tree depend on.
  [[nodiscard]] Mat3 unit_cell() const { return edges_ * (1 / scale_); }

  [[nodiscard]] CellGrid moved_by(const Vec3d& shift) const {
    CellGrid moved = *this;
    moved.origin_ += shift;
    return moved;
  }

  /// Also of a cell outside the grid.
  [[nodiscard]] Vec3d centre(const Int3& cell) const { return centre_of(vec_cast<double>(cell)); }

  /// The one map from positions to cells. Beyond an open end, it gives the last cell. Inlined
  /// copies might round differently.
  [[nodiscard, gnu::noinline]] Place locate(const Vec3d& position) const {
    const Vec3d fraction = (position - origin_) * inverse_;
    Vec3d image{std::floor(fraction.x), std::floor(fraction.y), std::floor(fraction.z)};
    const auto inside = [&](int axis) { return 0 <= image[axis] && image[axis] < shape_[axis]; };
    const auto wrapped = [&](int axis) {
      const double n = shape_[axis];
      const double whole = image[axis] - (periodic_[axis] ? n * std::floor(image[axis] / n) : 0);
      const int cell = whole > 0 ? static_cast<int>(std::min(whole, n - 1)) : 0;  // NaN gives 0.
      image[axis] = periodic_[axis] ? image[axis] : cell;
      return cell;
    };
    const Int3 cell = inside(0) && inside(1) && inside(2)
                          ? vec_cast<int>(image)
                          : Int3{wrapped(0), wrapped(1), wrapped(2)};
    return {cell, centre_of(image)};
  }

  /// How many cells along each axis may lie between two points at most `distance` apart.
  [[nodiscard]] Int3 cells_within(double distance) const {
    Int3 count{};
    for (int axis = 0; axis < 3; ++axis) {
      const double cells = std::ceil(distance / face_distance(edges_, axis));
      count[axis] = static_cast<int>(std::min(cells, periodic_[axis] ? 1e6 : shape_[axis]));
    }
    return count;
  }

 private:
  [[nodiscard]] Vec3d centre_of(const Vec3d& cell) const {
    return origin_ + (cell + Vec3d{0.5, 0.5, 0.5}) * edges_;
  }

  Int3 shape_{};
  Periodicity periodic_{};
  Vec3d origin_{};
  Mat3 edges_;
  Mat3 inverse_;
  double scale_ = 1;
};

}  // namespace cellfmm
