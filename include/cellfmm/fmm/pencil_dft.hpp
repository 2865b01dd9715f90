#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "cellfmm/comm/line_exchange.hpp"
#include "cellfmm/core/timers.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/fmm/pencil_shares.hpp"
#include "cellfmm/fmm/top_sums.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Work that is done before each wait for messages; none if it is empty.
using Meanwhile = std::function<void()>;

/// `GridDft` for a grid that is spread over the ranks: between their blocks of cells and their
/// shares of the `WaveLines`. No rank holds more than its share at any stage.
///
/// `PencilShares` has the exchanges. The transforms read and write their messages in place.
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
  [[nodiscard]] Range lines() const { return shares(true, 0).last_lines(here_.z); }

  /// How often `forward` or `inverse` waits for messages.
  [[nodiscard]] int waits() const {
    int count = 0;
    for (const int axis : PencilShares::axes) {
      count += LineExchange::rounds(ranks_.shape()[axis]);
    }
    return count;
  }

  void move_cuts(const Decomposition& decomposition) {
    decomposition_ = decomposition;
    planned_columns_ = {};
  }

  /// Transforms the cells that this rank leads, from the rows of `held`, and joins all ranks'
  /// `sums`. The result lasts until the next call. Collective.
  void forward(const CellBox& held, simd::MatrixView<const Real> rows, int columns, TopSums& sums,
               Timers& timers, const Meanwhile& meanwhile) {
    const Pass pass{shares(true, columns), &sums, timers, meanwhile};
    const Stage x = lay_out(pass, 0, buffers_[0]);
    for_slices(x, held, [&](Real* slice, int row, int first, int count) {
      copy(rows.row(row) + first, count, slice);
    });
    run(pass, x);
    const Stage y = lay_out(pass, 1, buffers_[1]);
    along_x(x, y,
            [&](auto cells, auto waves, auto... rest) { dfts_.forward_x(cells, waves, rest...); });
    run(pass, y);
    const Stage slices = lay_out(pass, 2, buffers_[0]);
    along_y(y, slices,
            [&](auto cells, auto waves, auto... rest) { dfts_.forward_y(cells, waves, rest...); });
    run(pass, slices);
    const Stage z = lay_out(pass, 3, buffers_[2]);
    join_slices(slices, z);
    run(pass, z);
    transformed_columns_ = columns;
    place_rows_along_z(z, transformed_);
  }

  /// What `forward` has left, for `TopLines`.
  [[nodiscard]] LineView<const Real> transformed() {
    return transformed_.view(buffers_[2].data(), transformed_columns_);
  }

  /// Calls `fill(view)` for this rank's lines, and transforms them into the rows of `held`, the
  /// cells that cover its block. Their padding becomes zero. Collective.
  template <class Fill>
  void inverse(const CellBox& held, simd::MatrixView<Real> rows, int columns, Timers& timers,
               const Meanwhile& meanwhile, const Fill& fill) {
    const Pass pass{shares(false, columns), nullptr, timers, meanwhile};
    const Stage z = lay_out(pass, 3, buffers_[1]);
    place_rows_along_z(z, cell_rows_);
    fill(cell_rows_.view(z.data, columns));
    cell_rows_.repeat_shared(z.data, lines().size(), 2 * columns);
    run(pass, z);
    const Stage slices = lay_out(pass, 2, buffers_[0]);
    join_slices(slices, z);
    run(pass, slices);
    const Stage y = lay_out(pass, 1, buffers_[1]);
    along_y(y, slices,
            [&](auto cells, auto waves, auto... rest) { dfts_.inverse_y(waves, cells, rest...); });
    run(pass, y);
    const Stage x = lay_out(pass, 0, buffers_[0]);
    along_x(x, y,
            [&](auto cells, auto waves, auto... rest) { dfts_.inverse_x(waves, cells, rest...); });
    run(pass, x);
    for_slices(x, held, [&](const Real* slice, int row, int first, int count) {
      copy(slice, count, rows.row(row) + first);
      for (int k = first + count; first + count == columns && k < rows.stride; k += width) {
        simd::store(rows.row(row) + k, simd::Batch<Real>(0));
      }
    });
  }

 private:
  using Buffer = AlignedVector<Real>;
  static constexpr int width = simd::width<Real>;

  struct Pass {
    PencilShares shares;
    TopSums* sums;
    Timers& timers;
    const Meanwhile& meanwhile;
  };

  /// An exchange. On one side of it a rank is nearer to the cells, and on the other to the waves.
  struct Stage {
    const LineExchange& exchange;
    Real* data;
    const PencilShares& shares;
    int axis;
    std::size_t header;  ///< Before each block, for the sums.

    /// On the side of the cells, where the block that is shared with a position starts.
    [[nodiscard]] std::size_t cell_side(int position) const {
      return header + (shares.forward ? exchange.outgoing(position) : exchange.incoming(position));
    }
    [[nodiscard]] std::size_t wave_side(int position) const {
      return header + (shares.forward ? exchange.incoming(position) : exchange.outgoing(position));
    }
  };

  /// These runs are too short for a library call.
  CELLFMM_INLINE static void copy(const Real* from, int count, Real* to) {
    for (int k = 0; k < count; k += width) {
      simd::store(to + k, simd::load_once(from + k));
    }
  }

  [[nodiscard]] PencilShares shares(bool forward, int columns) const {
    return {decomposition_, coarsening_, here_, waves_, forward, columns, width};
  }

  Stage lay_out(const Pass& pass, int number, Buffer& buffer) {
    static_assert(sizeof(TopSums) <= alignment);
    const PencilShares& s = pass.shares;
    const int axis = PencilShares::axes[number];
    const std::size_t header = s.forward && number != 2 ? line_size<Real> : 0;  // Once an axis.
    const int k = s.forward ? number : 4 + number;
    if (std::exchange(planned_columns_[k], s.columns) != s.columns) {
      exchanges_[k].lay_out(ranks_, axis, [&](int from, int to) {
        return header +
               (s.forward ? s.block_size(number, from, to) : s.block_size(number, to, from));
      });
    }
    resize_snugly(buffer, std::max(buffer.size(), exchanges_[k].buffer_size()));
    return {exchanges_[k], buffer.data(), s, axis, header};
  }

  void run(const Pass& pass, const Stage& stage) {
    Real* const data = stage.data;
    const int n = stage.header > 0 ? ranks_.shape()[stage.axis] : 0;
    for (int position = 0; position < n; ++position) {
      std::memcpy(data + stage.exchange.outgoing(position), pass.sums, sizeof(TopSums));
    }
    pass.timers.time("multipole exchange", [&] {
      stage.exchange.run(ranks_, data, [&] {
        if (pass.meanwhile) {
          pass.meanwhile();
        }
      });
    });
    for (int position = 0; position < n; ++position) {  // The same order on every rank.
      TopSums part;
      std::memcpy(static_cast<void*>(&part), data + stage.exchange.incoming(position), sizeof part);
      *pass.sums = position == 0 ? part : pass.sums->joined(part);
    }
  }

  /// Calls `visit(slices in a block, row of held, first column, columns)` for this rank's cells.
  template <class Visit>
  void for_slices(const Stage& x, const CellBox& held, const Visit& visit) {
    const PencilShares& s = x.shares;
    const Range xs = s.cells(0);
    const Range ys = s.cells(1);
    const int z0 = s.cells(2).begin;
    parallel([&](Worker thread) {
      const Range mine = thread.share(xs.size());
      for (int position = 0; position < s.positions(0); ++position) {
        const Range slices = s.slices(position);
        const std::ptrdiff_t m = s.slice_columns(position);
        Real* run = x.data + x.cell_side(position);
        for_runs(slices, s.columns, width, [&](int z, int first, int count) {
          for (int j = 0; j < ys.size(); ++j) {
            for (int i = mine.begin; i < mine.end; ++i) {
              visit(run + (i * ys.size() + j) * m, held.index({xs.begin + i, ys.begin + j, z0 + z}),
                    first, count);
            }
          }
          run += count;
        });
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
  void along_x(const Stage& x, const Stage& y, const Transform& transform) {
    const PencilShares& s = x.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    const int ny = s.cells(1).size();
    cell_rows_.assign(
        s.positions(0), [&](int p) { return s.cells(0, p); },
        [&](int p, int k) { return RowPlace(x.wave_side(p) + k * m * ny, m); });
    wave_rows_.assign(
        s.positions(1), [&](int p) { return s.planes(p); },
        [&](int p, int k) { return RowPlace(y.cell_side(p) + 2 * m * ny * k, 2 * m); });
    const auto views = [&](int item) {
      return std::pair{cell_rows_.view(x.data, 0).at(item), wave_rows_.view(y.data, m).at(item)};
    };
    transform_all(ny, m, views, transform);
    cell_rows_.repeat_shared(x.data, ny, m);
  }

  template <class Transform>
  void along_y(const Stage& y, const Stage& slices, const Transform& transform) {
    const PencilShares& s = y.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    const Range planes = s.planes(here_.y);
    const auto ys = [&](int p) { return s.cells(1, p); };
    cell_rows_.assign(s.positions(1), ys, [&](int p, int k) {
      return RowPlace(y.wave_side(p) + 2 * m * k, 2 * m * ys(p).size());
    });
    wave_rows_.assign(
        s.positions(0), [&](int p) { return s.lines(p); },
        [&](int p, int k) { return RowPlace(slices.cell_side(p) + 2 * m * k, 0); });
    const auto views = [&](int item) {
      LineView<Real> waves = wave_rows_.view(slices.data, m);
      waves.places += waves_.of_planes({planes.begin, planes.begin + item}).size();
      waves.present.end = waves_.of_plane(planes.begin + item).size();
      return std::pair{cell_rows_.view(y.data, m).at(item), waves};
    };
    transform_all(planes.size(), m, views, transform);
    cell_rows_.repeat_shared(y.data, planes.size(), 2 * m);
  }

  /// Copies between the slices of the lines and their whole rows, whichever way the pass goes.
  void join_slices(const Stage& slices, const Stage& z) {
    const PencilShares& s = z.shares;
    const std::ptrdiff_t row = 2 * s.columns;
    const std::ptrdiff_t whole = row * s.cells(2).size();
    wave_rows_.assign(
        s.positions(2), [&](int p) { return s.last_lines(p); },
        [&](int p, int k) { return RowPlace(z.cell_side(p) + k * whole, row); });
    parallel([&](Worker thread) {
      const Range mine = thread.share(s.lines(here_.x).size());
      for (int position = 0; position < s.positions(0); ++position) {
        const Range share = s.slices(position);
        const std::ptrdiff_t m = s.slice_columns(position);
        Real* run = slices.data + slices.wave_side(position);
        for_runs(share, s.columns, width, [&](int cell, int first, int count) {
          for (int k = 2 * mine.begin; k < 2 * mine.end; ++k) {
            Real* joined = z.data + wave_rows_.places[k / 2].of(cell) + k % 2 * s.columns + first;
            s.forward ? copy(run + k * m, count, joined) : copy(joined, count, run + k * m);
          }
          run += count;
        });
      }
    });
  }

  void place_rows_along_z(const Stage& z, PlacedRows& rows) const {
    const PencilShares& s = z.shares;
    const std::ptrdiff_t row = 2 * s.columns;
    const auto zs = [&](int p) { return s.cells(2, p); };
    rows.assign(s.positions(2), zs, [&](int p, int k) {
      return RowPlace(z.wave_side(p) + k * row, row * zs(p).size());
    });
  }

  ProcessGrid<3> ranks_;
  Int3 here_;
  Decomposition decomposition_;
  int coarsening_;
  WaveLines waves_;
  PlaneDfts<Real> dfts_;
  std::array<LineExchange, 8> exchanges_;  ///< Forward, and back.
  std::array<int, 8> planned_columns_{};
  std::array<Buffer, 3> buffers_;  ///< Two take turns, and the last keeps `transformed`.
  PlacedRows cell_rows_;
  PlacedRows wave_rows_;
  PlacedRows transformed_;
  int transformed_columns_ = 0;
  std::vector<AlignedVector<Real>> scratch_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
