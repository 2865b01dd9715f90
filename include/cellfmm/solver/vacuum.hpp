#pragma once

#include <numbers>
#include <span>

#include "cellfmm/core/tally.hpp"
#include "cellfmm/solver/intake.hpp"

namespace cellfmm::detail {

/// The surface term of de Leeuw, Perram and Smith, for vacuum around the images of a box that is
/// periodic along all axes. Adds to the values of the intake's points, and returns all ranks'
/// tally.
inline Tally add_vacuum_term(const Intake& intake, const Box& box, std::span<FieldValue> values) {
  const Vec3d& dipole = intake.totals.dipole;
  const Vec3d field = dipole * (-4 * std::numbers::pi / (3 * box.volume()));
  for (int i = 0; i < intake.size(); ++i) {
    values[i] += {field, -dot(field, intake.positions[i])};
  }
  const double energy = -dot(dipole, field) / 2;
  return {energy, outer(dipole, field) + Mat3::identity() * energy};
}

}  // namespace cellfmm::detail
