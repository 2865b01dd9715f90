#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "cellfmm/io/xyz_writer.hpp"

namespace cellfmm {

/// As `write_xyz`, for a frame of `total` atoms that comes in pieces: this one starts at atom
/// `first`. Line 2 is the first piece's. The caller checks the stream.
inline void write_xyz_piece(std::ostream& out, const XyzFrame& piece, std::int64_t first,
                            std::int64_t total) {
  const std::string header = detail::xyz::checked_header(piece);
  if (first == 0) {
    out << total << header.substr(header.find('\n'));
  }
  detail::xyz::write_rows(out, piece);
}

}  // namespace cellfmm
