#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "cellfmm/cells/cell_box.hpp"
#include "cellfmm/core/box.hpp"
#include "cellfmm/fmm/grid_axis_dft.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

/// The lengths of the DFT. An open axis is padded, so that no two offsets fall together.
inline Int3 padded_lengths(Int3 shape, const Periodicity& periodic) {
  for (int axis = 0; axis < 3; ++axis) {
    shape[axis] = periodic[axis] ? shape[axis] : 2 * shape[axis] - 1;
  }
  return shape;
}

/// A convolution does not depend on the origin of the phases. With it in the middle of an open
/// axis, the cells are each other's mirror images and the padding is never touched.
inline std::array<DftAxis, 3> convolution_axes(const Int3& shape, const Periodicity& periodic) {
  const Int3 lengths = padded_lengths(shape, periodic);
  std::array<DftAxis, 3> axes{};
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis] = {shape[axis], lengths[axis], periodic[axis] ? 0 : shape[axis] / 2};
  }
  return axes;
}

/// The wave vectors that determine the DFT of a real grid, as numbered lines along k_z. They have
/// k_x in its lower half, and k_y too where k_x is its own opposite.
class WaveLines {
 public:
  explicit WaveLines(const Int3& lengths) : lengths_(lengths) {}

  [[nodiscard]] const Int3& lengths() const { return lengths_; }
  [[nodiscard]] int planes() const { return lengths_.x / 2 + 1; }
  [[nodiscard]] int count() const { return of_plane(planes() - 1).end; }

  /// The lines with this k_x, from k_y = 0 up.
  [[nodiscard]] Range of_plane(int kx) const {
    const int begin = kx == 0 ? 0 : half_y() + (kx - 1) * lengths_.y;
    return {begin, begin + (2 * kx % lengths_.x == 0 ? half_y() : lengths_.y)};
  }

  /// The first wave vector of a line.
  [[nodiscard]] Int3 start(int line) const {
    const int kx = line < half_y() ? 0 : 1 + (line - half_y()) / lengths_.y;
    return {kx, line - of_plane(kx).begin, 0};
  }

  /// A line's share in the inverse transform. Most lines stand for their opposite too.
  [[nodiscard]] double weight(int line) const {
    const Int3 k = start(line);
    const bool own_opposite = 2 * k.x % lengths_.x == 0 && 2 * k.y % lengths_.y == 0;
    return (own_opposite ? 1.0 : 2.0) / static_cast<double>(product(lengths_));
  }

 private:
  [[nodiscard]] int half_y() const { return lengths_.y / 2 + 1; }

  Int3 lengths_;
};

/// The DFT of a grid of real rows, column by column, in two stages that each work within cache:
/// planes of cells along x and y, and then single lines along z. Between the stages the data are
/// in `lines()`, where padding along z takes no room. All calls with a `thread` are for use inside
/// `parallel`, with a barrier between stages.
template <class Real>
class GridDft {
 public:
  explicit GridDft(const std::array<DftAxis, 3>& axes)
      : cells_{axes[0].cells, axes[1].cells, axes[2].cells},
        forward_x_(axes[0], axes[0].waves(), -1),
        forward_y_(axes[1], axes[1].waves(), -1),
        forward_z_(axes[2], axes[2].waves(), -1),
        inverse_z_(axes[2].waves(), axes[2], 1),
        inverse_y_(axes[1].waves(), axes[1], 1),
        inverse_x_(axes[0].waves(), axes[0], 1),
        waves_({axes[0].length, axes[1].length, axes[2].length}) {}

  [[nodiscard]] const WaveLines& waves() const { return waves_; }

  /// Sets the number of columns, a multiple of the SIMD width, and makes room for `most_columns`.
  void prepare(int columns, int most_columns) {
    columns_ = columns;
    lines_.resize(
        std::max(lines_.size(), std::size_t{2} * most_columns * cells_.z * waves_.count()));
    scratch_.resize(std::max<std::size_t>(scratch_.size(), thread_count()));
    for (Scratch& s : scratch_) {
      s.plane.resize(std::max(s.plane.size(), waves_.planes() * plane_stride(most_columns)));
      s.axis.resize(std::max(
          {inverse_x_.scratch_size(), inverse_y_.scratch_size(), inverse_z_.scratch_size()}));
    }
  }

  [[nodiscard]] std::size_t line_stride() const { return cells_.z * complex_row(); }
  [[nodiscard]] std::span<Real> lines() { return {lines_.data(), waves_.count() * line_stride()}; }

