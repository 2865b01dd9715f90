#pragma once

// Extended XYZ, in ASE's dialect: the frame, `read_xyz` and `write_xyz`.
#include "cellfmm/io/xyz_frame.hpp"   // IWYU pragma: export
#include "cellfmm/io/xyz_reader.hpp"  // IWYU pragma: export
#include "cellfmm/io/xyz_writer.hpp"  // IWYU pragma: export
