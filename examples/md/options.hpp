#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/plan_step.hpp"
#include "cellfmm/pair/lennard_jones.hpp"

namespace cellfmm::md {

enum class Ensemble { nve, nvt };

/// The command line of cellfmm-md.
struct Options {
  std::string topology;
  std::string coordinates;
  std::int64_t water = 0;
  AssembleOptions assembly;

  std::int64_t steps = 1000;
  double dt = 0.002;
  Ensemble ensemble = Ensemble::nvt;
  double temperature = 300;
  double coupling_time = 0.1;
  std::uint64_t seed = 1;

  StepOptions step;
  LjOptions lj;
  bool double_precision = false;
  std::optional<int> threads;

  std::string output;
  std::string forces;
  bool overwrite = false;
  std::int64_t report_every = 100;
  std::int64_t check_forces = 0;
};

/// Empty if there is nothing to run. Collective.
std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm);

}  // namespace cellfmm::md
