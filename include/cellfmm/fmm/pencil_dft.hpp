#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

#include "cellfmm/comm/line_exchange.hpp"
#include "cellfmm/core/timers.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/fmm/top_sums.hpp"
#include "cellfmm/fmm/tree_plan.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// `GridDft` for a grid that is spread over the ranks: between their blocks of cells and their
/// shares of the `WaveLines`. No rank holds more than its share at any stage.
///
/// Four exchanges, each along lines of ranks, make one index whole and share out another:
///
///     along   makes whole   shares out                               and then
///     x       x             slices: batches of columns of one z      the DFT along x
///     y       y             k_x                                      the DFT along y
///     x       the slices    the lines of those k_x
///     z       z             those lines again
///
/// The way back takes them in reverse. The transforms read and write the messages in place.
template <class Real>
class PencilDft {
 public:
  /// A cell of the grid is `coarsening` cells of the decomposition wide.
  PencilDft(const ProcessGrid<3>& ranks, const Decomposition& decomposition,
            const Periodicity& periodic, int coarsening)
      : ranks_(ranks),
        here_(ranks.coordinates()),
        decomposition_(decomposition),
        coarsening_(coarsening),
        waves_(WaveLines::of(decomposition.cells() / coarsening, periodic)),
        dfts_(convolution_axes(decomposition.cells() / coarsening, periodic)) {}

  /// This rank's, whatever the cuts.
  [[nodiscard]] Range lines() const { return lines_at(here_.x, here_.z); }

  void move_cuts(const Decomposition& decomposition) { decomposition_ = decomposition; }

  /// Transforms the cells that this rank leads, from the rows of `held`, and joins all ranks'
  /// `sums`. The result lasts until the next call. Collective.
  void forward(const CellBox& held, simd::MatrixView<const Real> rows, int columns, TopSums& sums,
               Timers& timers) {
    const Pass pass{true, columns, &sums, timers};
    Stage x = lay_out_x(pass, exchanges_[0]);
    for_slices(x, held, [&](Real* slice, int row, int first, int count) {
      std::copy_n(rows.row(row) + first, count, slice);
    });
    run(pass, x);
    Stage y = lay_out_y(pass, exchanges_[1]);
    along_x(x, y,
            [&](auto cells, auto waves, auto... rest) { dfts_.forward_x(cells, waves, rest...); });
    run(pass, y);
    Stage slices = lay_out_slices(pass, exchanges_[0]);
    along_y(y, slices,
            [&](auto cells, auto waves, auto... rest) { dfts_.forward_y(cells, waves, rest...); });
    run(pass, slices);
    Stage z = lay_out_z(pass, exchanges_[2]);
    join_slices(slices, z);
    run(pass, z);
    transformed_columns_ = columns;
    place_rows_along_z(z, transformed_);
  }

  /// What `forward` has left, for `TopLines`.
  [[nodiscard]] LineView<const Real> transformed() {
    return transformed_.view(exchanges_[2].data(), transformed_columns_);
  }

  /// Calls `fill(view)` for this rank's lines, and transforms them into the rows of `held`, the
  /// cells that cover its block. Their padding becomes zero. Collective.
  template <class Fill>
  void inverse(const CellBox& held, simd::MatrixView<Real> rows, int columns, Timers& timers,
               const Fill& fill) {
    const Pass pass{false, columns, nullptr, timers};
    Stage z = lay_out_z(pass, exchanges_[1]);
    place_rows_along_z(z, cell_rows_);
    fill(cell_rows_.view(z.exchange.data(), columns));
    cell_rows_.repeat_shared(z.exchange.data(), lines().size(), 2 * columns);
    run(pass, z);
    Stage slices = lay_out_slices(pass, exchanges_[0]);
    join_slices(slices, z);
    run(pass, slices);
    Stage y = lay_out_y(pass, exchanges_[1]);
    along_y(y, slices,
            [&](auto cells, auto waves, auto... rest) { dfts_.inverse_y(waves, cells, rest...); });
    run(pass, y);
    Stage x = lay_out_x(pass, exchanges_[0]);
    along_x(x, y,
            [&](auto cells, auto waves, auto... rest) { dfts_.inverse_x(waves, cells, rest...); });
    run(pass, x);
    for_slices(x, held, [&](const Real* slice, int row, int first, int count) {
      Real* end = std::copy_n(slice, count, rows.row(row) + first);
      std::fill(end, first + count == columns ? rows.row(row + 1) : end, Real{0});
    });
  }

