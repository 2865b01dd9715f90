#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "cellfmm/core/error.hpp"
#include "cellfmm/io/xyz_frame.hpp"
#include "cellfmm/io/xyz_text.hpp"

namespace cellfmm {
namespace detail::xyz {

/// Whether text can stand without quotes.
inline bool is_bare(std::string_view text) {
  return !text.empty() && text.find_first_of(" \t\r\n\"'={[\\") == text.npos;
}

inline std::string quoted_if_needed(std::string_view text) {
  if (is_bare(text)) {
    return std::string(text);
  }
  require(text.find_first_of("\r\n") == text.npos, "line 2 cannot hold the break in ",
          excerpt(text));
  std::string result = "\"";
  for (const char c : text) {
    result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  }
  return result + '"';
}

/// Lines 1 and 2. Throws unless the whole frame can be written so that it reads back.
inline std::string checked_header(const XyzFrame& frame) {
  require(frame.species.empty() || frame.species.size() == frame.size(), "there are ",
          frame.species.size(), " species for ", frame.size(), " atoms");
  for (std::size_t i = 0; i < frame.size(); ++i) {
    require(is_finite(frame.positions[i]), "the position of atom ", i + 1, " is not finite");
    require(frame.species.empty() || is_bare(frame.species[i]), "the species of atom ", i + 1,
            " is not one word");
  }
  std::string text = std::to_string(frame.size()) + '\n';
  if (frame.box != Box::open()) {
    text += "Lattice=\"";
    append_numbers(text, flattened(frame.box.vectors.rows));
    text += "\" ";
  }
  text += "Properties=species:S:1:pos:R:3";
  for (const auto& [name, width, values] : frame.columns) {
    require(is_bare(name) && name.find(':') == name.npos, excerpt(name), " cannot name a column");
    require(width > 0 && values.size() == width * frame.size(), "the column ", name, " has ",
            values.size(), " numbers, not ", width, " for each of ", frame.size(), " atoms");
    const auto bad = std::ranges::find_if(values, [](double v) { return !std::isfinite(v); });
    require(bad == values.end(), "the column ", name, " is not finite for atom ",
            (bad - values.begin()) / width + 1);
    text += message(':', name, ":R:", width);
  }
  const auto flag = [&](int axis) { return frame.box.is_periodic[axis] ? 'T' : 'F'; };
  text += message(" pbc=\"", flag(0), ' ', flag(1), ' ', flag(2), '"');
  for (const auto& [key, value] : frame.info) {
    text += message(' ', quoted_if_needed(key), '=', quoted_if_needed(value));
  }
  return text + '\n';
}

inline void write_rows(std::ostream& out, const XyzFrame& frame) {
  std::string row;
  for (std::size_t i = 0; i < frame.size() && out; ++i) {
    const Vec3d& r = frame.positions[i];
    row = frame.species.empty() ? std::string_view("X") : frame.species[i];
    append_numbers(row += ' ', std::array{r.x, r.y, r.z});
    for (const XyzColumn& column : frame.columns) {
      append_numbers(row += ' ', std::span(column.values).subspan(i * column.width, column.width));
    }
    out << (row += '\n');
  }
}

}  // namespace detail::xyz

/// Writes a frame so that every number reads back exactly; `Box::open()` gets no Lattice. Throws
/// if the write fails, and before writing if sizes differ or a number is not finite.
inline void write_xyz(std::ostream& out, const XyzFrame& frame) {
  out << detail::xyz::checked_header(frame);
  detail::xyz::write_rows(out, frame);
  require(out.flush().good(), "cannot write the XYZ frame");
}

/// Replaces the file, unless the frame is refused.
inline void write_xyz(const std::filesystem::path& path, const XyzFrame& frame) {
  const std::string header = detail::xyz::checked_header(frame);
  std::ofstream out(path, std::ios::binary);
  if (out << header) {
    detail::xyz::write_rows(out, frame);
    out.close();
  }
  if (!out) {
    fail("cannot write ", path.string(), ": ", std::strerror(errno));
  }
}

}  // namespace cellfmm
