#pragma once

#include "cellfmm/core/threads.hpp"
#include "cellfmm/md/atoms.hpp"
#include "cellfmm/md/topology.hpp"

namespace cellfmm {

/// Calls `visit(the indices of a group's atoms)` for a worker's share of the groups.
template <class Visit>
void for_each_group(const Topology& topology, const Atoms& atoms, Worker worker,
                    const Visit& visit) {
  const Range mine = worker.share(atoms.size());
  for (int first = mine.begin; first < mine.end;) {
    if (const int size = topology.kinds[atoms.kind[first]].group_size; size > 0) {
      visit(Range{first, first + size});
      first += size;
    } else {
      ++first;  // The rest of the previous worker's last group.
    }
  }
}

/// The point that decides a group's cell.
inline Vec3d mean_position(const Atoms& atoms, Range group) {
  Vec3d sum{};
  for (int i = group.begin; i < group.end; ++i) {
    sum += atoms.position[i];
  }
  return sum * (1.0 / group.size());
}

}  // namespace cellfmm
