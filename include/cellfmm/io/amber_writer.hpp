#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <vector>

#include "cellfmm/core/box.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/io/netcdf_file.hpp"

// What AMBER's NetCDF conventions for trajectories and for restarts have in common.
namespace cellfmm::detail::amber_writer {

inline NetcdfFile::Access access_for(std::int64_t atoms) {
  return atoms * sizeof(Vec3d) < 4'000'000'000 ? NetcdfFile::Access::create
                                               : NetcdfFile::Access::create_huge;
}

/// Defines the time, the coordinates and any box, for each frame if it is a trajectory.
inline void define(NetcdfFile& file, std::int64_t atoms, bool has_box, bool is_trajectory) {
  require(atoms > 0, "AMBER's files cannot hold a system of no atoms");
  file.set_text("Conventions", is_trajectory ? "AMBER" : "AMBERRESTART");
  file.set_text("ConventionVersion", "1.0");
  file.set_text("application", "cellfmm");
  file.set_text("program", "cellfmm");
  file.set_text("programVersion", "1");
  file.set_text("title", is_trajectory ? "trajectory" : "checkpoint");
  const auto by_frame = [&](std::vector<const char*> dimensions) {
    dimensions.insert(dimensions.begin(), is_trajectory ? 1 : 0, "frame");
    return dimensions;
  };
  if (is_trajectory) {
    file.define_dimension("frame", 0);
  }
  file.define_dimension("spatial", 3);
  file.define_dimension("atom", atoms);
  const nc_type real = is_trajectory ? NC_FLOAT : NC_DOUBLE;
  file.define("spatial", NC_CHAR, {"spatial"});
  file.define("time", real, by_frame({}), "picosecond");
  if (has_box) {
    file.define_dimension("cell_spatial", 3);
    file.define_dimension("cell_angular", 3);
    file.define_dimension("label", 5);
    file.define("cell_spatial", NC_CHAR, {"cell_spatial"});
    file.define("cell_angular", NC_CHAR, {"cell_angular", "label"});
    file.define("cell_lengths", NC_DOUBLE, by_frame({"cell_spatial"}), "angstrom");
    file.define("cell_angles", NC_DOUBLE, by_frame({"cell_angular"}), "degree");
  }
  file.define("coordinates", real, by_frame({"atom", "spatial"}), "angstrom");
}

inline void end_definitions(NetcdfFile& file, bool has_box) {
  file.end_definitions();
  file.put("spatial", "xyz");
  if (has_box) {
    file.put("cell_spatial", "abc");
    file.put("cell_angular", "alphabeta gamma");
  }
}

/// The format takes the first vector to lie along x, and the second in the xy plane.
inline void put_box(NetcdfFile& file, const Box& box, NetcdfFile::Place start,
                    NetcdfFile::Place count) {
  if (box.periodic_axes() == 0) {
    return;
  }
  std::array<double, 3> lengths{};
  std::array<double, 3> angles{};
  for (int axis = 0; axis < 3; ++axis) {
    const Vec3d &a = box.vectors[(axis + 1) % 3], &b = box.vectors[(axis + 2) % 3];
    lengths[axis] = norm(box.vectors[axis]) / units::angstrom;
    angles[axis] = 90 - std::asin(dot(a, b) / (norm(a) * norm(b))) * 180 / std::numbers::pi;
  }
  file.put("cell_lengths", start, count, lengths.data());
  file.put("cell_angles", start, count, angles.data());
}

/// The components of vectors, in multiples of `unit`.
inline std::vector<double> in_units(std::span<const Vec3d> vectors, double unit) {
  std::vector<double> numbers(3 * vectors.size());
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    numbers[k] = vectors[k / 3][static_cast<int>(k % 3)] / unit;
  }
  return numbers;
}

}  // namespace cellfmm::detail::amber_writer
