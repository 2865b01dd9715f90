#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "cellfmm/comm/communicator.hpp"
#include "cellfmm/md/barostat.hpp"
#include "cellfmm/md/plan_step.hpp"
#include "md/input.hpp"

namespace cellfmm::md {

enum class Ensemble { nve, nvt, npt };

/// The command line of cellfmm-md.
struct Options {
  InputOptions input;
  std::string config;

  std::int64_t minimize = 0;
  std::int64_t steps = 1000;
  double dt = 0.002;
  int respa = 1;
  Ensemble ensemble = Ensemble::nvt;
  std::uint64_t seed = 1;

  double temperature = 300;
  double heat_from = 0;
  std::int64_t heat_steps = 0;
  bool langevin = false;
  double coupling_time = 0.1;
  double friction = 1;
  int thermostat_every = 10;
  BarostatOptions barostat;
  int barostat_every = 20;

  StepOptions step;
  std::optional<LjEnd> lj_end;
  std::optional<double> switch_from;
  std::optional<bool> dispersion_correction;
  LjOptions lj;  ///< Those three over the force field's own, after `adopt_defaults`.
  bool balance = true;
  bool double_precision = false;
  std::optional<int> threads;

  std::string output;
  std::string forces;
  bool overwrite = false;
  bool resume = false;
  std::int64_t report_every = 100;
  std::int64_t trajectory_every = 0;
  std::int64_t checkpoint_every = 0;                           ///< 0 goes by the clock.
  double wall_time = std::numeric_limits<double>::infinity();  ///< Seconds.
  std::int64_t check_forces = 0;

  /// Takes the force field's Lennard-Jones settings where the user gave none.
  void adopt_defaults(const Input& system);

  /// Of the bath, in K.
  [[nodiscard]] double temperature_at(std::int64_t at_step) const;

  /// What decides the physics, an option to a line.
  [[nodiscard]] std::string physics() const;
};

/// Empty if there is nothing to run. Collective.
std::optional<Options> parse_options(int argc, char** argv, const Communicator& comm);

}  // namespace cellfmm::md
