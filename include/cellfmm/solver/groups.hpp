#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cellfmm/solver/id_directory.hpp"
#include "cellfmm/solver/intake.hpp"

namespace cellfmm::detail {

/// Overwrites `to_mean` with the way from each point to the mean position of its group, whose
/// members may be on any ranks and in any images. A group that reaches further than `limit` from
/// its mean would spoil the series, so its members stay single. Returns the largest reach that is
/// left. Collective.
inline double find_group_means(const Communicator& comm, const Box& box, const Intake& intake,
                               std::span<const std::int64_t> groups, double limit,
                               std::vector<Vec3d>& to_mean) {
  std::vector<std::int64_t> keys(groups.begin(), groups.end());
  std::vector<int> destinations(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    destinations[i] = keys[i] < 0 ? comm.rank() : part_for_key(keys[i], comm.size());
  }
  to_mean.assign(intake.positions.begin(), intake.positions.begin() + intake.charge_count);
  Migration migration{comm};
  migration.plan(destinations);
  migration.move(keys);
  migration.move(to_mean);

  std::vector<int> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(keys)) {
    std::sort(order.begin(), order.end(),
              [&](int a, int b) { return keys[a] != keys[b] ? keys[a] < keys[b] : a < b; });
  }
  const MinimumImage nearest{box};
  double largest2 = 0;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    const std::int64_t key = keys[*first];
    end = std::find_if(first + 1, order.end(), [&](int i) { return key < 0 || keys[i] != key; });
    const std::span<const int> members{first, end};
    const Vec3d origin = to_mean[*first];
    Vec3d mean{};
    for (const int i : members) {
      to_mean[i] = nearest(to_mean[i] - origin);
      mean += to_mean[i];
    }
    mean = mean / static_cast<double>(members.size());
    double reach2 = 0;
    for (const int i : members) {
      to_mean[i] = mean - to_mean[i];
      reach2 = std::max(reach2, norm2(to_mean[i]));
    }
    if (reach2 <= limit * limit) {
      largest2 = std::max(largest2, reach2);
    } else {
      std::for_each(first, end, [&](int i) { to_mean[i] = {}; });
    }
  }
  migration.move_back(to_mean);
  to_mean.resize(intake.size(), Vec3d{});
  return std::sqrt(comm.max(largest2));
}

}  // namespace cellfmm::detail
