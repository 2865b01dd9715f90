#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "cellfmm/fmm/wave_lines.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// Of rows of `columns`, cut into batches of `width` and numbered through, calls
/// `body(row, first column, columns)` for the `batches`, with those of one row together.
template <class Body>
void for_runs(Range batches, int columns, int width, const Body& body) {
  const int in_row = columns / width;
  for (int i = batches.begin; i < batches.end;) {
    const int n = std::min(in_row - i % in_row, batches.end - i);
    body(i / in_row, i % in_row * width, n * width);
    i += n;
  }
}

/// The transforms of a real grid along x and y.
template <class Real>
struct PlaneDfts {
  explicit PlaneDfts(const std::array<DftAxis, 3>& axes)
      : forward_x(axes[0], axes[0].waves(), -1),
        forward_y(axes[1], axes[1].waves(), -1),
        inverse_y(axes[1].waves(), axes[1], 1),
        inverse_x(axes[0].waves(), axes[0], 1) {}

  [[nodiscard]] int scratch_size() const {
    return std::max(inverse_x.scratch_size(), inverse_y.scratch_size());
  }

  AxisDft<Real, DftKind::real_to_complex> forward_x;
  AxisDft<Real, DftKind::complex_to_complex> forward_y, inverse_y;
  AxisDft<Real, DftKind::complex_to_real> inverse_x;
};

/// The DFT along x and y of a grid of real rows, column by column and one plane of cells at a time,
/// which stays in cache. The result is in `lines()`, where padding along z takes no room. Calls
/// with a `thread` are for use inside `parallel`.
template <class Real>
class GridDft {
 public:
  /// Only the `WaveLines` that are `held` are computed. They are not none.
  GridDft(const std::array<DftAxis, 3>& axes, Range held)
      : cells_{axes[0].cells, axes[1].cells, axes[2].cells},
        dfts_(axes),
        waves_({axes[0].length, axes[1].length, axes[2].length}),
        held_(held),
        planes_(waves_.around(held).along(0)) {}

  /// Sets the number of columns, a multiple of the SIMD width, and makes room for `most_columns`.
  void prepare(int columns, int most_columns) {
    columns_ = columns;
    lines_.resize(std::max(lines_.size(), std::size_t{2} * most_columns * cells_.z * held_.size()));
    places_.clear();
    for (int z = 0; z < cells_.z; ++z) {
      places_.emplace_back(z * complex_row(), line_stride());
    }
    scratch_.resize(std::max<std::size_t>(scratch_.size(), thread_count()));
    for (Scratch& s : scratch_) {
      s.plane.resize(std::max(s.plane.size(), planes_.size() * plane_stride(most_columns)));
      s.axis.resize(dfts_.scratch_size());
    }
  }

  /// Its items are the lines, from the first that is held, and its rows the cells along z.
  [[nodiscard]] LineView<Real> lines() {
    return {lines_.data(), 0, {0, cells_.z}, columns_, places_.data()};
  }

  /// Overwrites the lines from all cells, whose rows are `stride` apart.
  void forward_planes(Worker thread, const Real* cells, std::ptrdiff_t stride) {
    const int nx = cells_.x;
    const int ny = cells_.y;
    Scratch& s = scratch_[thread.index];
    for_share(thread, {0, cells_.z}, [&](int z, int first, int n) {
      const std::ptrdiff_t across = plane_stride(n);
      for (int y = 0; y < ny; ++y) {
        dfts_.forward_x({cells + (z * ny + y) * nx * stride + first, stride, {0, nx}},
                        {&s.plane[2 * n * y], across, planes_, n}, n, s.axis.data());
      }
      for (int kx = planes_.begin; kx < planes_.end; ++kx) {
        dfts_.forward_y({&s.plane[(kx - planes_.begin) * across], 2 * n, {0, ny}, n},
                        along_y(kx, z).from_column(first), n, s.axis.data());
      }
    });
  }

  /// Overwrites the rows of `box`, which are `stride` apart, from the lines, which must be all and
  /// have their `WaveLines::weight`. Padding becomes zero.
  void inverse_planes(Worker thread, const CellBox& box, Real* cells, std::ptrdiff_t stride) {
    if (box.empty()) {
      return;
    }
    Scratch& s = scratch_[thread.index];
    for_share(thread, box.along(2), [&](int z, int first, int n) {
      const std::ptrdiff_t across = plane_stride(n);
      for (int kx = 0; kx < waves_.planes(); ++kx) {
        dfts_.inverse_y(along_y(kx, z).from_column(first),
                        {&s.plane[kx * across], 2 * n, box.along(1), n}, n, s.axis.data());
      }
      for (int y = box.lo.y; y < box.hi.y; ++y) {
        Real* row = cells + box.index({box.lo.x, y, z}) * stride;
        dfts_.inverse_x({&s.plane[2 * n * (y - box.lo.y)], across, planes_, n},
                        {row + first, stride, box.along(0)}, n, s.axis.data());
        for (int x = 0; first + n == columns_ && x < box.shape().x; ++x) {
          std::fill(row + x * stride + columns_, row + (x + 1) * stride, Real{0});
        }
      }
    });
  }

 private:
  struct Scratch {
    AlignedVector<Real> plane;  ///< Complex rows, by k_x and y.
    AlignedVector<Real> axis;
  };

  [[nodiscard]] std::ptrdiff_t complex_row() const { return std::ptrdiff_t{2} * columns_; }
  [[nodiscard]] std::ptrdiff_t line_stride() const { return cells_.z * complex_row(); }
  [[nodiscard]] std::size_t plane_stride(int columns) const {
    return std::size_t{2} * columns * cells_.y;
  }

  /// Calls `body(z, first column, columns)`. Threads split a plane by columns, so that shares are
  /// even however few the planes are.
  template <class Body>
  void for_share(Worker thread, Range planes, const Body& body) const {
    constexpr int width = simd::width<Real>;
    for_runs(thread.share(planes.size() * (columns_ / width)), columns_, width,
             [&](int z, int first, int n) { body(planes.begin + z, first, n); });
  }

  [[nodiscard]] LineView<Real> along_y(int kx, int z) {
    const Range plane = waves_.of_plane(kx);
    const int begin = std::max(plane.begin, held_.begin);
    return {&lines_[(begin - held_.begin) * line_stride() + z * complex_row()],
            line_stride(),
            {begin - plane.begin, std::min(plane.end, held_.end) - plane.begin},
            columns_};
  }

  Int3 cells_;
  PlaneDfts<Real> dfts_;
  WaveLines waves_;
  Range held_;
  Range planes_;
  int columns_ = 0;
  AlignedVector<Real> lines_;  ///< Complex rows, by line and z.
  std::vector<RowPlace> places_;
  std::vector<Scratch> scratch_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
