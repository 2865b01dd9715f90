#pragma once

#include <algorithm>

#include "cellfmm/cells/decomposition.hpp"
#include "cellfmm/core/random.hpp"

namespace cellfmm::test {

/// From 0 up to but without `n`.
inline int random_below(Random& random, int n) { return static_cast<int>(random.bits() % n); }

inline Int3 random_below(Random& random, const Int3& n) {
  return {random_below(random, n.x), random_below(random, n.y), random_below(random, n.z)};
}

/// Up to `most` cells an axis, cut anywhere, so that blocks are uneven and often empty. An axis in
/// four is open.
inline Decomposition random_decomposition(Random& random, const Int3& ranks, int most) {
  Decomposition::Cuts cuts;
  Periodicity periodic{};
  for (int axis = 0; axis < 3; ++axis) {
    const int cells = 1 + random_below(random, most);
    cuts[axis] = {0, cells};
    for (int p = 1; p < ranks[axis]; ++p) {
      cuts[axis].push_back(random_below(random, cells + 1));
    }
    std::ranges::sort(cuts[axis]);
    periodic[axis] = random_below(random, 4) > 0;
  }
  return {cuts, periodic};
}

/// The index in the grid of the cell that `cell` is a periodic image of.
inline int original_of(const Int3& cell, const Int3& shape) {
  return CellBox{{0, 0, 0}, shape}.index(
      {floor_mod(cell.x, shape.x), floor_mod(cell.y, shape.y), floor_mod(cell.z, shape.z)});
}

}  // namespace cellfmm::test
