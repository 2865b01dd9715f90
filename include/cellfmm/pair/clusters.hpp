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
      const float most = std::max(below, above);
      return most / 2 + std::abs(most) / 2;  // Compilers turn a maximum with 0 into a branch.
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
    layers_ = 2 * first_.back() / columns + 1;
    per_length_[2] = static_cast<float>(layers_ / std::max(span.z, side / 2));
    resize_snugly(in_layer_, static_cast<std::size_t>(columns) * layers_);
    for (const Site& site : sites) {
      const int column = column_of(site);
      sites_[first_[column] * size + filled_[column]++] = site;
    }
    parallel([&](Worker worker) {
      const Range mine = worker.share_by_cost(std::span<const int>{first_});
      for (int column = mine.begin; column < mine.end; ++column) {
        cut_column(column, size);
        index_column(column);
      }
    });
  }

  [[nodiscard]] int clusters() const { return first_.back(); }
  [[nodiscard]] const Hull& hull(int cluster) const { return hulls_[cluster]; }

  /// Cluster after cluster. A place that is not taken has slot -1.
  [[nodiscard]] std::span<const Site> sites() const { return sites_; }

  /// Appends, in order, `offset` plus each cluster from `first` on whose hull is within `radius`.
  void find_near(const Hull& hull, float radius, int first, int offset,
                 std::vector<int>& found) const {
    const float radius2 = radius * radius;
    if (clusters() == 0 || norm2(hull.gap(bounds_)) > radius2) {
      return;
    }
    const int low = layer_at(hull.lo.z - radius);
    const int high = layer_at(hull.hi.z + radius);
    const int left = column_at(0, hull.lo.x - radius);
    const int right = column_at(0, hull.hi.x + radius);
    for (int y = column_at(1, hull.lo.y - radius); y <= column_at(1, hull.hi.y + radius); ++y) {
      const int row = y * columns_[0];
      if (first_[row + right + 1] <= first) {
        continue;
      }
      std::size_t count = found.size();
      for (int column = row + left; column <= row + right; ++column) {
        const Range* layers = &in_layer_[static_cast<std::size_t>(column) * layers_];
        const Range among{std::max(layers[low].begin, first), layers[high].end};
        found.resize(std::max(found.size(), count + std::max(among.size(), 0)));
        for (int cluster = among.begin; cluster < among.end; ++cluster) {
          found[count] = offset + cluster;  // A branch here could not be predicted.
          count += norm2(hull.gap(hulls_[cluster])) <= radius2 ? 1 : 0;
        }
      }
      found.resize(count);
    }
  }

 private:
  [[nodiscard]] int bin_at(int axis, int bins, float coordinate) const {
    const float bin = (coordinate - bounds_.lo[axis]) * per_length_[axis];
    return static_cast<int>(std::clamp(bin, 0.0F, static_cast<float>(bins - 1)));
  }
  [[nodiscard]] int column_at(int axis, float at) const { return bin_at(axis, columns_[axis], at); }
  [[nodiscard]] int layer_at(float z) const { return bin_at(2, layers_, z); }

  void index_column(int column) {
    const int end = first_[column + 1];
    Range in{first_[column], first_[column]};
    for (int layer = 0; layer < layers_; ++layer) {
      while (in.begin < end && layer_at(hulls_[in.begin].hi.z) < layer) {
        ++in.begin;
      }
      while (in.end < end && layer_at(hulls_[in.end].lo.z) <= layer) {
        ++in.end;
      }
      in_layer_[static_cast<std::size_t>(column) * layers_ + layer] = in;
    }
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
  int layers_ = 1;
  std::array<float, 3> per_length_{};
  std::vector<Range> in_layer_;  ///< By column and layer along z, the clusters that reach into it.
  std::vector<int> first_{0};    ///< The first cluster of each column.
  std::vector<int> filled_;
  std::vector<Site> sites_;
  std::vector<Hull> hulls_;
};

}  // namespace cellfmm::detail
