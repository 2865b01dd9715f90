#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/box.hpp"

namespace cellfmm {

/// Which block of cells each rank owns. Blocks may be uneven or empty.
class Decomposition {
 public:
  using Cuts = std::array<std::vector<int>, 3>;

  Decomposition() = default;

  /// Along each axis, the ranks at position p own the cells from `cuts[p]` up to `cuts[p + 1]`.
  Decomposition(Cuts cuts, const Periodicity& periodic)
      : cuts_(std::move(cuts)), periodic_(periodic) {
    for (const std::vector<int>& c : cuts_) {
      require(c.size() >= 2 && c.front() == 0 && c.back() > 0 && std::is_sorted(c.begin(), c.end()),
              "cuts must rise from 0 to the number of cells");
    }
  }

  /// Blocks as equal as can be.
  Decomposition(const Int3& cells, const Int3& ranks,
                const Periodicity& periodic = {true, true, true})
      : Decomposition(even_cuts(cells, ranks), periodic) {}

  [[nodiscard]] Int3 cells() const { return {cuts_[0].back(), cuts_[1].back(), cuts_[2].back()}; }
  [[nodiscard]] Int3 ranks() const {
    const auto count = [&](int axis) { return static_cast<int>(cuts_[axis].size()) - 1; };
    return {count(0), count(1), count(2)};
  }
  [[nodiscard]] const Periodicity& periodic() const { return periodic_; }
  [[nodiscard]] const Cuts& cuts() const { return cuts_; }

  [[nodiscard]] Range owned(int axis, int position) const {
    return {cuts_[axis][position], cuts_[axis][position + 1]};
  }
  [[nodiscard]] CellBox block(const Int3& position) const {
    CellBox box;
    for (int axis = 0; axis < 3; ++axis) {
      box.set(axis, owned(axis, position[axis]));
    }
    return box;
  }

  /// The position of the rank that owns a cell of the grid.
  [[nodiscard]] Int3 owner(const Int3& cell) const {
    const auto along = [&](int axis) {
      const std::vector<int>& c = cuts_[axis];
      return static_cast<int>(std::upper_bound(c.begin(), c.end(), cell[axis]) - c.begin()) - 1;
    };
    return {along(0), along(1), along(2)};
  }

  friend bool operator==(const Decomposition&, const Decomposition&) = default;

 private:
  static Cuts even_cuts(const Int3& cells, const Int3& ranks) {
    Cuts cuts;
    for (int axis = 0; axis < 3; ++axis) {
      for (int p = 0; p < ranks[axis]; ++p) {
        cuts[axis].push_back(Worker{p, ranks[axis]}.share(cells[axis]).begin);
      }
      cuts[axis].push_back(cells[axis]);
    }
    return cuts;
  }

  Cuts cuts_;
  Periodicity periodic_{};
};

/// The largest block of an even decomposition.
constexpr Int3 largest_block(const Int3& cells, const Int3& ranks) {
  return {(cells.x - 1) / ranks.x + 1, (cells.y - 1) / ranks.y + 1, (cells.z - 1) / ranks.z + 1};
}

/// What a block of this many cells along each axis has to compute and exchange, in owned cells. A
/// halo cell costs about a twentieth of one.
constexpr double block_cost(const Vec3d& n) {
  return (19 * n.x * n.y * n.z + (n.x + 4) * (n.y + 4) * (n.z + 4)) / 20;
}

/// The way to arrange `ranks` over the last `dimensions` axes with the least `cost(shape)`. Ties go
/// to z, whose halo is one contiguous range.
template <class Cost>
Int3 cheapest_rank_shape(int ranks, int dimensions, const Cost& cost) {
  Int3 best{};
  double least = std::numeric_limits<double>::infinity();
  for (int x = 1; x <= (dimensions > 2 ? ranks : 1); ++x) {
    for (int y = 1; ranks % x == 0 && y <= (dimensions > 1 ? ranks / x : 1); ++y) {
      if (const Int3 shape{x, y, ranks / x / y}; product(shape) == ranks) {
        if (const double price = cost(shape); price < least) {
          least = price;
          best = shape;
        }
      }
    }
  }
  return best;
}

/// The shape that gives the busiest rank the least to do, if all cells have the same work.
inline Int3 best_rank_shape(int ranks, const Int3& cells, int dimensions = 3) {
  return cheapest_rank_shape(ranks, dimensions, [&](const Int3& shape) {
    return block_cost(vec_cast<double>(largest_block(cells, shape)));
  });
}

}  // namespace cellfmm
