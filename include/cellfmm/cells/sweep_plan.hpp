#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "cellfmm/cells/decomposition.hpp"

namespace cellfmm {

/// A number of cells along each axis, or one number for all three.
struct Widths : Int3 {
  constexpr Widths(int all = 0) : Int3{all, all, all} {}  // NOLINT(*-explicit-*)
  constexpr Widths(const Int3& each) : Int3{each} {}      // NOLINT(*-explicit-*)
  constexpr Widths(int wx, int wy, int wz) : Int3{wx, wy, wz} {}
};

struct HaloWidths {
  Widths below;
  Widths above;
};

/// How cells pass from rank to rank along one axis, hop by hop, until each has what it needs.
class AxisSweeps {
 public:
  /// What the ranks at one position along the axis start with, and what they must end with.
  struct Demand {
    Range held;    ///< May be empty, and may overlap the neighbours'. Both ends rise with position.
    Range needed;  ///< Around `held`. Beyond the grid lie periodic images, or nothing.
  };

  struct Hop {
    int from;
    int to;
    Range cells;  ///< As the receiver counts them.
    int shift;    ///< The sender's coordinate plus this is the receiver's.
    int side;     ///< Which halo of the receiver it fills: 0 below, 1 above.
  };

  AxisSweeps() = default;

  AxisSweeps(std::vector<Demand> demands, int cells, bool periodic) : demands_(std::move(demands)) {
    for (Demand& d : demands_) {
      d.needed = d.held.empty() ? d.held : hull(d.needed, d.held);
      if (!periodic) {
        d.needed = {std::max(d.needed.begin, 0), std::min(d.needed.end, cells)};
      }
    }
    // The halo above is the halo below of the mirrored axis.
    for (int side = 0; side < 2; ++side) {
      fill_below(cells, side);
      std::reverse(demands_.begin(), demands_.end());
      for (Demand& d : demands_) {
        d = {mirrored(d.held, cells), mirrored(d.needed, cells)};
      }
    }
  }

  /// `needed` has grown here by whatever a position only passes on.
  [[nodiscard]] const Demand& at(int position) const { return demands_[position]; }
  [[nodiscard]] int positions() const { return static_cast<int>(demands_.size()); }

  /// The hops of one round can all travel at once.
  [[nodiscard]] const std::vector<std::vector<Hop>>& rounds() const { return rounds_; }

 private:
  struct Link {
    int from;
    int to;
    int shift;
  };

  static Range mirrored(Range r, int cells) { return {cells - r.end, cells - r.begin}; }

  /// Joins each position to one that holds the cell just below its own. Where several share that
  /// cell, they are taken in turn, which pairs ranks that are one such cell apart.
  [[nodiscard]] std::vector<Link> links_from_below(int cells) const {
    std::vector<std::vector<int>> holders(cells);
    for (int p = 0; p < positions(); ++p) {
      for (int c = at(p).held.begin; c < at(p).held.end; ++c) {
        holders[c].push_back(p);
      }
    }
    std::vector<Link> links;
    std::vector<std::size_t> turn(cells);
    for (int p = 0; p < positions(); ++p) {
      if (!at(p).held.empty()) {
        const int c = floor_mod(at(p).held.begin - 1, cells);
        require(!holders[c].empty(), "no rank holds cell ", c);
        links.push_back({holders[c][turn[c]++ % holders[c].size()], p, at(p).held.begin - 1 - c});
      }
    }
    return links;
  }

