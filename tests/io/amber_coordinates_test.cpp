#include <netcdf.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "cellfmm/io/amber.hpp"
#include "support/amber_files.hpp"
#include "support/catch.hpp"
#include "support/molecules.hpp"
#include "support/scratch_folder.hpp"

namespace cellfmm::test::amber_coordinates {

const std::string positions =
    "   1.0000000   2.0000000   3.0000000-100.0000000-200.00000001300.0000000\n"
    "   7.0000000   8.0000000   9.0000000\n";
const std::string velocities =
    "   1.0000000   0.5000000   0.2500000   0.1000000   0.2000000   0.3000000\n"
    "  -1.0000000   0.0000000   2.0000000\n";
const std::string box =
    "  30.0000000  40.0000000  50.0000000  90.0000000  90.0000000  60.0000000\n";
const std::string header = "title\n    3  0.1250000E+02\n";

const ScratchFolder& folder() {
  static const ScratchFolder scratch;
  return scratch;
}

Coordinates parsed(const std::string& bytes) {
  return read_amber_coordinates(folder().write("a.rst7", bytes));
}

void check_refused(const std::string& bytes, const std::string& why) {
  CHECK_THROWS_WITH(parsed(bytes), Contains("a.rst7: ") && Contains(why));
}

/// Against the values of `header`, `positions`, `velocities` and `box`.
void check_sample(const Coordinates& read) {
  REQUIRE(read.positions.size() == 3);
  REQUIRE(read.velocities.size() == 3);
  REQUIRE(read.box.has_value());
  CHECK(read.time == 12.5);
  CHECK(norm(read.positions[1] - Vec3d{-10, -20, 130}) < 1e-13);
  CHECK(norm(read.velocities[2] - Vec3d{-2.0455, 0, 4.091}) < 1e-14);
  CHECK(norm(read.box->vectors[1] - Vec3d{2, std::sqrt(12.0), 0}) < 1e-14);
  CHECK(read.box->vectors[2] == Vec3d{0, 0, 5});
}

struct Restart {
  int format = NC_64BIT_OFFSET;
  int frames = 0;  ///< 0 for a restart, which has no such dimension.
  bool positions_only = false;
  bool written = true;
  std::string unit = "angstrom";
  std::vector<double> xyz{1, 2, 3, -100, -200, 1300, 7, 8, 9};
};

std::string netcdf_bytes(const Restart& restart) {
  const std::filesystem::path path = folder().path() / "made.nc";
  int file = 0;
  REQUIRE(nc_create(path.c_str(), restart.format, &file) == NC_NOERR);
  const auto dimension = [&](const char* name, std::size_t length) {
    int id = 0;
    REQUIRE(nc_def_dim(file, name, length, &id) == NC_NOERR);
    return id;
  };
  const int frame = restart.frames > 0 ? dimension("frame", NC_UNLIMITED) : -1;
  const int atom = dimension("atom", restart.xyz.size() / 3);
  const int spatial = dimension("spatial", 3);
  const auto add = [&](const char* name, std::vector<int> shape, const std::string& unit,
                       const std::vector<double>& values, double scale = 1) {
    std::vector<std::size_t> count(shape.size(), 3);
    if (shape.size() == 2) {
      count[0] = values.size() / 3;
    }
    if (restart.frames > 0) {
      shape.insert(shape.begin(), frame);
      count.insert(count.begin(), 1);
    }
    int id = 0;
    const nc_type type = restart.frames > 0 ? NC_FLOAT : NC_DOUBLE;
    nc_def_var(file, name, type, static_cast<int>(shape.size()), shape.data(), &id);
    nc_put_att_text(file, id, "units", unit.size(), unit.data());
    if (scale != 1) {
      nc_put_att_double(file, id, "scale_factor", NC_DOUBLE, 1, &scale);
    }
    REQUIRE(nc_enddef(file) == NC_NOERR);
    for (int f = 0; restart.written && f < std::max(restart.frames, 1); ++f) {
      const std::array<std::size_t, 3> start{static_cast<std::size_t>(f)};
      REQUIRE(nc_put_vara_double(file, id, start.data(), count.data(), values.data()) == NC_NOERR);
    }
    nc_redef(file);
  };
  add("coordinates", {atom, spatial}, restart.unit, restart.xyz);
  if (!restart.positions_only) {
    add("time", {}, "picosecond", {12.5});
    add("velocities", {atom, spatial}, "angstrom/picosecond", {1, 1, 1, 0, 0, 0, -1, 0, 2}, 20.455);
    add("cell_lengths", {spatial}, "angstrom", {30, 40, 50});
    add("cell_angles", {spatial}, "degree", {90, 90, 60});
  }
  REQUIRE(nc_close(file) == NC_NOERR);
  return detail::fixed_width::load(path);
}

TEST_CASE("ASCII coordinates read the same however they were saved") {
  const std::string rows = positions + velocities + box;
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : header + rows + "\n\n") {
    windows += c == '\n' ? "  \r\n" : std::string(1, c);
  }
  check_sample(parsed(header + rows));
  check_sample(parsed(windows));
  check_sample(parsed("\n3 12.5 300.0\n" + rows.substr(0, rows.size() - 1)));
}

