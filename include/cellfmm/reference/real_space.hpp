#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "cellfmm/reference/direct.hpp"
#include "cellfmm/reference/splitting.hpp"

namespace cellfmm::reference::detail {

/// The sum of erfc(alpha r)/r over all charges and images within the cutoff. Charges are binned,
/// so that a point looks at few that are beyond it.
class RealSpace {
 public:
  RealSpace(const Region& region, const Splitting& splitting, const Charges& charges)
      : region_(region), splitting_(splitting) {
    const double most_bins = std::ceil(std::cbrt(static_cast<double>(charges.size())));
    for (int axis = 0; axis < 3; ++axis) {
      const double wanted = 4 * region.width(axis) / splitting.cutoff;
      bins_[axis] = static_cast<int>(std::clamp(wanted, 1.0, most_bins));
    }
    std::vector<std::size_t> bin_of(charges.size());
    first_.assign(product(bins_) + 1, 0);
    for (std::size_t j = 0; j < charges.size(); ++j) {
      const Vec3d r = region.wrapped(charges.positions[j]);
      bin_of[j] = index({inner_bin(r, 0), inner_bin(r, 1), inner_bin(r, 2)});
      ++first_[bin_of[j] + 1];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    std::vector<std::size_t> next = first_;
    sources_.resize(charges.size());
    for (std::size_t j = 0; j < charges.size(); ++j) {
      sources_[next[bin_of[j]]++] = {region.wrapped(charges.positions[j]), charges.positions[j],
                                     charges.values[j]};
    }
  }

  [[nodiscard]] std::vector<PointSum> sums(std::span<const Vec3d> points) const {
    std::vector<PointSum> result(points.size());
#pragma omp parallel for schedule(dynamic, 8)
    for (std::size_t i = 0; i < points.size(); ++i) {
      result[i] = sum_at(points[i]);
    }
    return result;
  }

 private:
  struct Source {
    Vec3d position;  ///< Wrapped.
    Vec3d given;
    double charge;
  };

  [[nodiscard]] std::size_t index(const Int3& bin) const {
    return (static_cast<std::size_t>(bin.x) * bins_.y + bin.y) * bins_.z + bin.z;
  }

  /// The bin at `offset` beyond a wrapped position. Periodic axes count on into the images.
  [[nodiscard]] int bin_along(const Vec3d& r, int axis, double offset) const {
    const double along = (r * region_.inverted)[axis];
    const double width = region_.width(axis);
    if (region_.box.is_periodic[axis]) {
      return static_cast<int>(std::floor((along + offset / width) * bins_[axis]));
    }
    const double fraction = bins_[axis] == 1 ? 0 : (along + offset) / width;
    return static_cast<int>(std::clamp(fraction * bins_[axis], 0.0, bins_[axis] - 1.0));
  }

  /// Rounding can leave a wrapped position just outside the box.
  [[nodiscard]] int inner_bin(const Vec3d& r, int axis) const {
    return std::clamp(bin_along(r, axis, 0), 0, bins_[axis] - 1);
  }

  [[nodiscard]] PointSum sum_at(const Vec3d& point) const {
    const IsZero is_zero(norm(point) + norm(region_.lowest) +
                         longest_diagonal(region_.box.vectors));
    const Vec3d r = region_.wrapped(point);
    Int3 low{};
    Int3 high{};
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = bin_along(r, axis, -splitting_.cutoff);
      high[axis] = bin_along(r, axis, splitting_.cutoff);
    }
    PointSum sum;
    for (int x = low.x; x <= high.x; ++x) {
      for (int y = low.y; y <= high.y; ++y) {
        for (int z = low.z; z <= high.z; ++z) {
          const Int3 image{floor_div(x, bins_.x), floor_div(y, bins_.y), floor_div(z, bins_.z)};
          const Int3 bin{x - image.x * bins_.x, y - image.y * bins_.y, z - image.z * bins_.z};
          add_bin(index(bin), r - vec_cast<double>(image) * region_.box.vectors, point, is_zero,
                  sum);
        }
      }
    }
    return sum;
  }

  /// `point` is an image of `given_point`.
  void add_bin(std::size_t bin, const Vec3d& point, const Vec3d& given_point, const IsZero& is_zero,
               PointSum& sum) const {
    const double alpha = splitting_.alpha;
    const double peak = 2 * alpha * std::numbers::inv_sqrtpi;
    for (std::size_t j = first_[bin]; j < first_[bin + 1]; ++j) {
      const auto& [position, given, charge] = sources_[j];
      Vec3d separation = point - position;
      if (norm2(separation) > splitting_.cutoff * splitting_.cutoff) {
        continue;
      }
      if (is_zero(given_point - given - separation)) {  // Wrapping loses a close pair's digits.
        separation = given_point - given;
      }
      const double r2 = norm2(separation);
      if (is_zero(separation)) {
        sum.potential -= charge * peak;  // the waves hold its smooth part
        ++sum.coincident;
      } else {
        const double r = std::sqrt(r2);
        const double value = std::erfc(alpha * r) / r;
        const double slope = (value + peak * std::exp(-alpha * alpha * r2)) / r2;
        sum.add(separation, charge * value, charge * slope);
      }
    }
  }

  Region region_;
  Splitting splitting_;
  Int3 bins_{};
  std::vector<std::size_t> first_;
  std::vector<Source> sources_;
};

}  // namespace cellfmm::reference::detail
