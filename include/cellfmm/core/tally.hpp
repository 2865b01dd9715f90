#pragma once

#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// Where a force term adds this rank's share of its energy and virial. Terms take a pointer to
/// one, and skip that work when it is null.
struct Tally {
  double energy = 0;
  Mat3 virial{};  ///< -dE/d(strain), which is the sum of r (x) f for pair forces.

  CELLFMM_INLINE Tally& operator+=(const Tally& other) {
    energy += other.energy;
    virial += other.virial;
    return *this;
  }
};

/// For terms whose virial costs much more than their energy.
enum class Tallied : bool { energy, energy_and_virial };

}  // namespace cellfmm