 private:
  using Exchange = LineExchange<Real>;
  static constexpr int width = simd::width<Real>;

  struct Pass {
    bool forward;
    int columns;
    TopSums* sums;
    Timers& timers;
  };

  /// An exchange. On one side of it a rank is nearer to the cells, and on the other to the waves.
  struct Stage {
    Exchange& exchange;
    int axis;
    bool forward;
    int columns;
    std::size_t header;  ///< Before each block, for the sums.

    /// On the side of the cells, where the block that is shared with a position starts.
    [[nodiscard]] std::size_t cell_side(int position) const {
      return header + (forward ? exchange.outgoing(position) : exchange.incoming(position));
    }
    [[nodiscard]] std::size_t wave_side(int position) const {
      return header + (forward ? exchange.incoming(position) : exchange.outgoing(position));
    }
  };

  /// Where the rows of a line are, in the blocks of an exchange.
  struct Rows {
    std::vector<RowPlace> places;
    /// On the way back, a cell that several ranks share goes to each of them.
    std::vector<std::pair<RowPlace, RowPlace>> repeats;

    /// `range_at(position)` has the rows of a block, and `place(position, k)` finds its kth.
    template <class RangeAt, class Place>
    void assign(int positions, const RangeAt& range_at, const Place& place) {
      places.clear();
      repeats.clear();
      int next = -1;
      for (int position = 0; position < positions; ++position) {
        const Range range = range_at(position);
        for (int row = range.begin; row < range.end; ++row) {
          if (row < next) {
            repeats.emplace_back(places.back(), place(position, row - range.begin));
          } else {
            places.push_back(place(position, row - range.begin));
            next = row + 1;
          }
        }
      }
    }

    [[nodiscard]] LineView<Real> view(Real* data, int imag) const {
      return {data, 0, {0, static_cast<int>(places.size())}, imag, places.data()};
    }

    void repeat_shared(Real* data, int items, int count) const {
      for (const auto& [from, to] : repeats) {
        for (int item = 0; item < items; ++item) {
          std::copy_n(data + from.of(item), count, data + to.of(item));
        }
      }
    }
  };

  static Range part_of(Range whole, int position, int positions) {
    const Range part = Worker{position, positions}.share(whole.size());
    return {whole.begin + part.begin, whole.begin + part.end};
  }

  [[nodiscard]] int positions(int axis) const { return ranks_.shape()[axis]; }

  /// The cells along an axis that the ranks at a position bring, or on the way back want.
  [[nodiscard]] Range cells_at(bool forward, int axis, int position) const {
    const Range owned = decomposition_.owned(axis, position);
    return forward ? led(owned, coarsening_) : cover(owned, coarsening_);
  }
  [[nodiscard]] Range own_cells(bool forward, int axis) const {
    return cells_at(forward, axis, here_[axis]);
  }
  [[nodiscard]] Range slices_at(bool forward, int columns, int x) const {
    return part_of({0, own_cells(forward, 2).size() * columns / width}, x, positions(0));
  }
  [[nodiscard]] std::ptrdiff_t slice_columns(bool forward, int columns, int x) const {
    return slices_at(forward, columns, x).size() * width;
  }
  [[nodiscard]] Range planes_at(int y) const {
    return part_of({0, waves_.planes()}, y, positions(1));
  }
  [[nodiscard]] Range lines_at(int x) const {
    return part_of(waves_.of_planes(planes_at(here_.y)), x, positions(0));
  }
  [[nodiscard]] Range lines_at(int x, int z) const { return part_of(lines_at(x), z, positions(2)); }

  /// `size(c, w)` is that of the block between position c on the cells' side and w on the waves'.
  template <class Size>
  Stage lay_out(const Pass& pass, Exchange& exchange, int axis, bool with_sums, const Size& size) {
    static_assert(sizeof(TopSums) <= alignment);
    const std::size_t header = pass.forward && with_sums ? line_size<Real> : 0;
    exchange.lay_out(ranks_, axis, [&](int from, int to) {
      return header + (pass.forward ? size(from, to) : size(to, from));
    });
    return {exchange, axis, pass.forward, pass.columns, header};
  }

