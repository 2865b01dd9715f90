#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/core/vec.hpp"

namespace cellfmm {

/// The state of a system at one time, in nm and ps.
struct Coordinates {
  std::vector<Vec3d> positions;   ///< As in the file: not wrapped into the box.
  std::vector<Vec3d> velocities;  ///< Empty if the file has none.
  std::optional<Box> box;
  double time = 0;  ///< 0 if the file has none.
};

namespace detail {

/// The box of AMBER's lengths in angstroms and angles in degrees. Some programs write lengths of
/// zero for no box. `where` starts the message if the numbers cannot be a box.
inline std::optional<Box> amber_box(const Vec3d& lengths, const Vec3d& angles,
                                    std::string_view where) {
  if (lengths == Vec3d{}) {
    return std::nullopt;
  }
  const Box box = Box::from_angles(lengths * units::angstrom, angles);
  require(std::min({lengths.x, lengths.y, lengths.z, angles.x, angles.y, angles.z}) > 0 &&
              std::max({angles.x, angles.y, angles.z}) < 180 &&
              box.vectors[2].z > 1e-6 * norm(box.vectors[2]),
          where, ": the lengths ", lengths, " and angles ", angles, " do not make a box");
  return box;
}

}  // namespace detail
}  // namespace cellfmm
