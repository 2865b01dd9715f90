#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "cellfmm/core/timers.hpp"
#include "md/output.hpp"

namespace cellfmm::md {

/// What a run has come to use.
struct Settings {
  std::int64_t atoms = 0;
  std::int64_t constraints = 0;
  Box box;
  StepPlan plan;  ///< With the order that the tree has.
  int near_cells = 0;
};

/// What a run has done so far on this rank.
struct Counters {
  std::int64_t step = 0;
  std::int64_t sorts = 0;
  std::int64_t replans = 0;
  Traffic traffic;
  double time = 0;  ///< On the wall clock.
};

/// What cellfmm-md prints, and its summary in JSON. Only rank 0 does so, and only `end` is
/// collective.
class Report {
 public:
  Report(const Options& options, Communicator comm);

  /// A line beside the settings.
  void note(const char* topic, const std::string& text) const;

  /// Says where a run goes on from, and which options differ from the `earlier` physics.
  void resumed(std::int64_t step, const std::string& earlier) const;

  /// Ends the set-up, and prints the settings.
  void begin(const Settings& settings, std::int64_t first_step);

  /// Prints a line of progress now and then.
  void progress(const Row& row, bool is_last);

  /// The time by phase between two moments of the run, and the JSON.
  void end(const Settings& settings, const Counters& from, const Counters& to,
           std::span<const Timers::Phase> phases, std::optional<double> force_error);

 private:
  const Options& options_;
  Communicator comm_;
  double start_ = wall_time();
  std::int64_t first_step_ = 0;
  double first_step_time_ = 0;
  double last_line_time_ = -1;
};

}  // namespace cellfmm::md
