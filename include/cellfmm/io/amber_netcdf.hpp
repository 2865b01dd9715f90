#pragma once

#include <netcdf.h>
#include <netcdf_mem.h>

#include <cmath>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/io/coordinates.hpp"
#include "cellfmm/io/fixed_width.hpp"

namespace cellfmm {
namespace detail {

/// A NetCDF file in AMBER's convention, open for reading.
class AmberNetcdf {
 public:
  explicit AmberNetcdf(const std::filesystem::path& path) : file_(path.string()) {
    // An absolute path cannot be mistaken for a URL.
    check(nc_open(std::filesystem::absolute(path).c_str(), NC_NOWRITE, &id_), "the header");
  }

  /// From the file's bytes. Only this way does NetCDF report a read past the end; from a file it
  /// gives zeros.
  AmberNetcdf(const std::filesystem::path& path, std::string bytes)
      : file_(path.string()), bytes_(std::move(bytes)) {
    check(nc_open_mem("memory", NC_NOWRITE, bytes_.size(), bytes_.data(), &id_), "the header");
  }

  AmberNetcdf(const AmberNetcdf&) = delete;
  AmberNetcdf& operator=(const AmberNetcdf&) = delete;
  ~AmberNetcdf() { nc_close(id_); }

  [[nodiscard]] std::optional<std::size_t> dimension(const char* name) const {
    int dimension = 0;
    return nc_inq_dimid(id_, name, &dimension) == NC_NOERR ? std::optional(length(dimension))
                                                           : std::nullopt;
  }

  [[nodiscard]] bool has(const char* name) const {
    int variable = 0;
    return nc_inq_varid(id_, name, &variable) == NC_NOERR;
  }

  /// The values of a variable, times its scale_factor. It must have this shape, but for a leading
  /// dimension of one frame, and this unit if it names one.
  [[nodiscard]] std::vector<double> read(const char* name, const std::vector<std::size_t>& shape,
                                         std::string_view unit) const {
    int variable = 0;
    require(nc_inq_varid(id_, name, &variable) == NC_NOERR, file_, ": there is no variable ", name);
    std::vector<std::size_t> found = shape_of(variable);
    if (found.size() == shape.size() + 1 && found.front() == 1) {
      found.erase(found.begin());
    }
    require(found == shape, file_, ": variable ", name, " has the wrong dimensions");
    const std::string stated = text_attribute(variable, "units");
    require(stated.empty() || stated == unit || stated == message(unit, 's'), file_, ": variable ",
            name, " is in ", fixed_width::excerpt(stated), ", not in ", unit);

    std::size_t count = 1;
    for (const std::size_t extent : shape) {
      count *= extent;
    }
    std::vector<double> values(count);
    check(nc_get_var_double(id_, variable, values.data()), message("variable ", name));
    const double scale = scale_factor(variable, name);
    for (std::size_t i = 0; i < count; ++i) {
      const bool unwritten = values[i] == NC_FILL_DOUBLE;
      values[i] *= scale;
      if (unwritten || !std::isfinite(values[i])) {
        fail(file_, ": variable ", name, shape.size() == 2 ? message(", atom ", i / 3 + 1) : "",
             unwritten ? ": the value was never written" : ": the value is not a finite number");
      }
    }
    return values;
  }

  /// A variable of one vector for each atom, with lengths turned from angstroms to nm.
  [[nodiscard]] std::vector<Vec3d> read_vectors(const char* name, std::size_t atoms,
                                                std::string_view unit) const {
    const std::vector<double> values = read(name, {atoms, 3}, unit);
    std::vector<Vec3d> vectors(atoms);
    for (std::size_t i = 0; i < atoms; ++i) {
      vectors[i] = Vec3d{values[3 * i], values[3 * i + 1], values[3 * i + 2]} * units::angstrom;
    }
    return vectors;
  }