  /// Blocks by x, y and slice.
  Stage lay_out_x(const Pass& p, Exchange& exchange) {
    return lay_out(p, exchange, 0, true, [&](int c, int w) {
      return slice_columns(p.forward, p.columns, w) * own_cells(p.forward, 1).size() *
             cells_at(p.forward, 0, c).size();
    });
  }

  /// Blocks by k_x, y, real or imaginary part, and slice.
  Stage lay_out_y(const Pass& p, Exchange& exchange) {
    return lay_out(p, exchange, 1, true, [&](int c, int w) {
      return 2 * slice_columns(p.forward, p.columns, here_.x) * cells_at(p.forward, 1, c).size() *
             planes_at(w).size();
    });
  }

  /// Blocks by line, part and slice.
  Stage lay_out_slices(const Pass& p, Exchange& exchange) {
    return lay_out(p, exchange, 0, false, [&](int c, int w) {
      return 2 * slice_columns(p.forward, p.columns, c) * lines_at(w).size();
    });
  }

  /// Blocks by line, z, part and column.
  Stage lay_out_z(const Pass& p, Exchange& exchange) {
    return lay_out(p, exchange, 2, true, [&](int c, int w) {
      return std::ptrdiff_t{2} * p.columns * cells_at(p.forward, 2, c).size() *
             lines_at(here_.x, w).size();
    });
  }

  void run(const Pass& pass, Stage& stage) {
    Real* const data = stage.exchange.data();
    const int n = stage.header > 0 ? positions(stage.axis) : 0;
    for (int position = 0; position < n; ++position) {
      std::memcpy(data + stage.exchange.outgoing(position), pass.sums, sizeof(TopSums));
    }
    pass.timers.time("multipole exchange", [&] { stage.exchange.run(ranks_); });
    for (int position = 0; position < n; ++position) {  // The same order on every rank.
      TopSums part;
      std::memcpy(static_cast<void*>(&part), data + stage.exchange.incoming(position), sizeof part);
      *pass.sums = position == 0 ? part : pass.sums->joined(part);
    }
  }

  /// Calls `copy(slices in a block, row of held, first column, columns)` for this rank's cells.
  template <class Copy>
  void for_slices(Stage& x, const CellBox& held, const Copy& copy) {
    const Range xs = own_cells(x.forward, 0);
    const Range ys = own_cells(x.forward, 1);
    const int z0 = own_cells(x.forward, 2).begin;
    parallel([&](Worker thread) {
      const Range mine = thread.share(std::int64_t{xs.size()} * ys.size());
      for (int position = 0; position < positions(0); ++position) {
        const Range slices = slices_at(x.forward, x.columns, position);
        Real* block = x.exchange.data() + x.cell_side(position) +
                      std::ptrdiff_t{mine.begin} * slices.size() * width;
        for (int k = mine.begin; k < mine.end; ++k) {
          for_runs(slices, x.columns, width, [&](int z, int first, int count) {
            copy(block, held.index({xs.begin + k / ys.size(), ys.begin + k % ys.size(), z0 + z}),
                 first, count);
            block += count;
          });
        }
      }
    });
  }

  /// Calls `transform(cells, waves, columns, scratch)` for pieces of `items` lines.
  template <class Views, class Transform>
  void transform_all(int items, int columns, const Views& views, const Transform& transform) {
    scratch_.resize(std::max<std::size_t>(scratch_.size(), thread_count()));
    for (AlignedVector<Real>& scratch : scratch_) {
      scratch.resize(dfts_.scratch_size());
    }
    parallel([&](Worker thread) {
      for_runs(thread.share(items * (columns / width)), columns, width,
               [&](int item, int first, int count) {
                 const auto [cells, waves] = views(item);
                 transform(cells.from_column(first), waves.from_column(first), count,
                           scratch_[thread.index].data());
               });
    });
  }

