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

  [[nodiscard]] NearList near_list(const CellGrid& grid) const {
    return {grid.edges(), separation, near_ratio};
  }

  friend bool operator==(const FmmLayout&, const FmmLayout&) = default;
};

}  // namespace cellfmm
