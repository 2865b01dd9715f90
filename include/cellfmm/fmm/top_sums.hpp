#pragma once

#include "cellfmm/core/rider.hpp"
#include "cellfmm/core/vec.hpp"
#include "cellfmm/expansion/harmonics.hpp"

namespace cellfmm::detail {

/// The global sums that come with the top multipoles.
struct TopSums {
  Rider rider;
  double charge = 0;
  Vec3d dipole{};  ///< About the centres of the top cells, in units of their scale.

  template <class Real>
  void add(const Real* multipole) {
    charge += multipole[0];
    dipole += {-2.0 * multipole[real_index(1, 1)], 2.0 * multipole[imag_index(1, 1)],
               multipole[real_index(1, 0)]};
  }

  [[nodiscard]] TopSums joined(const TopSums& other) const {
    TopSums both{rider, charge + other.charge, dipole + other.dipole};
    both.rider.join(other.rider);
    return both;
  }
};

}  // namespace cellfmm::detail