  template <class Transform>
  void along_x(Stage& x, Stage& y, const Transform& transform) {
    const std::ptrdiff_t m = slice_columns(x.forward, x.columns, here_.x);
    const int ny = own_cells(x.forward, 1).size();
    cell_rows_.assign(
        positions(0), [&](int p) { return cells_at(x.forward, 0, p); },
        [&](int p, int k) { return RowPlace(x.wave_side(p) + k * m * ny, m); });
    wave_rows_.assign(
        positions(1), [&](int p) { return planes_at(p); },
        [&](int p, int k) { return RowPlace(y.cell_side(p) + 2 * m * ny * k, 2 * m); });
    const auto views = [&](int item) {
      return std::pair{cell_rows_.view(x.exchange.data(), 0).at(item),
                       wave_rows_.view(y.exchange.data(), m).at(item)};
    };
    transform_all(ny, m, views, transform);
    cell_rows_.repeat_shared(x.exchange.data(), ny, m);
  }

  template <class Transform>
  void along_y(Stage& y, Stage& slices, const Transform& transform) {
    const std::ptrdiff_t m = slice_columns(y.forward, y.columns, here_.x);
    const Range planes = planes_at(here_.y);
    const auto ys = [&](int p) { return cells_at(y.forward, 1, p); };
    cell_rows_.assign(positions(1), ys, [&](int p, int k) {
      return RowPlace(y.wave_side(p) + 2 * m * k, 2 * m * ys(p).size());
    });
    wave_rows_.assign(
        positions(0), [&](int p) { return lines_at(p); },
        [&](int p, int k) { return RowPlace(slices.cell_side(p) + 2 * m * k, 0); });
    const auto views = [&](int item) {
      LineView<Real> waves = wave_rows_.view(slices.exchange.data(), m);
      waves.places += waves_.of_planes({planes.begin, planes.begin + item}).size();
      waves.present.end = waves_.of_plane(planes.begin + item).size();
      return std::pair{cell_rows_.view(y.exchange.data(), m).at(item), waves};
    };
    transform_all(planes.size(), m, views, transform);
    cell_rows_.repeat_shared(y.exchange.data(), planes.size(), 2 * m);
  }

  /// Copies between the slices of the lines and their whole rows, whichever way the pass goes.
  void join_slices(Stage& slices, Stage& z) {
    const std::ptrdiff_t row = 2 * z.columns;
    const std::ptrdiff_t whole = row * own_cells(z.forward, 2).size();
    wave_rows_.assign(
        positions(2), [&](int p) { return lines_at(here_.x, p); },
        [&](int p, int k) { return RowPlace(z.cell_side(p) + k * whole, row); });
    parallel([&](Worker thread) {
      const Range mine = thread.share(lines_at(here_.x).size());
      for (int position = 0; position < positions(0); ++position) {
        const Range share = slices_at(z.forward, z.columns, position);
        Real* part = slices.exchange.data() + slices.wave_side(position) +
                     std::ptrdiff_t{2} * mine.begin * share.size() * width;
        for (int k = 2 * mine.begin; k < 2 * mine.end; ++k) {
          for_runs(share, z.columns, width, [&](int cell, int first, int count) {
            Real* joined =
                z.exchange.data() + wave_rows_.places[k / 2].of(cell) + k % 2 * z.columns + first;
            z.forward ? std::copy_n(part, count, joined) : std::copy_n(joined, count, part);
            part += count;
          });
        }
      }
    });
  }

  void place_rows_along_z(const Stage& z, Rows& rows) const {
    const std::ptrdiff_t row = 2 * z.columns;
    const auto zs = [&](int p) { return cells_at(z.forward, 2, p); };
    rows.assign(positions(2), zs, [&](int p, int k) {
      return RowPlace(z.wave_side(p) + k * row, row * zs(p).size());
    });
  }

  ProcessGrid<3> ranks_;
  Int3 here_;
  Decomposition decomposition_;
  int coarsening_;
  WaveLines waves_;
  PlaneDfts<Real> dfts_;
  std::array<Exchange, 3> exchanges_;  ///< Two take turns, and the last keeps `transformed`.
  Rows cell_rows_;
  Rows wave_rows_;
  Rows transformed_;
  int transformed_columns_ = 0;
  std::vector<AlignedVector<Real>> scratch_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
