#pragma once

#include "cellfmm/cells/near_list.hpp"
#include "cellfmm/cells/particles.hpp"

namespace cellfmm {

/// How space is cut up for the multipole method, and how far its series are taken.
struct FmmLayout {
  Int3 cells{1, 1, 1};  ///< Leaf cells; along each axis a multiple of 2^depth.
  int depth = 0;        ///< Levels of the tree below the top grid.
  int order = 0;        ///< The highest degree of the expansions.
  int separation = 1;   ///< See `NearList`.
  double near_ratio = NearList::default_ratio;
  Int3 ranks{1, 1, 1};
  CrossRank cross_rank = CrossRank::returned;
  /// Whether the ranks share out the top grid, for a second collective, or each computes it all.
  bool share_top = false;

  [[nodiscard]] NearList near_list(const CellGrid& grid) const {
    return {grid.edges(), separation, near_ratio};
  }

  void validate(int highest_order) const {
    CellGrid::require_valid(cells);
    require(0 <= depth && depth <= 12, "the depth must be from 0 to 12, not ", depth);
    require(cells / (1 << depth) * (1 << depth) == cells, "at depth ", depth,
            ", the cells along each axis must be a multiple of ", 1 << depth, ", not ", cells);
    require(1 <= order && order <= highest_order, "the order must be from 1 to ", highest_order,
            " in this precision, not ", order);
    require(separation == 1 || separation == 2, "the separation must be 1 or 2, not ", separation);
  }

  friend bool operator==(const FmmLayout&, const FmmLayout&) = default;
};

}  // namespace cellfmm