TEST_CASE("Time, velocities and box are each optional") {
  for (const std::size_t atoms : {1, 2, 3, 4, 100001}) {
    for (int parts = atoms < 5 ? 0 : 3; parts < 4; ++parts) {
      CAPTURE(atoms, parts);
      System system;
      system.masses.resize(atoms);
      system.positions.assign(atoms, {1, 2, 3});
      system.velocities.assign(parts % 2 * atoms, {3, 2, 1});
      system.box = parts >= 2 ? Box::periodic({1, 2, 3}) : Box::open();
      const Coordinates read = parsed(inpcrd_text(system));
      CHECK(read.positions.size() == atoms);
      CHECK(read.velocities.size() == system.velocities.size());
      CHECK(read.box.value_or(Box::open()) == system.box);
    }
  }
  CHECK(parsed("\n3\n" + positions).time == 0);
  CHECK(!parsed(header + positions + amber_parts::rows(std::vector(6, 0.0), 6, "%12.7f")).box);
}

TEST_CASE("Damaged ASCII coordinates are refused with the line and the cause") {
  const auto with_field = [](std::string text, std::size_t index, const char* field) {
    return text.replace(12 * index, 12, field);
  };
  check_refused(header + with_field(positions, 1, "************"),
                "line 3: field 2 is '************': the number was too large");
  check_refused(header + with_field(positions, 2, "         NaN"), "'NaN', not a finite number");
  check_refused(header + with_field(positions, 2, "-1000.0000000"), "fields of 12 characters");
  check_refused(header + positions + with_field(box, 0, " -30.0000000"), "line 5: the lengths");
  check_refused(header + positions + with_field(box, 3, "  20.0000000"), "do not make a box");
  check_refused(header + positions + box.substr(0, 36), "3 lengths and 3 angles, found 3");
  check_refused(header + positions + velocities + box + box, "line 8: the file goes on");
  check_refused("\n4\n" + positions, "line 4: expected 6 numbers for the positions of 4 atoms");
  check_refused("\n2147483647\n" + box, "ends after 2 of 2147483647 positions");
  check_refused("\n2147483648\n" + box, "line 2: the number of atoms is 2147483648");
  check_refused("%VERSION\n%FLAG TITLE\n", "is this a topology?");
  CHECK_THROWS_WITH(read_amber_coordinates(folder().path() / "none"),
                    Contains("none: cannot be read"));
  CHECK_THROWS_WITH(read_amber_coordinates(folder().path()), Contains("cannot be read"));
}

TEST_CASE("ASCII coordinates that are cut off are refused, unless a whole part is lost") {
  const std::string text = header + positions + velocities + box;
  const std::size_t after_positions = header.size() + positions.size();
  const std::size_t after_velocities = after_positions + velocities.size();
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    CAPTURE(size);
    const std::size_t filled = text.substr(0, size).find_last_not_of(" \n") + 2;
    if (filled == after_positions || filled == after_velocities) {
      CHECK(!parsed(text.substr(0, size)).box);
    } else {
      CHECK_THROWS_AS(parsed(text.substr(0, size)), Error);
    }
  }
}

TEST_CASE("NetCDF restarts and single frames are read") {
  for (const int format : {NC_CLOBBER, NC_64BIT_OFFSET, NC_64BIT_DATA, NC_NETCDF4}) {
    CAPTURE(format);
    check_sample(parsed(netcdf_bytes({.format = format})));
    check_sample(parsed(netcdf_bytes({.format = format, .frames = 1})));
    const Coordinates bare =
        parsed(netcdf_bytes({.format = format, .positions_only = true, .xyz = {10, 20, 30}}));
    CHECK(bare.positions == std::vector<Vec3d>{{1, 2, 3}});
    CHECK(bare.velocities.empty());
    CHECK(!bare.box);
  }
}

TEST_CASE("Damaged NetCDF coordinates are refused with the cause") {
  check_refused(netcdf_bytes({.frames = 2}), "a trajectory of 2 frames");
  check_refused(netcdf_bytes({.unit = "nanometer"}), "is in 'nanometer', not in angstrom");
  check_refused(netcdf_bytes({.written = false}), "never written");
  check_refused(netcdf_bytes({.xyz = {1, 2, 3, 4, NAN, 6, 7, 8, 9}}), "coordinates, atom 2");

  std::string huge = netcdf_bytes({});
  huge.replace(huge.find("atom") + 4, 4, std::string("\x08\0\0\0", 4));
  CHECK_THROWS_AS(parsed(huge), Error);

  for (const int frames : {0, 1}) {
    const std::string bytes = netcdf_bytes({.frames = frames});
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      CAPTURE(frames, size);
      CHECK_THROWS_AS(parsed(bytes.substr(0, size)), Error);
    }
  }
}

TEST_CASE("A topology is joined with coordinates that match it") {
  System system = chain_in_vacuum();
  const auto joined = [](const System& topology, const System& coordinates) {
    return read_amber(folder().write("b.prmtop", prmtop_text(topology)),
                      folder().write("b.inpcrd", inpcrd_text(coordinates)));
  };
  System boxed = system;
  boxed.box = Box::periodic({3, 4, 5});
  boxed.velocities = system.positions;
  System resized = boxed;
  resized.box = Box::periodic({4, 4, 4});

  CHECK(joined(system, system).box == Box::open());
  CHECK(joined(system, boxed).box == boxed.box);
  const System read = joined(boxed, resized);
  CHECK(read.box == resized.box);
  CHECK(norm(read.positions.back() - system.positions.back()) < 1e-8);
  CHECK(norm(read.velocities.back() - boxed.velocities.back()) < 2e-7);
  CHECK_THROWS_WITH(joined(boxed, system), Contains("b.inpcrd has no box"));
  CHECK_THROWS_WITH(
      joined(system, chain_in_vacuum({.backbone = 2})),
      Contains("atoms, but the topology") && Contains(message("b.prmtop has ", system.size())));
}

}  // namespace cellfmm::test::amber_coordinates
