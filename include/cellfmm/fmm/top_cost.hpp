#pragma once

#include <algorithm>

#include "cellfmm/fmm/grid_dft.hpp"
#include "cellfmm/fmm/top_product.hpp"

// Estimates for choosing a grid, without building anything.

namespace cellfmm::inline CELLFMM_ISA {

/// The time of one `TopGrid::apply` on one core, times the core's peak rate of FMAs. The
/// coefficients are fitted to timings with AVX2.
inline double top_grid_work(Int3 shape, Periodicity periodic, int order) {
  const auto [x, y, z] = detail::convolution_axes(shape, periodic);
  const double lines = detail::WaveLines({x.length, y.length, z.length}).count();
  const auto transform = [](const detail::DftAxis& axis) {
    return 2.6 * axis.orbits(2) * axis.waves().orbits(axis.images()) +
           4.0 * (axis.cells + axis.length);
  };
  const int half = x.length / 2 + 1;
  const double transforms =
      (y.cells * transform(x) + 2 * half * transform(y)) * z.cells + 2 * lines * transform(z);
  const double count = coefficient_count(order);
  return 2 * round_up(coefficient_count(order), 8) * transforms +
         std::max(lines * z.length, 8.0) * count * (2.4 * count + 30);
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
