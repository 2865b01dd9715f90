#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/core/random.hpp"
#include "cellfmm/reference/ewald.hpp"

namespace cellfmm {

/// The RMS difference between `force(i)` and a plain Ewald or direct sum over all pairs, with a
/// Coulomb constant of 1, on about `samples` charges or on all if there are fewer. `id(i)` decides
/// which. It takes time in proportion to the charges times the samples. Collective.
template <class Id, class Force>
double sampled_force_error(const Communicator& comm, const Box& box,
                           std::span<const Vec3d> positions, std::span<const double> charges,
                           std::int64_t samples, reference::Options options, const Id& id,
                           const Force& force) {
  struct Sample {
    Vec3d position;
    Vec3d force;
    double charge;
  };
  const auto total = static_cast<double>(comm.sum(std::int64_t{std::ssize(charges)}));
  samples = std::max<std::int64_t>(samples, 32);  // Fewer might draw none, and report no error.
  std::vector<Sample> mine;
  for (int i = 0; i < std::ssize(charges); ++i) {
    if (Random({.seed = 0, .id = id(i)}).uniform() * total < static_cast<double>(samples)) {
      mine.push_back({positions[i], force(i), charges[i]});
    }
  }
  std::vector<Sample> all = comm.gather(std::span<const Sample>{mine});
  comm.broadcast(all);
  std::vector<Vec3d> points(all.size());
  std::transform(all.begin(), all.end(), points.begin(),
                 [](const Sample& s) { return s.position; });
  options.partial = true;
  std::vector<double> fields;
  comm.together([&] {
    for (const Vec3d& f : reference::coulomb_at(box, positions, charges, points, options).fields) {
      fields.insert(fields.end(), {f.x, f.y, f.z});
    }
  });
  comm.sum(std::span{fields});
  double sum = 0;
  for (std::size_t k = 0; k < all.size(); ++k) {
    sum += norm2(all[k].force -
                 all[k].charge * Vec3d{fields[3 * k], fields[3 * k + 1], fields[3 * k + 2]});
  }
  return std::sqrt(sum / static_cast<double>(std::max<std::size_t>(all.size(), 1)));
}

}  // namespace cellfmm
