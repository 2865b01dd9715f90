#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/comm/line_exchange.hpp"
#include "cellfmm/fmm/layout.hpp"
#include "cellfmm/fmm/pencil_shares.hpp"
#include "cellfmm/fmm/top_cost.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The time that one evaluation takes on the busiest rank, in FMAs at a core's peak rate in `Real`.
/// The constants are fitted to the kernel benchmarks. They are fixed, and nothing is timed at run
/// time, so that the same input always gives the same layout.
template <class Real>
struct CostModel {
  Periodicity periodic{};
  double particles = 0;  ///< On all ranks.
  double per_cell = 0;   ///< The mean number in a particle's own cell.
  int near_cells = 27;
  bool rectangular = true;

  /// Whether crowded cells are split, and the far field is summed again with two degrees fewer.
  bool self_checking = false;
  double other_work = 0;  ///< For each particle. It counts where blocks are uneven.

  /// Above this many particles, a top grid alone is usually checked without a second M2L.
  static constexpr double many = 10000;

  /// The direct sum, for each particle.
  [[nodiscard]] double near_field() const {
    return pair * per_cell * near_cells / 2 + 300 + near_cells * (15 + 200 / (per_cell + 1));
  }

  /// P2M and L2P, for each particle.
  [[nodiscard]] double leaves(int order) const {
    return coefficient_count(order) * (9.5 + 60 / (per_cell + 1)) + 200;
  }

  /// M2M, M2L and L2L, for each cell.
  [[nodiscard]] double tree_cell(int order) const {
    const double size = coefficient_count(order);
    // Only the innermost of the parent's near cells need the full order.
    const double products = 26 * std::pow(near_cells / 27.0, 0.8) * (rectangular ? 1 : 2.6);
    return products * size * (size + 20) + 2.5 * size * size;
  }

  /// The count at which a cell's pairs cost as much as the operators of eight children would. It is
  /// lowered a little, as clustered charges have large forces and so end up with a lower order.
  [[nodiscard]] int crowded(int order) const {
    const double children = 8 * with_check(order, [&](int p) { return tree_cell(p); });
    return static_cast<int>(0.8 * std::sqrt(children / (pair * near_cells / 2 * 7 / 8))) + 8;
  }

  /// Also sets `layout.share_top`: to `share_top` if that is given, or else to what is quicker.
  double total(FmmLayout& layout, std::optional<bool> share_top = {}) const {
    const Int3 block = largest_block(layout.cells, layout.ranks);
    const auto cells = static_cast<double>(product(layout.cells));
    const double occupied = std::min(1.0, 1.5 * particles / (per_cell + 1) / cells);
    // Where most cells are empty, the busiest rank may have all that are not.
    const double share =
        std::min(1.0, static_cast<double>(product(block)) / cells / std::sqrt(occupied));
    const auto ranks = static_cast<double>(product(layout.ranks));
    const double row = coefficient_count(layout.order);
    const double cell = with_check(layout.order, [&](int p) { return tree_cell(p); });
    const auto with_halo = [&](const Int3& own, const Int3& all, int width) {
      double count = 1;
      for (int axis = 0; axis < 3; ++axis) {
        count *=
            std::min(own[axis] + 2 * width, periodic[axis] ? 2 * width + all[axis] : all[axis]);
      }
      return count;
    };
    const double extent = with_halo(block, layout.cells, near_cells > 27 ? 2 : 1);
    double cost = extent * (self_checking ? 1500 + 12 * row : 300 + 4 * row);

    CostModel leaf = *this;
    double each = other_work;
    if (self_checking && per_cell > crowded(layout.order)) {
      leaf.per_cell = 0.45 * crowded(layout.order);
      each += 1.6 * cell / leaf.per_cell + 150 * std::log2(per_cell / leaf.per_cell);
      cost += particles * std::min(extent / cells / occupied, 27.0) * leaf.leaves(layout.order) / 3;
    }
    each += leaf.near_field() + with_check(layout.order, [&](int p) { return leaf.leaves(p); });
    cost += particles * share * each;

    for (int level = 1; level <= layout.depth; ++level) {
      const int width = 2 << (layout.depth - level);
      const Int3 all = layout.cells / width;
      const auto [parents, rounds, sharing] = load_of_level(layout, width);
      const auto children = static_cast<double>(8 * product(parents));
      const double halo = 8 * with_halo(parents, all, 1) - children;
      cost += (children * occupied + (level == 1 ? 20 : 0)) * cell +
              halo * row * (10 + (sent - 10) * sharing) + rounds * latency;
    }
    const Int3 top = layout.cells / (1 << layout.depth);
    const bool once = layout.depth == 0 && leaf.per_cell == per_cell && particles > many;
    const auto top_work = [&](const Int3& sharing) {
      const auto work = [&](int p) { return top_grid_work(top, periodic, p, sharing); };
      return once ? work(layout.order) : with_check(layout.order, work);
    };
    const double alone = top_work({1, 1, 1});
    const double whole = alone + (ranks > 1 ? static_cast<double>(product(top)) * row * sent +
                                                  latency * std::log2(ranks)
                                            : 0);
    // Each rank makes the tables of open axes from a sum over the whole grid.
    const double set_up = periodic[0] && periodic[1] ? 0 : alone / 100;
    const double shared = top_work(layout.ranks) + set_up +
                          (once || !self_checking ? 2 : 3) * transposes(top, layout.ranks, row);
    layout.share_top = ranks > 1 && share_top.value_or(shared < whole);
    return cost + (layout.share_top ? shared : whole);
  }

