#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/fmm/layout.hpp"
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

  /// The direct sum, for each particle.
  [[nodiscard]] double near_field() const {
    const double partners = per_cell * near_cells / 2;
    return (std::is_same_v<Real, float> ? 17.0 : 19.0) * (partners + 20) + 25.0 * near_cells +
           500.0 * near_cells / (per_cell + 1);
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

  /// Also sets `layout.share_top` to what is quicker.
  double total(FmmLayout& layout) const {
    const Int3 block = largest_block(layout.cells, layout.ranks);
    const auto cells = static_cast<double>(product(layout.cells));
    const double share = static_cast<double>(product(block)) / cells;
    const double occupied = std::min(1.0, 1.5 * particles / (per_cell + 1) / cells);
    const auto ranks = static_cast<double>(product(layout.ranks));
    const double row = coefficient_count(layout.order);
    double cost = particles * share * (near_field() + leaves(layout.order)) +
                  static_cast<double>(product(block + Int3{2, 2, 2})) * (300 + 4 * row);
    for (int level = 1; level <= layout.depth; ++level) {
      const Int3 parents =
          largest_block(layout.cells / (2 << (layout.depth - level)), layout.ranks);
      const auto children = static_cast<double>(8 * product(parents));
      const double halo = static_cast<double>(8 * product(parents + Int3{2, 2, 2})) - children;
      cost += children * occupied * tree_cell(layout.order) + halo * row * (ranks > 1 ? sent : 10) +
              (ranks > 1 ? 3 * latency : 0);
    }
    const Int3 top = layout.cells / (1 << layout.depth);
    const double whole = top_grid_work(top, periodic, layout.order);
    const double collective =
        ranks > 1 ? static_cast<double>(product(top)) * row * sent + latency * std::log2(ranks) : 0;
    const double shared = whole * (0.1 + 0.9 / std::min<double>(ranks, top.z / 2 + 1)) + collective;
    layout.share_top = ranks > 1 && ranks <= most_sharing_ranks && shared < whole;
    return cost + collective + (layout.share_top ? shared : whole);
  }

 private:
  static constexpr double sent = 25;      ///< For each number in a message.
  static constexpr double latency = 1e5;  ///< For each round of messages.
  /// Beyond one node a second collective costs more than this model knows.
  static constexpr double most_sharing_ranks = 16;
};

}  // namespace cellfmm::inline CELLFMM_ISA