  void fill_below(int cells, int side) {
    const std::vector<Link> links = links_from_below(cells);
    for (bool grew = true; grew;) {
      grew = false;
      for (const Link& link : links) {
        int& begin = demands_[link.from].needed.begin;
        if (const int relayed = at(link.to).needed.begin - link.shift; relayed < begin) {
          begin = relayed;
          grew = true;
        }
      }
    }
    std::vector<int> lowest;
    for (const Demand& d : demands_) {
      lowest.push_back(d.held.begin);
    }
    for (std::size_t round = 0;; ++round) {
      const std::vector<int> before = lowest;
      for (const auto& [from, to, shift] : links) {
        const Range range{std::max(at(to).needed.begin, before[from] + shift), before[to]};
        if (!range.empty()) {
          lowest[to] = range.begin;
          rounds_.resize(std::max(rounds_.size(), round + 1));
          const int last = positions() - 1;
          rounds_[round].push_back(
              side == 0 ? Hop{from, to, range, shift, side}
                        : Hop{last - from, last - to, mirrored(range, cells), -shift, side});
        }
      }
      if (lowest == before) {
        return;
      }
    }
  }

  std::vector<Demand> demands_;
  std::vector<std::vector<Hop>> rounds_;
};

using Sweeps = std::array<AxisSweeps, 3>;

/// The sweeps of a decomposition. `demand(axis, owned)` gives the `AxisSweeps::Demand` of the ranks
/// that own that range, in a grid that is `coarsening` times coarser.
template <class Demand>
Sweeps make_sweeps(const Decomposition& decomposition, int coarsening, const Demand& demand) {
  Sweeps sweeps;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<AxisSweeps::Demand> demands(decomposition.ranks()[axis]);
    for (int p = 0; p < std::ssize(demands); ++p) {
      demands[p] = demand(axis, decomposition.owned(axis, p));
    }
    sweeps[axis] = {std::move(demands), decomposition.cells()[axis] / coarsening,
                    decomposition.periodic()[axis]};
  }
  return sweeps;
}

/// The sweeps that give every block a halo of the same widths.
inline Sweeps make_sweeps(const Decomposition& decomposition, const HaloWidths& widths) {
  return make_sweeps(decomposition, 1, [&](int axis, Range owned) {
    require(widths.below[axis] >= 0 && widths.above[axis] >= 0, "a halo width is negative");
    return AxisSweeps::Demand{owned,
                              {owned.begin - widths.below[axis], owned.end + widths.above[axis]}};
  });
}

/// One rank's part in the sweeps along x, then y, then z. Each sweep forwards what the earlier ones
/// brought, so edges and corners need no messages of their own. Plain data, with no MPI in it.
struct SweepPlan {
  struct Transfer {
    Int3 peer;  ///< Position in the grid of ranks; may be the rank's own.
    int side;   ///< Tells apart two transfers between the same ranks.
    CellBox cells;
  };

  /// Stage k of every rank matches stage k of its peers.
  struct Stage {
    int axis = 0;
    std::vector<Transfer> sends;
    std::vector<Transfer> receives;
  };

  SweepPlan() = default;

  SweepPlan(const Sweeps& sweeps, const Int3& position) {
    for (int axis = 0; axis < 3; ++axis) {
      block.set(axis, sweeps[axis].at(position[axis]).held);
      extent.set(axis, sweeps[axis].at(position[axis]).needed);
    }
    CellBox filled = block;
    for (int axis = 0; axis < 3; ++axis) {
      const auto transfer = [&](int other, int side, Range cells) {
        Transfer t{position, side, filled};
        t.peer[axis] = other;
        t.cells.set(axis, cells);
        return t;
      };
      for (const std::vector<AxisSweeps::Hop>& round : sweeps[axis].rounds()) {
        Stage& stage = stages.emplace_back();
        stage.axis = axis;
        for (const auto& [from, to, cells, shift, side] : round) {
          if (from == position[axis] && !block.empty()) {
            stage.sends.push_back(transfer(to, side, {cells.begin - shift, cells.end - shift}));
          }
          if (to == position[axis] && !block.empty()) {
            stage.receives.push_back(transfer(from, side, cells));
          }
        }
      }
      filled.set(axis, extent.along(axis));
    }
  }

  CellBox block;   ///< The cells that the rank starts with.
  CellBox extent;  ///< The block and its halo.
  std::vector<Stage> stages;
};

}  // namespace cellfmm
