#pragma once

#include <algorithm>
#include <array>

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

  /// Of a top grid. Throws if there can be none of this shape.
  static WaveLines of(const Int3& shape, const Periodicity& periodic) {
    require(std::min({shape.x, shape.y, shape.z}) > 0 && 1.0 * shape.x * shape.y * shape.z < 1e8,
            "a top grid of ", shape, " cells is empty or too large");
    return WaveLines(padded_lengths(shape, periodic));
  }

  [[nodiscard]] Range all() const { return {0, count()}; }
  [[nodiscard]] const Int3& lengths() const { return lengths_; }
  [[nodiscard]] int planes() const { return lengths_.x / 2 + 1; }
  [[nodiscard]] int count() const { return of_plane(planes() - 1).end; }

  /// The lines with this k_x, from k_y = 0 up.
  [[nodiscard]] Range of_plane(int kx) const {
    const int begin = kx == 0 ? 0 : half_y() + (kx - 1) * lengths_.y;
    return {begin, begin + (2 * kx % lengths_.x == 0 ? half_y() : lengths_.y)};
  }

  [[nodiscard]] Range of_planes(Range planes) const {
    return planes.empty() ? Range{}
                          : Range{of_plane(planes.begin).begin, of_plane(planes.end - 1).end};
  }

  /// The least box of wave vectors around some lines.
  [[nodiscard]] CellBox around(Range lines) const {
    const Int3 first = start(lines.begin);
    const Int3 last = start(lines.end - 1);
    const Range ys = first.x == last.x ? Range{first.y, last.y + 1} : Range{0, lengths_.y};
    return {{first.x, ys.begin, 0}, {last.x + 1, ys.end, lengths_.z}};
  }

  /// The first lines of a range that fill their box: part of one plane, or whole planes.
  [[nodiscard]] Range first_piece(Range lines) const {
    const Range first = of_plane(start(lines.begin).x);
    if (lines.begin > first.begin || lines.end <= first.end) {
      return {lines.begin, std::min(lines.end, first.end)};
    }
    const Range last = of_plane(start(lines.end - 1).x);
    return {lines.begin, lines.end == last.end ? last.end : last.begin};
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

}  // namespace cellfmm::detail::inline CELLFMM_ISA
