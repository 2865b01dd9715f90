#pragma once

#include <optional>
#include <string>

#include "cellfmm/fmm/layout.hpp"

namespace cellfmm {

/// The parts of an `FmmLayout` that the user fixes. The tuner chooses the rest. With the order
/// fixed, the error is whatever the best layout of that order gives.
struct LayoutChoices {
  std::optional<Int3> cells{};
  std::optional<int> depth{};
  std::optional<int> order{};
  std::optional<int> separation{};
  std::optional<Int3> ranks{};
  std::optional<CrossRank> cross_rank{};
  std::optional<bool> share_top{};

  /// `layout`, with what is fixed here put in.
  [[nodiscard]] FmmLayout applied_to(FmmLayout layout) const {
    layout.cells = cells.value_or(layout.cells);
    layout.depth = depth.value_or(layout.depth);
    layout.order = order.value_or(layout.order);
    layout.separation = separation.value_or(layout.separation);
    layout.ranks = ranks.value_or(layout.ranks);
    layout.cross_rank = cross_rank.value_or(layout.cross_rank);
    layout.share_top = share_top.value_or(layout.share_top);
    return layout;
  }

  /// For comparing between ranks.
  [[nodiscard]] std::string text() const {
    const FmmLayout l = applied_to({{0, 0, 0}, -1, -1, -1, 0, {0, 0, 0}});
    return message(l.cells, ' ', l.depth, ' ', l.order, ' ', l.separation, ' ', l.ranks, ' ',
                   static_cast<int>(l.cross_rank),
                   !share_top   ? ""
                   : *share_top ? " shared"
                                : " whole");
  }
};

}  // namespace cellfmm
