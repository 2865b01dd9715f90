#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cellfmm/cells/cell_grid.hpp"
#include "cellfmm/comm/histogram.hpp"
#include "cellfmm/fmm/error_model.hpp"

namespace cellfmm::detail {

/// How far to move a grid along its periodic axes, so that its faces fall between the planes of a
/// crystal. A crystal usually has an ion at the origin, and the series converge slowest for charges
/// on faces. The grid stays where the points are spread evenly. `position(i)` gives this rank's
/// `count` points, and the result does not depend on the ranks. Collective.
template <class Position>
Vec3d shift_between_planes(const Communicator& comm, const CellGrid& grid, int count,
                           const Position& position) {
  constexpr int bins = 48;  // Their centres have the planes of most crystals, and halfway between.
  const Mat3 to_cells = inverse(grid.edges());
  const auto counts = histogram(comm, 3 * bins, count, [&](int i, std::int64_t* mine) {
    const Vec3d place = position(i) * to_cells;
    for (int axis = 0; axis < 3; ++axis) {
      const double from_edge = place[axis] + 0.5 / bins;
      const double bin = (from_edge - std::floor(from_edge)) * bins;
      ++mine[axis * bins + (bin < bins ? static_cast<int>(bin) : 0)];
    }
  });

  std::array<double, bins> harm{};
  for (int bin = 0; bin < bins; ++bin) {
    harm[bin] = std::pow(2.0 * bin / bins - 1, ErrorModel::corner_power);
  }
  Vec3d shift{};
  for (int axis = 0; axis < 3; ++axis) {
    std::array<double, bins> harm_at{};
    for (int face = 0; face < bins; ++face) {
      for (int bin = 0; bin < bins; ++bin) {
        harm_at[face] += harm[bin] * static_cast<double>(counts[axis * bins + (face + bin) % bins]);
      }
    }
    const auto best = std::min_element(harm_at.begin(), harm_at.end()) - harm_at.begin();
    if (grid.periodic()[axis] && harm_at[best] < harm_at[0] / 2) {
      shift += grid.edges()[axis] * (static_cast<double>(best) / bins);
    }
  }
  return shift;
}

}  // namespace cellfmm::detail
