#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/solver/types.hpp"

namespace cellfmm::coulomb {

/// What the timed solves compute; each adds to the one before.
enum class Timed { forces, potentials, virial };

/// The command line of cellfmm-coulomb.
struct Options {
  std::string input;
  std::string output;
  SolverOptions solver;
  bool single_precision = false;
  std::optional<int> threads;
  int repeat = 1;
  Timed timed = Timed::virial;
  std::int64_t check_forces = 0;
};

/// Empty if there is nothing to run. Collective.
std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm);

}  // namespace cellfmm::coulomb
