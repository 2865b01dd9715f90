#pragma once

#include <algorithm>
#include <cmath>

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/expansion/harmonics.hpp"
#include "cellfmm/fmm/wave_lines.hpp"

namespace cellfmm::inline CELLFMM_ISA {

/// The time that the top grid's arithmetic takes on the busiest of a grid of ranks that share it
/// out, times a core's peak rate of FMAs. The coefficients are fitted to timings with AVX2.
inline double top_grid_work(Int3 shape, Periodicity periodic, int order, Int3 ranks = {1, 1, 1}) {
  const auto [x, y, z] = detail::convolution_axes(shape, periodic);
  const detail::WaveLines waves({x.length, y.length, z.length});
  const auto transform = [](const detail::DftAxis& axis) {
    return 2.6 * axis.orbits(2) * axis.waves().orbits(axis.images()) +
           4.0 * (axis.cells + axis.length);
  };
  const auto part = [](double count, int parts) { return std::ceil(count / parts); };
  const Int3 block = largest_block(shape, ranks);
  const double batches = part(coefficient_count(order), 8);
  const double planes = part(waves.planes(), ranks.y);
  const double lines = part(std::min<double>(planes * y.length, waves.count()), ranks.x * ranks.z);
  const double transforms =
      (block.y * transform(x) + 2 * planes * transform(y)) * part(block.z * batches, ranks.x) +
      2 * lines * transform(z) * batches;
  const double count = coefficient_count(order);
  return 16 * transforms + std::max(lines * z.length, 8.0) * count * (2.4 * count + 30);
}

}  // namespace cellfmm::inline CELLFMM_ISA