 private:
  void check(int status, std::string_view what) const {
    // A positive status is an errno, and for a file that could be opened it only says "too short".
    require(status == NC_NOERR, file_, ": NetCDF cannot read ", what, "; is the file cut off?",
            status < 0 ? message(" (", nc_strerror(status), ")") : "");
  }

  [[nodiscard]] std::size_t length(int dimension) const {
    std::size_t extent = 0;
    check(nc_inq_dimlen(id_, dimension, &extent), "a dimension");
    return extent;
  }

  [[nodiscard]] std::vector<std::size_t> shape_of(int variable) const {
    int rank = 0;
    check(nc_inq_varndims(id_, variable, &rank), "a variable");
    std::vector<int> dimensions(rank);
    check(nc_inq_vardimid(id_, variable, dimensions.data()), "a variable");
    std::vector<std::size_t> shape(rank);
    for (int k = 0; k < rank; ++k) {
      shape[k] = length(dimensions[k]);
    }
    return shape;
  }

  /// Empty if there is none.
  [[nodiscard]] std::string text_attribute(int variable, const char* name) const {
    nc_type type = NC_NAT;
    std::size_t size = 0;
    if (nc_inq_att(id_, variable, name, &type, &size) != NC_NOERR || type != NC_CHAR) {
      return {};
    }
    std::string text(size, '\0');
    check(nc_get_att_text(id_, variable, name, text.data()), "an attribute");
    return std::string(fixed_width::trim(text.c_str()));
  }

  [[nodiscard]] double scale_factor(int variable, const char* name) const {
    double scale = 1;
    if (std::size_t size = 0; nc_inq_attlen(id_, variable, "scale_factor", &size) == NC_NOERR) {
      require(size == 1 && nc_get_att_double(id_, variable, "scale_factor", &scale) == NC_NOERR,
              file_, ": the scale_factor of variable ", name, " is not one number");
    }
    return scale;
  }

  std::string file_;
  std::string bytes_;
  int id_ = -1;
};

/// Checks the header alone, so that a long trajectory is refused before it is loaded.
inline std::size_t count_netcdf_atoms(const std::filesystem::path& path) {
  const AmberNetcdf header(path);
  const std::string file = path.string();
  const std::size_t atoms = header.dimension("atom").value_or(0);
  require(atoms > 0, file, ": no dimension 'atom': the file is cut off, or not AMBER's NetCDF");
  const std::size_t frames = header.dimension("frame").value_or(1);
  require(frames == 1, file, ": a trajectory of ", frames,
          " frames; extract the one to start from");
  // Even compressed, a coordinate takes more than a byte.
  require(atoms <= std::numeric_limits<int>::max() && 3 * atoms <= std::filesystem::file_size(path),
          file, ": the header claims ", atoms, " atoms, more than the file holds; is it cut off?");
  return atoms;
}

}  // namespace detail

/// Reads an AMBER NetCDF restart, or a trajectory of one frame. Throws Error for a damaged file.
/// Not collective. Link with the NetCDF C library (the CMake target cellfmm::netcdf).
inline Coordinates read_amber_netcdf(const std::filesystem::path& path) {
  const std::size_t atoms = detail::count_netcdf_atoms(path);
  const detail::AmberNetcdf file(path, detail::fixed_width::load(path));

  Coordinates result;
  result.positions = file.read_vectors("coordinates", atoms, "angstrom");
  if (file.has("velocities")) {
    result.velocities = file.read_vectors("velocities", atoms, "angstrom/picosecond");
  }
  if (file.has("time")) {
    result.time = file.read("time", {}, "picosecond")[0];
  }
  if (file.has("cell_lengths") || file.has("cell_angles")) {
    const auto lengths = file.read("cell_lengths", {3}, "angstrom");
    const auto angles = file.read("cell_angles", {3}, "degree");
    result.box = detail::amber_box({lengths[0], lengths[1], lengths[2]},
                                   {angles[0], angles[1], angles[2]}, path.string());
  }
  return result;
}

}  // namespace cellfmm
