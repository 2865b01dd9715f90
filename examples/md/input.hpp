#pragma once

#include <string>
#include <vector>

#include "md/options.hpp"

namespace cellfmm::md {

struct Input {
  Model model;
  bool has_velocities = false;
  std::vector<std::string> elements;  ///< Of one tile; kept only where they will be written.
};

/// Reads or makes the system, and keeps this rank's share. Collective.
Input read_input(const Options& options, const Communicator& comm);

}  // namespace cellfmm::md
