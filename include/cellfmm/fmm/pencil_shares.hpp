#pragma once

#include <array>
#include <cstddef>

#include "cellfmm/fmm/tree_plan.hpp"
#include "cellfmm/fmm/wave_lines.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Which rank has what on one pass of a DFT that ranks share, from their cells to their
/// `WaveLines` or back.
///
/// Four exchanges, each along lines of ranks, make one index whole and share out another:
///
///     along   makes whole   shares out                               and then
///     x       x             slices: batches of columns of one z      the DFT along x
///     y       y             k_x                                      the DFT along y
///     x       the slices    the lines of those k_x
///     z       z             those lines again
///
/// The way back takes them in reverse.
struct PencilShares {
  static constexpr std::array axes{0, 1, 0, 2};  ///< Of the exchanges.

  const Decomposition& decomposition;
  int coarsening;  ///< The width of a cell of the grid, in those of the decomposition.
  Int3 here;
  WaveLines waves;
  bool forward = true;
  int columns = 0;  ///< Of a cell's row.
  int width = 1;    ///< Of a slice.

  [[nodiscard]] int positions(int axis) const { return decomposition.ranks()[axis]; }

  /// The cells along an axis that the ranks at a position bring, or on the way back want.
  [[nodiscard]] Range cells(int axis, int position) const {
    const Range owned = decomposition.owned(axis, position);
    return forward ? led(owned, coarsening) : cover(owned, coarsening);
  }
  [[nodiscard]] Range cells(int axis) const { return cells(axis, here[axis]); }

  // These are by position on the lines of ranks through this one.
  [[nodiscard]] Range slices(int x) const {
    return part_of({0, cells(2).size() * columns / width}, 0, x);
  }
  [[nodiscard]] std::ptrdiff_t slice_columns(int x) const {
    return std::ptrdiff_t{width} * slices(x).size();
  }
  [[nodiscard]] Range planes(int y) const { return part_of({0, waves.planes()}, 1, y); }
  [[nodiscard]] Range lines(int x) const { return part_of(waves.of_planes(planes(here.y)), 0, x); }
  [[nodiscard]] Range last_lines(int z) const { return part_of(lines(here.x), 2, z); }

  /// Of the block between position c on the cells' side of an exchange and w on the waves'. A part
  /// is real or imaginary.
  [[nodiscard]] std::ptrdiff_t block_size(int exchange, int c, int w) const {
    switch (exchange) {
      case 0:  // By x, y and slice.
        return slice_columns(w) * cells(1).size() * cells(0, c).size();
      case 1:  // By k_x, y, part and slice.
        return 2 * slice_columns(here.x) * cells(1, c).size() * planes(w).size();
      case 2:  // By line, part and slice.
        return 2 * slice_columns(c) * lines(w).size();
      default:  // By line, z, part and column.
        return std::ptrdiff_t{2} * columns * cells(2, c).size() * last_lines(w).size();
    }
  }

  [[nodiscard]] Range part_of(Range whole, int axis, int position) const {
    const Range part = Worker{position, positions(axis)}.share(whole.size());
    return {whole.begin + part.begin, whole.begin + part.end};
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