  /// Overwrites the lines `wanted` from all cells, whose rows are `stride` apart.
  void forward_planes(Worker thread, const Real* cells, std::ptrdiff_t stride, Range wanted) {
    if (wanted.empty()) {
      return;
    }
    const int nx = cells_.x;
    const int ny = cells_.y;
    const Range planes{waves_.start(wanted.begin).x, waves_.start(wanted.end - 1).x + 1};
    Scratch& s = scratch_[thread.index];
    for_share(thread, {0, cells_.z}, [&](int z, int first, int n) {
      const std::ptrdiff_t across = plane_stride(n);
      for (int y = 0; y < ny; ++y) {
        forward_x_({cells + (z * ny + y) * nx * stride + first, stride, {0, nx}},
                   {&s.plane[2 * n * y], across, planes, n}, n, s.axis.data());
      }
      for (int kx = planes.begin; kx < planes.end; ++kx) {
        forward_y_({&s.plane[(kx - planes.begin) * across], 2 * n, {0, ny}, n},
                   along_y<Real>(kx, wanted, z).from_column(first), n, s.axis.data());
      }
    });
  }

  /// Overwrites `spectrum` with a row for each k_z: the real parts, then the imaginary parts.
  void forward_line(Worker thread, int line, Real* spectrum) {
    forward_z_(along_z<const Real>(&lines_[line * line_stride()], cells_.z),
               along_z(spectrum, waves_.lengths().z), columns_, scratch_[thread.index].axis.data());
  }

  /// The adjoint of `forward_line`; the caller applies `WaveLines::weight`.
  void inverse_line(Worker thread, int line, const Real* spectrum) {
    inverse_z_(along_z(spectrum, waves_.lengths().z),
               along_z(&lines_[line * line_stride()], cells_.z), columns_,
               scratch_[thread.index].axis.data());
  }

  /// Overwrites the rows of `box`, which are `stride` apart, from all lines. Padding becomes zero.
  void inverse_planes(Worker thread, const CellBox& box, Real* cells, std::ptrdiff_t stride) {
    if (box.empty()) {
      return;
    }
    Scratch& s = scratch_[thread.index];
    for_share(thread, box.along(2), [&](int z, int first, int n) {
      const std::ptrdiff_t across = plane_stride(n);
      for (int kx = 0; kx < waves_.planes(); ++kx) {
        inverse_y_(along_y<const Real>(kx, {0, waves_.count()}, z).from_column(first),
                   {&s.plane[kx * across], 2 * n, box.along(1), n}, n, s.axis.data());
      }
      for (int y = box.lo.y; y < box.hi.y; ++y) {
        Real* row = cells + box.index({box.lo.x, y, z}) * stride;
        inverse_x_({&s.plane[2 * n * (y - box.lo.y)], across, {0, waves_.planes()}, n},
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

  [[nodiscard]] std::size_t complex_row() const { return 2 * static_cast<std::size_t>(columns_); }
  [[nodiscard]] std::size_t plane_stride(int columns) const {
    return std::size_t{2} * columns * cells_.y;
  }

  /// Calls `body(z, first column, columns)`. Threads split a plane by columns, so that shares are
  /// even however few the planes are.
  template <class Body>
  void for_share(Worker thread, Range planes, const Body& body) const {
    constexpr int width = simd::width<Real>;
    const int batches = columns_ / width;
    const Range share = thread.share(planes.size() * batches);
    for (int i = share.begin; i < share.end;) {
      const int n = std::min(batches - i % batches, share.end - i);
      body(planes.begin + i / batches, i % batches * width, n * width);
      i += n;
    }
  }

  template <class T>
  [[nodiscard]] LineView<T> along_y(int kx, Range wanted, int z) {
    const Range plane = waves_.of_plane(kx);
    const int begin = std::max(plane.begin, wanted.begin);
    return {&lines_[begin * line_stride() + z * complex_row()],
            static_cast<std::ptrdiff_t>(line_stride()),
            {begin - plane.begin, std::min(plane.end, wanted.end) - plane.begin},
            columns_};
  }

  template <class T>
  [[nodiscard]] LineView<T> along_z(T* data, int rows) const {
    return {data, 2 * columns_, {0, rows}, columns_};
  }

  Int3 cells_;
  AxisDft<Real, DftKind::real_to_complex> forward_x_;
  AxisDft<Real, DftKind::complex_to_complex> forward_y_, forward_z_, inverse_z_, inverse_y_;
  AxisDft<Real, DftKind::complex_to_real> inverse_x_;
  WaveLines waves_;
  int columns_ = 0;
  AlignedVector<Real> lines_;  ///< Complex rows, by line and z.
  std::vector<Scratch> scratch_;
};

}  // namespace cellfmm::detail::inline CELLFMM_ISA
