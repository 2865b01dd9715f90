#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "cellfmm/cells/bounds.hpp"
#include "cellfmm/core/instances.hpp"
#include "cellfmm/fmm/cost_model.hpp"
#include "cellfmm/fmm/error_model.hpp"
#include "cellfmm/fmm/layout_choices.hpp"

namespace cellfmm {

/// What the tuner needs to know of a system.
struct TuningInput {
  Box box;          ///< Completed, with the vector of an open axis of unit length.
  Vec3d lengths{};  ///< Of the periodic vectors, or of what the particles span along open ones.
  double particles = 0;
  double density = 0;  ///< Around a typical particle.
  /// The RMS force error allowed, over the mean squared charge.
  double allowed = 0;
  double overhang = 0;    ///< How far charges lie outside their cells, in effect.
  double least_edge = 0;  ///< Of a cell, unless the box is shorter.
  int ranks = 1;
  int spare_orders = 3;  ///< Kept for the correction that follows from measuring the error.
  /// Whether crowded cells will be split, and each sum checked against one of lower order.
  bool self_checking = false;
  /// What else a particle costs the rank that owns it, in the units of `CostModel`.
  double other_work = 0;

  friend bool operator==(const TuningInput&, const TuningInput&) = default;
};

inline namespace CELLFMM_ISA {

/// Finds the cheapest layout whose modelled error is within what is allowed.
template <class Real>
class Tuner {
 public:
  struct Result {
    FmmLayout layout;
    double open_edge = 0;  ///< The edge of a cell along open axes.
    int crowded = 0;       ///< The count above which a cell is better split.
    double cost = std::numeric_limits<double>::infinity();
    double error = std::numeric_limits<double>::infinity();  ///< Modelled, over what is allowed.
  };

  /// Throws if the choices are not valid, or the error is out of reach.
  CELLFMM_ENTRY static Result tune(const TuningInput& input, const LayoutChoices& choices) {
    const int depth = std::clamp(choices.depth.value_or(0), 0, 12);
    choices.applied_to({.cells = Int3{1, 1, 1} * (1 << depth), .order = 1})
        .validate(max_order<Real>);
    Tuner tuner{input, choices};
    for (int d = depth; d <= choices.depth.value_or(10); ++d) {
      if (choices.cells) {
        tuner.try_cells(*choices.cells, d);
        continue;
      }
      const double longest = std::max({input.lengths.x, input.lengths.y, input.lengths.z});
      const double least = std::max(input.least_edge, std::cbrt(4 / input.density));
      // A depth that the user did not ask for must leave a top grid of 2 cells or more.
      if (d > depth && least * (2 << d) > longest) {
        break;
      }
      Int3 previous{};
      std::array<Int3, 2> previous_even{};
      for (double edge = least; previous != Int3{1, 1, 1} * (1 << d); edge *= 1.03) {
        if (const Int3 cells = tuner.cells_for(edge, d); cells != previous) {
          if (tuner.too_coarse(edge)) {
            break;
          }
          tuner.try_cells(previous = cells, d);
          for (const bool up : {false, true}) {
            const Int3 even = tuner.evenly_divided(cells, d, up);
            if (even != cells && even != std::exchange(previous_even[up ? 1 : 0], even)) {
              tuner.try_cells(even, d);
            }
          }
        }
      }
    }
    require(std::isfinite(tuner.best_.cost),
            "no layout of cells reaches the accuracy that was asked for",
            choices.cells ? " with the given cells" : " in this box");
    return tuner.best_;
  }

 private:
  /// Between the distances at which the shells of a cubic lattice lie: 27, 33, 57, 81, 93, 123, 203
  /// and 389 near cells.
  static constexpr std::array near_ratios{
      NearList::default_ratio, 1.22, 1.35, 1.52, 1.68, 1.78, 2.1, 2.6};

  Tuner(const TuningInput& input, const LayoutChoices& choices)
      : input_(input), choices_(choices) {}

  [[nodiscard]] Int3 cells_for(double edge, int depth) const {
    Int3 cells{};
    for (int axis = 0; axis < 3; ++axis) {
      const double top = input_.lengths[axis] / std::ldexp(edge, depth);
      const double whole = input_.box.is_periodic[axis] ? std::round(top) : std::ceil(top);
      cells[axis] = static_cast<int>(std::clamp(whole, 1.0, std::ldexp(1.0, 28 - depth))) << depth;
    }
    return cells;
  }

  [[nodiscard]] Int3 ranks_for(const Int3& cells) const {
    return choices_.ranks.value_or(best_rank_shape(input_.ranks, cells));
  }

  /// A few cells more or fewer, if that gives all ranks the same.
  [[nodiscard]] Int3 evenly_divided(Int3 cells, int depth, bool up) const {
    const Int3 ranks = ranks_for(cells);
    for (int axis = 0; axis < 3; ++axis) {
      const int unit = std::lcm(std::max(ranks[axis], 1), 1 << depth);
      const int even = up ? round_up(cells[axis], unit) : cells[axis] / unit * unit;
      if (10 * std::abs(even - cells[axis]) <= cells[axis] &&
          (!up || input_.lengths[axis] >= even * input_.least_edge)) {
        cells[axis] = even;
      }
    }
    return cells;
  }

  /// Whether the near field alone would cost more than the best layout so far.
  [[nodiscard]] bool too_coarse(double edge) const {
    const double per_cell = std::min(input_.particles, input_.density * std::pow(0.7 * edge, 3));
    return best_.error <= 1 && !input_.self_checking &&
           CostModel<Real>{.per_cell = per_cell}.near_field() * input_.particles / input_.ranks >
               best_.cost;
  }

  /// Cells are as near to cubes as the periodic axes allow. Where there are both kinds of axis, the
  /// edge changes in steps, so that moving particles seldom need new operators.
  [[nodiscard]] double open_edge_for(const Int3& cells) const {
    double least = input_.least_edge;
    double periodic = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const double edge = input_.lengths[axis] / cells[axis];
      periodic *= input_.box.is_periodic[axis] ? edge : 1;
      least = input_.box.is_periodic[axis] ? least : std::max(least, edge);
    }
    if (input_.box.periodic_axes() == 0) {
      return least > 0 ? least : 1;
    }
    periodic = std::pow(periodic, 1.0 / input_.box.periodic_axes());
    return periodic * std::exp2(std::ceil(8 * std::log2(std::max(least / periodic, 1.0))) / 8);
  }

  void try_cells(const Int3& cells, int depth) {
    const double count = static_cast<double>(cells.x) * cells.y * cells.z;
    const double most = choices_.cells ? CellGrid::max_cells : std::max(input_.particles, 0x1p15);
    if (cells / (1 << depth) * (1 << depth) != cells ||
        count > std::min<double>(CellGrid::max_cells, std::max(most, std::pow(8.0, depth)))) {
      return;
    }
    Result trial{choices_.applied_to({cells, depth}), open_edge_for(cells)};
    FmmLayout& layout = trial.layout;
    layout.ranks = ranks_for(cells);
    Box box = input_.box;
    for (int axis = 0; axis < 3; ++axis) {
      box.vectors[axis] *= box.is_periodic[axis] ? 1 : trial.open_edge * cells[axis];
    }
    const CellGrid grid{box, cells};
    const double h = grid.scale();
    CostModel<Real> costs{box.is_periodic, input_.particles,
                          std::min(input_.particles, input_.density * h * h * h), 0,
                          is_rectangular(grid.edges())};
    costs.self_checking = input_.self_checking;
    costs.other_work = input_.other_work;
    const double per_cell = costs.per_cell;
    for (const double ratio :
         std::span{near_ratios}.first(choices_.order ? 1 : near_ratios.size())) {
      layout.near_ratio = ratio;
      if (!NearList::possible(grid.edges(), 1.03 * ratio)) {  // The box may have been rounded.
        return;
      }
      const NearList near = layout.near_list(grid);
      if (std::exchange(costs.near_cells, near.size()) == near.size()) {
        continue;
      }
      // Splitting leaves cells of some tens of particles, however many they had.
      costs.per_cell = input_.self_checking ? std::min(per_cell, 30.0) : per_cell;
      if (best_.error <= 1 && costs.near_field() * input_.particles / input_.ranks > best_.cost) {
        return;
      }
      // Tiny systems in a periodic box still feel all their images.
      const double leaf = input_.self_checking ? std::min(h, std::cbrt(100 / input_.density)) : h;
      const double in_leaf = std::max(std::min(per_cell, input_.density * leaf * leaf * leaf), 1.0);
      const double allowed = input_.allowed * leaf * leaf / std::sqrt(in_leaf);
      const ErrorModel errors{grid.unit_cell(), near, input_.overhang / leaf};
      const int highest = max_order<Real> - input_.spare_orders;
      layout.order = choices_.order.value_or(
          input_.self_checking ? errors.checked_order_for(allowed, input_.particles, highest)
                               : errors.order_for(allowed, highest));
      if (layout.order > 0) {
        costs.per_cell = per_cell;
        trial.error = errors.error(layout.order) / allowed;
        trial.crowded = costs.crowded(layout.order);
        trial.cost = costs.total(layout, choices_.share_top);
        if (std::pair{std::max(trial.error, 1.0), trial.cost} <
            std::pair{std::max(best_.error, 1.0), best_.cost}) {
          best_ = trial;
        }
      }
    }
  }

  TuningInput input_;
  LayoutChoices choices_;
  Result best_;
};

CELLFMM_INSTANCES(Tuner);

}  // namespace CELLFMM_ISA
}  // namespace cellfmm
