#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "cellfmm/core/aligned.hpp"
#include "cellfmm/core/threads.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm::detail {

/// An atom that has a short-range potential.
struct Site {
  Vec3<float> position;
  int slot;
  int type;
};

/// The least box along the axes around some points.
struct Hull {
  static constexpr float huge = std::numeric_limits<float>::max();
  Vec3<float> lo{huge, huge, huge};
  Vec3<float> hi{-huge, -huge, -huge};

  void include(const Vec3<float>& p) {
    lo = {std::min(lo.x, p.x), std::min(lo.y, p.y), std::min(lo.z, p.z)};
    hi = {std::max(hi.x, p.x), std::max(hi.y, p.y), std::max(hi.z, p.z)};
  }

  /// The gap to another along each axis; 0 where they overlap.
  [[nodiscard]] Vec3<float> gap(const Hull& b) const {
    const auto along = [](float below, float above) {
      return std::max(std::max(below, above), 0.0F);
    };
    return {along(lo.x - b.hi.x, b.lo.x - hi.x), along(lo.y - b.hi.y, b.lo.y - hi.y),
            along(lo.z - b.hi.z, b.lo.z - hi.z)};
  }
};

/// Sites in compact clusters of a fixed size, after Pall and Hess: the xy plane is cut into
/// columns, and each column along z into clusters.
class ClusterGrid {
 public:
  /// `density` is that of the sites where there are any. Within a cluster they are sorted by type.
  void build(std::span<const Site> sites, int size, double density) {
    bounds_ = {};
    for (const Site& site : sites) {
      bounds_.include(site.position);
    }
    const auto count = static_cast<double>(sites.size());
    const Vec3d span = sites.empty() ? Vec3d{} : vec_cast<double>(bounds_.hi - bounds_.lo);
    // Never more columns than sites, however thinly those are spread.
    const double side =
        std::max(std::cbrt(size / density), std::sqrt(span.x * span.y / (count + 1)));
    for (int axis = 0; axis < 2; ++axis) {
      columns_[axis] = static_cast<int>(std::clamp(std::round(span[axis] / side), 1.0, count + 1));
      per_length_[axis] = static_cast<float>(columns_[axis] / std::max(span[axis], side / 2));
    }
    const int columns = columns_[0] * columns_[1];
    const auto column_of = [&](const Site& s) {
      return column_at(1, s.position.y) * columns_[0] + column_at(0, s.position.x);
    };
    filled_.assign(columns, 0);
    for (const Site& site : sites) {
      ++filled_[column_of(site)];
    }
    first_.assign(1, 0);
    for (int& n : filled_) {
      first_.push_back(first_.back() + (n + size - 1) / size);
      n = 0;
    }
    resize_snugly(sites_, static_cast<std::size_t>(first_.back()) * size);
    resize_snugly(hulls_, first_.back());
    for (const Site& site : sites) {
      const int column = column_of(site);
      sites_[first_[column] * size + filled_[column]++] = site;
    }
    parallel([&](Worker worker) {
      const Range mine = worker.share_by_cost(std::span<const int>{first_});
      for (int column = mine.begin; column < mine.end; ++column) {
        cut_column(column, size);
      }
    });
  }

  [[nodiscard]] int clusters() const { return first_.back(); }
  [[nodiscard]] const Hull& bounds() const { return bounds_; }
  [[nodiscard]] const Hull& hull(int cluster) const { return hulls_[cluster]; }

  /// Cluster after cluster. A place that is not taken has slot -1.
  [[nodiscard]] std::span<const Site> sites() const { return sites_; }

  /// Calls `visit(cluster)`, in order, for those from `first` on whose hull is within `radius`.
  template <class Visit>
  void for_each_near(const Hull& hull, float radius, int first, const Visit& visit) const {
    if (clusters() == 0 || norm2(hull.gap(bounds_)) > radius * radius) {
      return;
    }
    for (int y = column_at(1, hull.lo.y - radius); y <= column_at(1, hull.hi.y + radius); ++y) {
      for (int x = column_at(0, hull.lo.x - radius); x <= column_at(0, hull.hi.x + radius); ++x) {
        const int column = y * columns_[0] + x;
        const Hull* end = hulls_.data() + first_[column + 1];
        const Hull* other =
            std::partition_point(std::min(hulls_.data() + std::max(first_[column], first), end),
                                 end, [&](const Hull& h) { return h.hi.z < hull.lo.z - radius; });
        for (; other < end && other->lo.z <= hull.hi.z + radius; ++other) {
          if (norm2(hull.gap(*other)) <= radius * radius) {
            visit(static_cast<int>(other - hulls_.data()));
          }
        }
      }
    }
  }

 private:
  [[nodiscard]] int column_at(int axis, float coordinate) const {
    const float column = (coordinate - bounds_.lo[axis]) * per_length_[axis];
    return static_cast<int>(std::clamp(column, 0.0F, static_cast<float>(columns_[axis] - 1)));
  }

  void cut_column(int column, int size) {
    Site* begin = sites_.data() + static_cast<std::ptrdiff_t>(first_[column]) * size;
    Site* const end = begin + filled_[column];
    std::sort(begin, end, [](const Site& a, const Site& b) { return a.position.z < b.position.z; });
    for (int cluster = first_[column]; begin < end; ++cluster, begin += size) {
      Site* const last = std::min(begin + size, end);
      std::sort(begin, last, [](const Site& a, const Site& b) { return a.type < b.type; });
      hulls_[cluster] = {};
      std::for_each(begin, last, [&](const Site& s) { hulls_[cluster].include(s.position); });
      std::fill(last, begin + size, Site{{}, -1, last[-1].type});
    }
  }

  Hull bounds_;
  std::array<int, 2> columns_{};
  std::array<float, 2> per_length_{};
  std::vector<int> first_{0};  ///< The first cluster of each column.
  std::vector<int> filled_;
  std::vector<Site> sites_;
  std::vector<Hull> hulls_;
};

}  // namespace cellfmm::detail
