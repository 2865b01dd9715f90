#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "cellfmm/comm/histogram.hpp"
#include "cellfmm/fmm/tuner.hpp"

namespace cellfmm {

/// The geometry and the density of a system, for the tuner: `position(i)` gives this rank's `count`
/// points, and is called from several threads. The counts are whole numbers, so the result does not
/// depend on the ranks. Collective.
template <class Position>
TuningInput take_census(const Communicator& comm, const Bounds& bounds, std::int64_t count,
                        const Position& position) {
  TuningInput input{.box = bounds.box(), .ranks = comm.size()};
  input.particles = static_cast<double>(comm.sum(count));
  double longest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    longest = std::max(longest, input.lengths[axis] = bounds.length(axis));
  }
  // A histogram with some tens of particles in a bin, if they are spread evenly.
  const double bins = std::clamp(input.particles / 32, 1.0, 32768.0);
  double edge = longest > 0 ? longest : 1;
  const auto shape_at = [&](double length) {
    const auto along = [&](int axis) {
      return static_cast<int>(std::max(1.0, std::ceil(input.lengths[axis] / length - 1e-6)));
    };
    return Int3{along(0), along(1), along(2)};
  };
  while (longest > 0 && static_cast<double>(product(shape_at(edge * 0.9))) <= bins) {
    edge *= 0.9;
  }
  const Int3 shape = shape_at(edge);
  const double open_edge = bounds.least_open_edge(shape);
  const CellGrid grid = bounds.grid(shape, std::max(open_edge, edge / 2));
  const CellBox all{{0, 0, 0}, shape};
  const auto enter = [&](int i, std::int64_t* counts) {
    ++counts[all.index(grid.locate(position(i)).cell)];
  };
  double pairs = 0;
  for (const std::int64_t n : detail::histogram(comm, all.size(), count, enter)) {
    pairs += static_cast<double>(n) * static_cast<double>(n);
  }
  input.density = std::max(1.0, pairs / std::max(input.particles, 1.0)) / std::pow(grid.scale(), 3);
  return input;
}

}  // namespace cellfmm
