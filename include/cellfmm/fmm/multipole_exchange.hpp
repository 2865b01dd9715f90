#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "cellfmm/comm/halo_exchanger.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm {

/// The halo exchanges of a tree's levels. M2M needs a level's halo only if a parent straddles
/// ranks, so all the levels up to the first where one does share their messages.
class MultipoleExchange {
 public:
  /// `reach` is that of the near list.
  MultipoleExchange(const ProcessGrid<3>& ranks, const Decomposition& decomposition, int depth,
                    const Int3& reach)
      : extents_(depth + 1), halos_(depth + 1) {
    const CellBox block = decomposition.block(ranks.coordinates());
    for (int axis = 0; axis < 3; ++axis) {
      extents_[0].set(axis, cover(block.along(axis), 1 << depth));
    }
    std::vector<Sweeps> waiting;
    for (int level = depth; level > 0; --level) {
      const int width = 1 << (depth - level);
      waiting.insert(waiting.begin(), multipole_sweeps(decomposition, width, reach));
      extents_[level] = SweepPlan{waiting.front(), ranks.coordinates()}.extent;
      if (level == 1 || straddles(decomposition, 2 * width)) {
        halos_[level].emplace(ranks, std::span<const Sweeps>{waiting});
        waiting.clear();
      }
    }
  }

  /// The cells that each level stores; the top's have no halo.
  [[nodiscard]] const std::vector<CellBox>& extents() const { return extents_; }

  /// To be called for each level from the deepest to 1, before its M2M. `rows` starts with that
  /// level's extent, and the deeper ones follow. Collective.
  template <class Real>
  void before_m2m(int level, std::span<Real> rows, std::ptrdiff_t stride) {
    if (std::optional<HaloExchanger>& halo = halos_[level]) {
      halo->gather_rows(rows, stride);
    }
  }

 private:
  static bool straddles(const Decomposition& decomposition, int width) {
    return std::ranges::any_of(decomposition.cuts(), [&](const std::vector<int>& cuts) {
      return std::ranges::any_of(cuts, [&](int cut) { return cut % width != 0; });
    });
  }

  std::vector<CellBox> extents_;
  std::vector<std::optional<HaloExchanger>> halos_;  ///< By the highest level that each serves.
};

}  // namespace cellfmm
