#pragma once

#include <array>

#include "cellfmm/fmm/top_table.hpp"

namespace cellfmm::detail::inline CELLFMM_ISA {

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

}  // namespace cellfmm::detail::inline CELLFMM_ISA

namespace cellfmm::inline CELLFMM_ISA {

/// The time of one `TopGrid::apply` on one core, times the core's peak rate of FMAs.
inline double top_grid_work(Int3 shape, Periodicity periodic, int order) {
  const auto [x, y, z] = detail::convolution_axes(shape, periodic);
  const double lines = detail::WaveLines({x.length, y.length, z.length}).count();
  const auto transform = [](const detail::DftAxis& axis) {
    return 2.6 * axis.half() * axis.orbits() + 4.0 * (axis.cells + axis.length);
  };
  const double transforms =
      (y.cells * transform(x) + 2 * x.half() * transform(y)) * z.cells + 2 * lines * transform(z);
  const double count = coefficient_count(order);
  return 2 * round_up(coefficient_count(order), 8) * transforms +
         lines * z.length * count * (2.4 * count + 30);
}

/// The memory that a `TopGrid` holds on one thread, without the tables of the virial.
inline double top_grid_bytes(Int3 shape, Periodicity periodic, int order, int real_size) {
  const detail::WaveLines waves(detail::padded_lengths(shape, periodic));
  const double lines = waves.count();
  const double rows = lines * shape.z + waves.planes() * shape.y + 2 * waves.lengths().z;
  const int columns = round_up(coefficient_count(order), static_cast<int>(alignment) / real_size);
  return 2.0 * real_size *
         (lines * waves.lengths().z * detail::pair_count(2 * order) + rows * columns);
}

}  // namespace cellfmm::inline CELLFMM_ISA
