#pragma once

#include <cstddef>
#include <type_traits>

#include "cellfmm/comm/line_exchange.hpp"
#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/fmm/pencil_shares.hpp"
#include "cellfmm/simd/matrix_product.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The buffer of one of the exchanges of `PencilShares`, and where the rows are in it. On one side
/// of an exchange a rank is nearer to the cells, and on the other to the waves.
template <class Real>
struct PencilStage {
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

  /// For the first exchange: copies between its slices and the `rows` of the cells `held`. Those
  /// are read if they are constant, and else written.
  template <class T>
  void copy_slices(const CellBox& held, simd::MatrixView<T> rows) const {
    const PencilShares& s = shares;
    const Range xs = s.cells(0);
    const Range ys = s.cells(1);
    const int z0 = s.cells(2).begin;
    parallel([&](Worker thread) {
      const Range mine = thread.share(xs.size());
      for (int position = 0; position < s.positions(0); ++position) {
        const std::ptrdiff_t m = s.slice_columns(position);
        Real* run = data + cell_side(position);
        for_runs(s.slices(position), s.columns, s.width, [&](int z, int first, int count) {
          for (int j = 0; j < ys.size(); ++j) {
            for (int i = mine.begin; i < mine.end; ++i) {
              Real* slice = run + (i * ys.size() + j) * m;
              T* row = rows.row(held.index({xs.begin + i, ys.begin + j, z0 + z})) + first;
              if constexpr (std::is_const_v<T>) {
                copy(row, count, slice);
              } else {
                copy(slice, count, row);
              }
            }
          }
          run += count;
        });
      }
    });
  }

  /// For the third: copies between its slices and the whole `lines` of `place_lines`, whichever way
  /// the pass goes.
  void join_slices(LineView<Real> lines) const {
    const PencilShares& s = shares;
    parallel([&](Worker thread) {
      const Range mine = thread.share(lines.present.size());
      for (int position = 0; position < s.positions(0); ++position) {
        const std::ptrdiff_t m = s.slice_columns(position);
        Real* run = data + wave_side(position);
        for_runs(s.slices(position), s.columns, s.width, [&](int z, int first, int count) {
          for (int k = 2 * mine.begin; k < 2 * mine.end; ++k) {
            Real* joined = lines.data + lines.places[k / 2].of(z) + k % 2 * lines.imag + first;
            s.forward ? copy(run + k * m, count, joined) : copy(joined, count, run + k * m);
          }
          run += count;
        });
      }
    });
  }

  /// For the last, on the side of the cells: a row for each line, and an item for each z.
  LineView<Real> place_lines(PlacedRows& rows) const {
    const PencilShares& s = shares;
    const std::ptrdiff_t row = 2 * s.columns;
    const std::ptrdiff_t whole = row * s.cells(2).size();
    rows.assign(
        s.positions(2), [&](int p) { return s.last_lines(p); },
        [&](int p, int k) { return RowPlace(cell_side(p) + k * whole, row); });
    return rows.view(data, s.columns);
  }

  /// For the last, on the side of the waves: a row for each z, and an item for each line.
  LineView<Real> place_rows_along_z(PlacedRows& rows) const {
    const PencilShares& s = shares;
    const std::ptrdiff_t row = 2 * s.columns;
    const auto zs = [&](int p) { return s.cells(2, p); };
    rows.assign(s.positions(2), zs,
                [&](int p, int k) { return RowPlace(wave_side(p) + k * row, row * zs(p).size()); });
    return rows.view(data, s.columns);
  }

 private:
  /// These runs are too short for a library call.
  CELLFMM_INLINE static void copy(const Real* from, int count, Real* to) {
    for (int k = 0; k < count; k += simd::width<Real>) {
      simd::store(to + k, simd::load_once(from + k));
    }
  }
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