 private:
  /// Of the busiest rank, on a level of the tree.
  struct LevelLoad {
    Int3 parents{};      ///< Those that straddle ranks are computed by each.
    int rounds = 0;      ///< Of messages.
    double sharing = 0;  ///< How many messages a link carries: ranks talk to those a cell away.
  };

  /// `width` is that of a parent, in leaves.
  static LevelLoad load_of_level(const FmmLayout& layout, int width) {
    LevelLoad load;
    for (int axis = 0; axis < 3; ++axis) {
      const int ranks = layout.ranks[axis];
      for (int p = 0; p < ranks; ++p) {
        const Range owned = Worker{p, ranks}.share(layout.cells[axis]);
        load.parents[axis] =
            std::max(load.parents[axis], (owned.end + width - 1) / width - owned.begin / width);
      }
      if (ranks > 1) {
        const double ranks_in_child = 0.5 * width * ranks / layout.cells[axis];
        load.rounds += ranks_in_child > 0.5 ? 3 : 1;
        load.sharing = std::max({load.sharing, ranks_in_child, 1.0});
      }
    }
    return load;
  }

  /// The exchanges that take a shared top grid from cells to waves, or back.
  [[nodiscard]] double transposes(const Int3& top, const Int3& ranks, double row) const {
    double numbers = static_cast<double>(product(largest_block(top, ranks))) * row;
    double cost = ranks.x > 1 ? 2 * numbers * copied : 0;  // Into slices, and out of them.
    for (const int axis : detail::PencilShares::axes) {
      const double part = numbers / std::min(ranks[axis], 3);  // In one message.
      for (int k = 0, far = 1; k < detail::LineExchange::rounds(ranks[axis]); ++k, far *= 3) {
        cost += 2 * latency + part * (far * sent + 2 * copied);  // All wait for the slowest.
      }
      numbers *= periodic[axis] ? 1 : 1.6;  // Padding, on the way.
    }
    return cost;
  }

  template <class Cost>
  [[nodiscard]] double with_check(int order, const Cost& cost) const {
    return cost(order) + (self_checking && order > 2 ? cost(order - 2) : 0);
  }

  static constexpr double pair = std::is_same_v<Real, float> ? 20 : 26;
  static constexpr double sent = 25;      ///< For each number in a message.
  static constexpr double latency = 1e5;  ///< For each round of messages.
  static constexpr double copied = 8;     ///< For each number that is copied out of cache.
};

}  // namespace cellfmm::inline CELLFMM_ISA
