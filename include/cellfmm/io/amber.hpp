#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/amber_netcdf.hpp"
#include "cellfmm/io/coordinates.hpp"
#include "cellfmm/io/fixed_width.hpp"
#include "cellfmm/io/inpcrd.hpp"
#include "cellfmm/io/prmtop.hpp"
#include "cellfmm/md/system.hpp"

// Users of this header link with the NetCDF C library (the CMake target cellfmm::netcdf).
// prmtop.hpp and inpcrd.hpp alone do not need it.

namespace cellfmm {

/// Reads AMBER coordinates, ASCII or NetCDF as the contents say, in nm and ps. Throws Error for a
/// damaged file. Not collective.
inline Coordinates read_amber_coordinates(const std::filesystem::path& path) {
  const std::string magic = detail::fixed_width::load(path, 4);
  const bool is_netcdf =
      magic == "CDF\1" || magic == "CDF\2" || magic == "CDF\5" || magic == "\211HDF";
  return is_netcdf ? read_amber_netcdf(path) : read_inpcrd(path);
}

/// Overwrites a system's positions, velocities and box with those of an AMBER coordinate file. The
/// box is open if the file has none, which is an error if the system `is_periodic`. `topology`
/// names the system in messages. Not collective.
inline void read_amber_state(const std::filesystem::path& coordinates, System& system,
                             const std::string& topology, bool is_periodic) {
  Coordinates state = read_amber_coordinates(coordinates);
  require(std::ssize(state.positions) == system.size(), coordinates.string(), " has ",
          state.positions.size(), " atoms, but the topology ", topology, " has ", system.size());
  require(state.box.has_value() || !is_periodic, coordinates.string(),
          " has no box, but the topology ", topology,
          " is periodic; is the coordinate file cut off?");
  system.positions = std::move(state.positions);
  system.velocities = std::move(state.velocities);
  system.box = state.box.value_or(Box::open());
}

/// Reads an AMBER topology with its coordinates. The box is the coordinate file's, or open if that
/// has none. Throws Error if either file is refused or they do not match. Not collective.
inline System read_amber(const std::filesystem::path& topology,
                         const std::filesystem::path& coordinates) {
  const detail::prmtop::Reader reader(topology);
  System system = reader.read();
  read_amber_state(coordinates, system, topology.string(), reader.periodic());
  return system;
}

}  // namespace cellfmm
