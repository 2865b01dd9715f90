#pragma once

#include <cstdint>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/assemble.hpp"

namespace cellfmm::bench {

/// Takes out of a cube of water the molecules for which `keeps(oxygen over the edge)` is false. The
/// ids are left with gaps. Collective.
template <class Keeps>
void carve(const Communicator& comm, Model& water, const Keeps& keeps) {
  std::vector<int> kept;
  for (int i = 0; i < water.atoms.size(); i += 3) {
    if (keeps(water.atoms.position[i] / water.box.vectors[0].x)) {
      kept.insert(kept.end(), {i, i + 1, i + 2});
    }
  }
  water.atoms.for_each_array([&](auto& array) {
    for (std::size_t k = 0; k < kept.size(); ++k) {
      array[k] = array[kept[k]];
    }
    array.resize(kept.size());
  });
  Topology& topology = water.topology;
  topology.atom_count = comm.sum(std::int64_t{water.atoms.size()});
  topology.constraint_count = topology.constraint_count > 0 ? topology.atom_count : 0;
}

/// Fills a quarter of the box.
inline bool in_slab(const Vec3d& at) { return 0.1 <= at.z && at.z < 0.35; }

/// Fills a ninth of the box, off its centre along every axis.
inline bool in_droplet(const Vec3d& at) { return norm(at - Vec3d{0.33, 0.62, 0.41}) < 0.3; }

}  // namespace cellfmm::bench
