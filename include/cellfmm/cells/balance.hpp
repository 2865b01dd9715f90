#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/decomposition.hpp"

namespace cellfmm {

/// The work in each plane of cells, along each axis. It is counted in whole numbers, so that all
/// ranks, and all runs, draw the same conclusions from it.
struct WorkProfile {
  std::array<std::vector<std::int64_t>, 3> planes;

  /// Starts with the same work in every cell.
  void reset(const Int3& cells, std::int64_t per_cell = 0) {
    for (int axis = 0; axis < 3; ++axis) {
      planes[axis].assign(cells[axis], per_cell * (product(cells) / cells[axis]));
    }
  }

  void add(const Int3& cell, std::int64_t work) {
    for (int axis = 0; axis < 3; ++axis) {
      planes[axis][cell[axis]] += work;
    }
  }
};

/// The work of the busiest part.
inline std::int64_t busiest_part(std::span<const std::int64_t> work, std::span<const int> cuts) {
  std::int64_t most = 0;
  for (std::size_t p = 0; p + 1 < cuts.size(); ++p) {
    most = std::max(most, std::reduce(work.begin() + cuts[p], work.begin() + cuts[p + 1]));
  }
  return most;
}

/// Cuts a row of items into `parts`, some perhaps empty, so that the busiest has the least work
/// that is possible. Within that, each cut is as near as can be to where equal parts would end.
inline std::vector<int> cuts_by_work(std::span<const std::int64_t> work, int parts) {
  std::vector<std::int64_t> before(work.size() + 1);
  std::partial_sum(work.begin(), work.end(), before.begin() + 1);
  const auto first_with = [&](std::int64_t total) {
    return static_cast<int>(std::ranges::lower_bound(before, total) - before.begin());
  };
  // The earliest cuts that keep all parts but the first within a limit.
  std::vector<int> cuts(parts + 1, static_cast<int>(work.size()));
  const auto fits = [&](std::int64_t limit) {
    for (int p = parts; p > 0; --p) {
      cuts[p - 1] = first_with(before[cuts[p]] - limit);
    }
    return cuts[0] == 0;
  };
  std::int64_t limit = before.back();
  for (std::int64_t too_low = -1; too_low + 1 < limit;) {
    const std::int64_t middle = std::midpoint(too_low, limit);
    (fits(middle) ? limit : too_low) = middle;
  }
  fits(limit);
  for (int p = 1; p < parts; ++p) {
    const std::int64_t goal = before.back() / parts * p + before.back() % parts * p / parts;
    int cut = first_with(goal);
    cut -= cut > 0 && goal - before[cut - 1] <= before[cut] - goal ? 1 : 0;
    cuts[p] = std::clamp(cut, std::max(cuts[p], cuts[p - 1]),
                         first_with(before[cuts[p - 1]] + limit + 1) - 1);
  }
  return cuts;
}

/// Moves the cuts along each axis where that takes at least `least_gain` of its work off the
/// busiest slab of ranks. The margin keeps cuts from going back and forth.
inline Decomposition balanced(const Decomposition& present, const WorkProfile& work,
                              double least_gain = 0.03) {
  Decomposition::Cuts cuts = present.cuts();
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<std::int64_t>& planes = work.planes[axis];
    require(std::ssize(planes) == present.cells()[axis], "the work was counted on another grid");
    std::vector<int> best = cuts_by_work(planes, present.ranks()[axis]);
    if (static_cast<double>(busiest_part(planes, best)) <
        (1 - least_gain) * static_cast<double>(busiest_part(planes, cuts[axis]))) {
      cuts[axis] = std::move(best);
    }
  }
  return {std::move(cuts), present.periodic()};
}

/// The arrangement of the ranks that suits the work best once the cuts follow it; or `present`, if
/// no other is better by `least_gain`.
inline Int3 balanced_rank_shape(const Int3& present, const WorkProfile& work,
                                double least_gain = 0.05) {
  // The busiest slab's work, in planes as full as the fullest.
  std::map<std::pair<int, int>, double> known;
  const auto thickness = [&](int axis, int parts) {
    const auto [entry, is_new] = known.try_emplace({axis, parts});
    if (const std::vector<std::int64_t>& planes = work.planes[axis]; is_new) {
      entry->second = static_cast<double>(busiest_part(planes, cuts_by_work(planes, parts))) /
                      static_cast<double>(std::max<std::int64_t>(std::ranges::max(planes), 1));
    }
    return entry->second;
  };
  const auto cost = [&](const Int3& shape) {
    return block_cost({thickness(0, shape.x), thickness(1, shape.y), thickness(2, shape.z)});
  };
  const Int3 best = cheapest_rank_shape(static_cast<int>(product(present)), 3, cost);
  return cost(best) < (1 - least_gain) * cost(present) ? best : present;
}

}  // namespace cellfmm
