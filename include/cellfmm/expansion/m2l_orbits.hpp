#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "cellfmm/cells/subcells.hpp"
#include "cellfmm/expansion/harmonics.hpp"

namespace cellfmm {

/// The geometry of M2L from the children of a parent's near cells to its own eight, sorted into
/// orbits of the cell's symmetry group: all 8 reflections if the cell is rectangular, and otherwise
/// inversion alone. Positions count half-cells from the parent's centre, so they are odd.
class M2lOrbits {
 public:
  /// A child of the parent's near cell number `neighbour`.
  struct Source {
    int neighbour;
    int octant;
  };

  /// An orbit of sources acting on an orbit of targets.
  struct Coupling {
    int target;      ///< Index into `targets()`.
    double nearest;  ///< The least distance between a source and a target that are not near.
  };

  struct Orbit {
    Int3 position;
    std::array<Source, 8> images;  ///< By group element.
    std::vector<Coupling> couplings;
  };

  M2lOrbits(const Mat3& cell, const NearList& near)
      : cell_(cell),
        near_(near),
        elements_(is_rectangular(cell) ? 8 : 2),
        radius_(longest_diagonal(cell) / 2) {
    for (int octant = 0; octant < 8; ++octant) {
      if (const Int3 c = position({0, 0, 0}, octant); represents(c)) {
        targets_.push_back(c);
      }
    }
    for (const Int3& parent : near.offsets()) {
      for (int octant = 0; octant < 8; ++octant) {
        if (const Int3 o = position(parent, octant); represents(o)) {
          add_orbit(o);
        }
      }
    }
  }

  [[nodiscard]] int elements() const { return elements_; }
  [[nodiscard]] const std::vector<Int3>& targets() const { return targets_; }
  [[nodiscard]] const std::vector<Orbit>& orbits() const { return orbits_; }

  /// What a group element multiplies x, y and z by.
  [[nodiscard]] Int3 signs(int element) const {
    return Int3{1, 1, 1} - 2 * octant_corner(elements_ == 8 ? element : 7 * element);
  }
  [[nodiscard]] Int3 image(int element, const Int3& p) const {
    const Int3 s = signs(element);
    return {s.x * p.x, s.y * p.y, s.z * p.z};
  }

  static int octant_at(const Int3& p) {
    return ((p.x + 1) & 2) / 2 + ((p.y + 1) & 2) + ((p.z + 1) & 2) * 2;
  }

  /// Further sources need fewer terms: the order at which a coupling errs a little less than the
  /// nearest does at `order`.
  [[nodiscard]] int order_of(const Coupling& coupling, int order) const {
    const auto digits = [&](double d) { return std::log(d / radius_ - 0.5); };
    const double enough = (order * digits(nearest_) + 0.5) / digits(coupling.nearest);
    return std::min(order, static_cast<int>(std::ceil(enough)));
  }

  /// The order for one source and one target. It is the same the other way round, though that
  /// belongs to another coupling, so that forces are the gradient of the energy.
  [[nodiscard]] int order_between(const Int3& source, const Int3& target, int order) const {
    const Int3 back = position({0, 0, 0}, octant_at(source));
    const double further = std::max(nearest(source, target), nearest(back + target - source, back));
    return order_of({0, further}, order);
  }

 private:
  static Int3 position(const Int3& parent, int octant) {
    return 4 * parent + 2 * octant_corner(octant) - Int3{1, 1, 1};
  }

  [[nodiscard]] bool represents(const Int3& p) const {
    return p.z > 0 && (elements_ == 2 || (p.x > 0 && p.y > 0));
  }

  /// The least distance from a target to an image of a source that is not near; infinite if none.
  [[nodiscard]] double nearest(const Int3& source, const Int3& target) const {
    double least = std::numeric_limits<double>::infinity();
    for (int e = 0; e < elements_; ++e) {
      if (const Int3 d = (image(e, source) - target) / 2; !near_.contains(d)) {
        least = std::min(least, norm(vec_cast<double>(d) * cell_));
      }
    }
    return least;
  }

  void add_orbit(const Int3& o) {
    Orbit orbit{o, {}, {}};
    for (int e = 0; e < elements_; ++e) {
      const Int3 p = image(e, o);
      const Int3 parent{(p.x + 1) >> 2, (p.y + 1) >> 2, (p.z + 1) >> 2};
      const auto found = std::find(near_.offsets().begin(), near_.offsets().end(), parent);
      orbit.images[e] = {static_cast<int>(found - near_.offsets().begin()), octant_at(p)};
    }
    for (int t = 0; t < std::ssize(targets_); ++t) {
      if (const double least = nearest(o, targets_[t]); std::isfinite(least)) {
        orbit.couplings.push_back({t, least});
        nearest_ = std::min(nearest_, least);
      }
    }
    if (!orbit.couplings.empty()) {
      orbits_.push_back(orbit);
    }
  }

  Mat3 cell_;
  NearList near_;
  int elements_;
  double radius_;
  double nearest_ = std::numeric_limits<double>::infinity();
  std::vector<Int3> targets_;
  std::vector<Orbit> orbits_;
};

}  // namespace cellfmm
