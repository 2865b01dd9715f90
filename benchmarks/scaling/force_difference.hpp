#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/atoms.hpp"

namespace cellfmm::bench {

/// The RMS difference of all ranks' forces from those of the atoms that `reference()` gives, over
/// their RMS; infinite if atoms were lost or gained. Rank 0 alone calls that, and gets the result.
/// Collective.
template <class Reference>
double force_difference(const Communicator& comm, const Atoms& atoms, const Reference& reference) {
  const std::vector ids = comm.gather<std::int64_t>(atoms.id);
  const std::vector forces = comm.gather<Vec3d>(atoms.force);
  if (comm.rank() != 0) {
    return 0;
  }
  const Atoms expected = reference();
  if (std::ssize(ids) != expected.size()) {
    return std::numeric_limits<double>::infinity();
  }
  std::vector<Vec3d> by_id(std::ranges::max(expected.id) + 1);
  for (std::size_t k = 0; k < ids.size(); ++k) {
    by_id.at(ids[k]) = forces[k];
  }
  double difference = 0, size = 0;
  for (int i = 0; i < expected.size(); ++i) {
    difference += norm2(by_id[expected.id[i]] - expected.force[i]);
    size += norm2(expected.force[i]);
  }
  return std::sqrt(difference / size);
}

}  // namespace cellfmm::bench
