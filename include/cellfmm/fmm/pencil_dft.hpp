#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include "cellfmm/core/timers.hpp"
#include "cellfmm/fmm/pencil_stage.hpp"
#include "cellfmm/fmm/top_sums.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Work that is done before each wait for messages; none if it is empty.
using Meanwhile = std::function<void()>;

/// `GridDft` for a grid that is spread over the ranks: between their blocks of cells and their
/// shares of the `WaveLines`. No rank holds more than its share at any stage.
///
/// `PencilShares` has the exchanges. The transforms read and write their messages in place. With
/// one rank along x there are no slices: its two exchanges are left out, and their copies with
/// them.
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
    const auto forward_x = [&](auto... arguments) { dfts_.forward_x(arguments...); };
    const auto forward_y = [&](auto... arguments) { dfts_.forward_y(arguments...); };
    const Stage y = lay_out(pass, 1, buffers_[1]);
    const Stage z = lay_out(pass, 3, buffers_[2]);
    if (ranks_.shape().x == 1) {
      along_x(held, rows, y, forward_x);
      run(pass, y);
      along_y(y, z.place_lines(wave_rows_), columns, forward_y);
    } else {
      const Stage x = lay_out(pass, 0, buffers_[0]);
      x.copy_slices(held, rows);
      run(pass, x);
      along_x(x, y, forward_x);
      run(pass, y);
      const Stage slices = lay_out(pass, 2, buffers_[0]);
      along_y(y, slices, forward_y);
      run(pass, slices);
      slices.join_slices(z.place_lines(wave_rows_));
    }
    run(pass, z);
    transformed_columns_ = columns;
    z.place_rows_along_z(transformed_rows_);
  }

  /// What `forward` has left, for `TopLines`.
  [[nodiscard]] LineView<const Real> transformed() {
    return transformed_rows_.view(buffers_[2].data(), transformed_columns_);
  }

  /// Calls `fill(view)` for this rank's lines, and transforms them into the rows of `held`, the
  /// cells that cover its block. Their padding becomes zero. Collective.
  template <class Fill>
  void inverse(const CellBox& held, simd::MatrixView<Real> rows, int columns, Timers& timers,
               const Meanwhile& meanwhile, const Fill& fill) {
    const Pass pass{shares(false, columns), nullptr, timers, meanwhile};
    const auto inverse_y = [&](auto cells, auto waves, auto... rest) {
      dfts_.inverse_y(waves, cells, rest...);
    };
    const auto inverse_x = [&](auto cells, auto waves, auto... rest) {
      dfts_.inverse_x(waves, cells, rest...);
    };
    const Stage z = lay_out(pass, 3, buffers_[1]);
    fill(z.place_rows_along_z(cell_rows_));
    cell_rows_.repeat_shared(z.data, lines().size(), 2 * columns);
    run(pass, z);
    if (ranks_.shape().x == 1) {
      const Stage y = lay_out(pass, 1, buffers_[0]);
      along_y(y, z.place_lines(wave_rows_), columns, inverse_y);
      run(pass, y);
      along_x(held, rows, y, inverse_x);
    } else {
      const Stage slices = lay_out(pass, 2, buffers_[0]);
      slices.join_slices(z.place_lines(wave_rows_));
      run(pass, slices);
      const Stage y = lay_out(pass, 1, buffers_[1]);
      along_y(y, slices, inverse_y);
      run(pass, y);
      const Stage x = lay_out(pass, 0, buffers_[0]);
      along_x(x, y, inverse_x);
      run(pass, x);
      x.copy_slices(held, rows);
    }
    for (int column = columns; column < rows.stride; column += width) {
      for (int row = 0; row < held.size(); ++row) {
        simd::store(rows.row(row) + column, simd::Batch<Real>(0));
      }
    }
  }

 private:
  using Buffer = AlignedVector<Real>;
  using Stage = PencilStage<Real>;
  static constexpr int width = simd::width<Real>;

  struct Pass {
    PencilShares shares;
    TopSums* sums;
    Timers& timers;
    const Meanwhile& meanwhile;
  };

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

  /// On the side of the cells: a row for each k_x, and an item for each y.
  LineView<Real> place_planes(const Stage& y) {
    const PencilShares& s = y.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    const int ny = s.cells(1).size();
    wave_rows_.assign(
        s.positions(1), [&](int p) { return s.planes(p); },
        [&](int p, int k) { return RowPlace(y.cell_side(p) + 2 * m * ny * k, 2 * m); });
    return wave_rows_.view(y.data, m);
  }

  template <class Transform>
  void along_x(const Stage& x, const Stage& y, const Transform& transform) {
    const PencilShares& s = x.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    const int ny = s.cells(1).size();
    cell_rows_.assign(
        s.positions(0), [&](int p) { return s.cells(0, p); },
        [&](int p, int k) { return RowPlace(x.wave_side(p) + k * m * ny, m); });
    const LineView<Real> waves = place_planes(y);
    const auto views = [&](int item) {
      return std::pair{cell_rows_.view(x.data, 0).at(item), waves.at(item)};
    };
    transform_all(ny, m, views, transform);
    cell_rows_.repeat_shared(x.data, ny, m);
  }

  /// The same, on the rows of the cells themselves.
  template <class T, class Transform>
  void along_x(const CellBox& held, simd::MatrixView<T> rows, const Stage& y,
               const Transform& transform) {
    const PencilShares& s = y.shares;
    const Range ys = s.cells(1);
    const Range zs = s.cells(2);
    const LineView<Real> waves = place_planes(y);
    const auto views = [&](int item) {
      const int j = item % ys.size();
      const int k = item / ys.size();
      T* first = rows.row(held.index({0, ys.begin + j, zs.begin + k}));
      return std::pair{LineView<T>{first, rows.stride, s.cells(0)},
                       waves.at(j).from_column(k * s.columns)};
    };
    transform_all(ys.size() * zs.size(), s.columns, views, transform);
  }

  /// `lines` has a row for each line of this rank's planes, and an item for each run of `columns`
  /// of its slices.
  template <class Transform>
  void along_y(const Stage& y, LineView<Real> lines, int columns, const Transform& transform) {
    const PencilShares& s = y.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    const Range planes = s.planes(here_.y);
    const auto ys = [&](int p) { return s.cells(1, p); };
    cell_rows_.assign(s.positions(1), ys, [&](int p, int k) {
      return RowPlace(y.wave_side(p) + 2 * m * k, 2 * m * ys(p).size());
    });
    const int runs = m > 0 ? m / columns : 0;
    const auto views = [&](int item) {
      const int plane = item / runs;
      const int k = item % runs;
      LineView<Real> waves = lines.at(k);
      waves.places += waves_.of_planes({planes.begin, planes.begin + plane}).size();
      waves.present.end = waves_.of_plane(planes.begin + plane).size();
      return std::pair{cell_rows_.view(y.data, m).at(plane).from_column(k * columns), waves};
    };
    transform_all(planes.size() * runs, columns, views, transform);
    cell_rows_.repeat_shared(y.data, planes.size(), 2 * m);
  }

  template <class Transform>
  void along_y(const Stage& y, const Stage& slices, const Transform& transform) {
    const PencilShares& s = y.shares;
    const std::ptrdiff_t m = s.slice_columns(here_.x);
    wave_rows_.assign(
        s.positions(0), [&](int p) { return s.lines(p); },
        [&](int p, int k) { return RowPlace(slices.cell_side(p) + 2 * m * k, 0); });
    along_y(y, wave_rows_.view(slices.data, m), m, transform);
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
  PlacedRows transformed_rows_;
  int transformed_columns_ = 0;
  std::vector<AlignedVector<Real>> scratch_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
