#pragma once

#include <algorithm>

#include "cellfmm/core/threads.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// The cells from `lo` up to but without `hi`, numbered with x fastest. Coordinates are those of
/// the whole grid; a periodic image of a cell has coordinates outside it.
struct CellBox {
  Int3 lo{};
  Int3 hi{};

  [[nodiscard]] constexpr Int3 shape() const { return hi - lo; }
  [[nodiscard]] constexpr bool empty() const {
    return hi.x <= lo.x || hi.y <= lo.y || hi.z <= lo.z;
  }
  [[nodiscard]] constexpr int size() const {
    return empty() ? 0 : static_cast<int>(product(shape()));
  }
  [[nodiscard]] constexpr Range along(int axis) const { return {lo[axis], hi[axis]}; }
  constexpr void set(int axis, Range range) {
    lo[axis] = range.begin;
    hi[axis] = range.end;
  }

  [[nodiscard]] constexpr bool contains(const Int3& c) const {
    return along(0).contains(c.x) && along(1).contains(c.y) && along(2).contains(c.z);
  }
  [[nodiscard]] constexpr int index(const Int3& c) const {
    return ((c.z - lo.z) * (hi.y - lo.y) + (c.y - lo.y)) * (hi.x - lo.x) + (c.x - lo.x);
  }
  [[nodiscard]] constexpr Int3 cell(int index) const {
    const Int3 n = shape();
    return lo + Int3{index % n.x, index / n.x % n.y, index / n.x / n.y};
  }

  /// Calls `visit(cell)` in index order.
  template <class Visit>
  constexpr void for_each(Visit&& visit) const {
    for (int z = lo.z; z < hi.z; ++z) {
      for (int y = lo.y; y < hi.y; ++y) {
        for (int x = lo.x; x < hi.x; ++x) {
          visit(Int3{x, y, z});
        }
      }
    }
  }

  /// The offsets from -reach to +reach.
  static constexpr CellBox around_origin(const Int3& reach) {
    return {-reach, reach + Int3{1, 1, 1}};
  }

  friend constexpr bool operator==(const CellBox&, const CellBox&) = default;
};

}  // namespace cellfmm
