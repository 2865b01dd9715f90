#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "cellfmm/core/vec.hpp"

namespace cellfmm::reference::detail {

struct Charges {
  std::span<const Vec3d> positions;
  std::span<const double> values;

  [[nodiscard]] std::size_t size() const { return values.size(); }
};

/// What a unit charge at one point feels.
struct PointSum {
  double potential = 0;
  Vec3d field{};
  Mat3 virial{};       ///< separation times field, over the terms that came through `add`
  int coincident = 0;  ///< charges left out because they lie on the point

  /// Adds a central term from a source at `-separation`; `slope` is -(d value / dr) / r.
  void add(const Vec3d& separation, double value, double slope) {
    const Vec3d term = slope * separation;
    potential += value;
    field += term;
    virial += outer(separation, term);
  }

  void add_coulomb(const Vec3d& separation, double charge) {
    const double inverse_r = 1 / norm(separation);
    add(separation, charge * inverse_r, charge * inverse_r * inverse_r * inverse_r);
  }
};

/// Tells a separation that is zero but for the rounding of coordinates as large as `magnitude`.
class IsZero {
 public:
  explicit IsZero(double magnitude)
      : limit_(16 * std::numeric_limits<double>::epsilon() * magnitude) {}

  bool operator()(const Vec3d& separation) const { return norm2(separation) <= limit_ * limit_; }

 private:
  double limit_;
};

/// Coulomb's law from every charge to every point, with no images.
inline std::vector<PointSum> direct_sums(const Charges& charges, std::span<const Vec3d> points) {
  std::vector<PointSum> sums(points.size());
#pragma omp parallel for
  for (std::size_t i = 0; i < points.size(); ++i) {
    const IsZero is_zero(norm(points[i]));
    PointSum sum;
    for (std::size_t j = 0; j < charges.size(); ++j) {
      if (const Vec3d separation = points[i] - charges.positions[j]; is_zero(separation)) {
        ++sum.coincident;
      } else {
        sum.add_coulomb(separation, charges.values[j]);
      }
    }
    sums[i] = sum;
  }
  return sums;
}

}  // namespace cellfmm::reference::detail
