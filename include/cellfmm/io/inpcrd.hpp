#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cellfmm/core/error.hpp"
#include "cellfmm/core/units.hpp"
#include "cellfmm/io/coordinates.hpp"
#include "cellfmm/io/fixed_width.hpp"

namespace cellfmm {
namespace detail::inpcrd {

using fixed_width::Lines;

inline constexpr int width = 12;
inline constexpr double velocity_unit = 20.455 * units::angstrom;  ///< nm/ps

inline std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = fixed_width::trim(text.substr(word.size()));
  return word;
}

struct Header {
  std::int64_t atoms = 0;
  double time = 0;
};

/// Line 2, whose widths vary with the writer and the number of atoms.
inline Header read_header(const Lines& lines) {
  std::string_view rest = fixed_width::trim(lines.line());
  const auto atoms = fixed_width::to_number<std::int64_t>(take_word(rest));
  const auto time = rest.empty() ? 0.0 : fixed_width::to_number<double>(take_word(rest));
  if (!atoms || !time) {
    lines.fail("expected the number of atoms and perhaps a time, found ",
               fixed_width::excerpt(lines.line()),
               lines.line().starts_with('%') ? "; is this a topology?" : "");
  }
  if (*atoms < 1 || *atoms > std::numeric_limits<int>::max()) {
    lines.fail("the number of atoms is ", *atoms, ", outside 1 to ",
               std::numeric_limits<int>::max());
  }
  return {*atoms, *time};
}

inline Vec3d read_vector(const Lines& lines, int first) {
  return {lines.number<double>(first, width), lines.number<double>(first + 1, width),
          lines.number<double>(first + 2, width)};
}

/// Reads one vector for each atom, two to a line.
inline std::vector<Vec3d> read_vectors(Lines& lines, std::int64_t atoms, double unit,
                                       std::string_view what) {
  // Nothing is reserved, because the header may claim more than the file holds.
  std::vector<Vec3d> vectors;
  while (std::ssize(vectors) < atoms) {
    if (!lines.next_filled()) {
      lines.fail("the file ends after ", vectors.size(), " of ", atoms, " ", what,
                 "; is it cut off?");
    }
    const int expected = atoms - std::ssize(vectors) > 1 ? 6 : 3;
    if (const int found = lines.count_numbers(width); found != expected) {
      lines.fail("expected ", expected, " numbers for the ", what, " of ", atoms, " atoms, found ",
                 found, "; is the file cut off, or the count on line 2 wrong?");
    }
    for (int first = 0; first < expected; first += 3) {
      vectors.push_back(read_vector(lines, first) * unit);
    }
  }
  return vectors;
}

/// Whether the next line is the last and ends in three angles. Only the values tell a box from a
/// line of velocities: a velocity of 10 in the file's unit is 20 km/s.
inline bool only_box_follows(Lines lines) {
  if (!lines.next_filled() || lines.count_numbers(width) != 6) {
    return false;
  }
  const Vec3d angles = read_vector(lines, 3);
  const bool blank_box = read_vector(lines, 0) == Vec3d{} && angles == Vec3d{};
  return (blank_box || std::min({angles.x, angles.y, angles.z}) >= 10) && !lines.next_filled();
}

/// Whether the next line is the last and has three numbers.
inline bool only_lengths_follow(Lines lines) {
  return lines.next_filled() && lines.count_numbers(width) == 3 && !lines.next_filled();
}

inline bool anything_follows(Lines lines) { return lines.next_filled(); }

}  // namespace detail::inpcrd

/// Reads AMBER's ASCII coordinates or restart: a title, the atom count, positions, and perhaps
/// velocities and a box. Throws Error for a damaged file. Not collective.
inline Coordinates read_inpcrd(const std::filesystem::path& path) {
  namespace inpcrd = detail::inpcrd;
  const std::string file = path.string();
  const std::string text = detail::fixed_width::load_text(path);
  inpcrd::Lines lines(file, text);
  require(lines.next() && lines.next(), file,
          ": the file ends before the number of atoms on line 2");
  const auto [atoms, time] = inpcrd::read_header(lines);

  Coordinates result;
  result.time = time;
  result.positions = inpcrd::read_vectors(lines, atoms, units::angstrom, "positions");
  const bool box_is_next =
      inpcrd::only_box_follows(lines) || (atoms > 1 && inpcrd::only_lengths_follow(lines));
  if (!box_is_next && inpcrd::anything_follows(lines)) {
    result.velocities = inpcrd::read_vectors(lines, atoms, inpcrd::velocity_unit, "velocities");
  }
  if (lines.next_filled()) {
    if (const int found = lines.count_numbers(inpcrd::width); found != 6) {
      lines.fail("expected a box of 3 lengths and 3 angles, found ", found,
                 " numbers; is the file cut off? The angles of a rectangular box are 90.0000000");
    }
    result.box = detail::amber_box(inpcrd::read_vector(lines, 0), inpcrd::read_vector(lines, 3),
                                   lines.location());
  }
  if (lines.next_filled()) {
    lines.fail("the file goes on after the positions, velocities and box of ", atoms, " atoms");
  }
  return result;
}

}  // namespace cellfmm
